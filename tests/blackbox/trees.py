"""A folder with all that a copy must keep, and a way to compare copies."""

import os
import random
import stat


def make_tree(top):
    for folder in ("shared", "closed", "deep/empty"):
        (top / folder).mkdir(parents=True)
    files = {"shared/all": 0o666, "closed/note": 0o400, "tool": 0o775, "caf\udce9 \n?": 0o600}
    for name, mode in files.items():
        (top / name).write_bytes(random.Random(mode).randbytes(mode * 10))
        (top / name).chmod(mode)
    (top / "deep/tool").symlink_to("../tool")
    for folder, mode in {"shared": 0o1777, "closed": 0o555, "deep": 0o770, ".": 0o751}.items():
        (top / folder).chmod(mode)
    return top


def describe_tree(top):
    """Each name with its type and mode, and with its content or target."""
    found = {}
    for path in [top, *top.rglob("*")]:
        mode = path.lstat().st_mode
        content = path.read_bytes() if stat.S_ISREG(mode) else None
        found[str(path.relative_to(top))] = (
            stat.filemode(mode),
            os.readlink(path) if path.is_symlink() else content,
        )
    return found
