"""Changes files at random, and prints what the guest's own kernel then shows of them.

usage: shuffle_files.py SEED COUNT FOLDER...
"""

import contextlib
import hashlib
import json
import os
import random
import shutil
import stat
import sys

seed, count, *ROOTS = sys.argv[1:]
dice = random.Random(seed)


def everything(folders=ROOTS):
    for folder in folders:
        for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
            yield entry.path
            if entry.is_dir(follow_symlinks=False):
                yield from everything([entry.path])


def is_a(kind, path):
    return stat.S_IFMT(os.lstat(path).st_mode) == kind


def write(path, offset, data):
    before = os.stat(path)
    with open(path, "r+b") as file:
        file.seek(offset)
        file.write(data)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def remove(path):
    (shutil.rmtree if is_a(stat.S_IFDIR, path) else os.remove)(path)


def change_something(paths):
    file = dice.choice([path for path in paths if is_a(stat.S_IFREG, path)])
    folder = dice.choice(ROOTS + [path for path in paths if is_a(stat.S_IFDIR, path)])
    new = f"{folder}/{dice.choice(['a', 'b', 'c', 'ü', chr(0xDCFF), 'x' * 255])}"
    path, size = dice.choice(paths), os.path.getsize(file)
    inner = new if folder in ROOTS else folder
    moves = [
        lambda: os.mkdir(new),
        lambda: (os.mknod(new), write(new, 0, dice.randbytes(dice.randrange(20000)))),
        lambda: os.symlink("t" * dice.choice([5, 59, 60, 300]), new),
        lambda: os.mknod(new, stat.S_IFCHR, os.makedev(dice.choice([1, 300]), 3)),
        lambda: os.link(file, new),
        lambda: os.rename(path, new),
        lambda: os.rename(inner, f"{dice.choice(ROOTS)}/{dice.choice('def')}"),
        lambda: os.rename(inner, inner[:200] + "2"),
        lambda: remove(path),
        lambda: (remove(inner), os.mkdir(inner)),
        lambda: write(file, dice.randrange(size + 1), b"!"),
        lambda: write(file, 0, b""),
        lambda: (shutil.copy2(file, file + "~"), os.rename(file + "~", file)),
        lambda: os.truncate(file, dice.randrange(2 * size + 9000)),
        lambda: os.chmod(file, dice.choice([0o644, 0o4755])),
        lambda: os.lchown(path, dice.choice([0, 70000]), 0),
        lambda: os.setxattr(file, "user.note", b"v" * dice.choice([0, 9, 900])),
    ]
    with contextlib.suppress(OSError):
        dice.choice(moves)()


def describe(path):
    status = os.lstat(path)
    names = sorted(os.listxattr(path, follow_symlinks=False))
    facts = [status.st_mode, status.st_uid, status.st_gid, status.st_rdev]
    facts += [(name, os.getxattr(path, name, follow_symlinks=False).hex()) for name in names]
    if stat.S_ISLNK(status.st_mode):
        facts.append(os.readlink(path))
    if stat.S_ISREG(status.st_mode):
        with open(path, "rb") as file:
            facts.append(hashlib.md5(file.read()).hexdigest())
    return facts


for _ in range(int(count)):
    change_something(list(everything()))
print(json.dumps({path: describe(path) for path in everything()}))
