"""Rewrites its memory and files without rest, and knows what every page of them must hold.

Each line of input is a mark to remember. The answer tells the marks so far, and the pages that
are wrong.
"""

import json
import mmap
import os
import random
import select
import sys
import zlib

PAGE = 4096
MIB = 1 << 20
NOISE = os.urandom(2 * MIB)


class Region:
    """Pages that are read and written through two functions."""

    def __init__(self, name, size, read, write):
        self.name, self.read, self.write = name, read, write
        self.sums = [zlib.crc32(bytes(PAGE))] * (size // PAGE)
        self.versions = [0] * len(self.sums)

    def rewrite(self, first, count):
        start = random.randrange(MIB)
        data = NOISE[start : start + count * PAGE] if start % 8 else bytes(count * PAGE)
        self.write(first * PAGE, data)
        for page in range(count):
            self.sums[first + page] = zlib.crc32(data[page * PAGE : (page + 1) * PAGE])
        self.versions[first] += 1

    def wrong(self):
        for start in range(0, len(self.sums) * PAGE, MIB):
            data = memoryview(self.read(start))
            for at in range(0, MIB, PAGE):
                if zlib.crc32(data[at : at + PAGE]) != self.sums[(start + at) // PAGE]:
                    yield f"{self.name} at {start + at}"


def in_memory(size):
    heap = mmap.mmap(-1, size, mmap.MAP_PRIVATE)

    def write(offset, data):
        heap[offset : offset + len(data)] = data

    return Region("memory", size, lambda offset: heap[offset : offset + MIB], write)


def in_file(path, size, write_flags, read_flags):
    writer = os.open(path, os.O_WRONLY | os.O_CREAT | write_flags)
    os.truncate(writer, size)
    reader = os.open(path, os.O_RDONLY | read_flags)
    aligned = mmap.mmap(-1, MIB)

    def read(offset):
        os.preadv(reader, [aligned], offset)
        return aligned

    def write(offset, data):
        aligned[: len(data)] = data
        os.pwrite(writer, memoryview(aligned)[: len(data)], offset)

    return Region(path, size, read, write)


def cycle_memory(size):
    """The kernel zeroes what is freed, and hands it out again without a look."""
    with mmap.mmap(-1, size, mmap.MAP_PRIVATE) as fresh:
        pages = range(0, size, PAGE)
        dirty = [f"new memory at {page}" for page in pages if fresh[page]]
        for page in pages:
            fresh[page] = 1
    return dirty


def cycle_blocks():
    with open("/srv/scratch", "wb") as file:
        for _ in range(random.randrange(4)):
            file.write(NOISE)
        os.fsync(file.fileno())


def main():
    size = int(sys.argv[1]) * MIB
    regions = [
        in_memory(size),
        in_file("/srv/cached", size // 4, 0, 0),
        in_file("/srv/written_back", size // 4, 0, os.O_DIRECT),
        in_file("/srv/direct", size // 4, os.O_DIRECT, os.O_DIRECT),
    ]
    marks, writes, wrong = [], 0, []
    for region in regions:
        for first in range(0, len(region.sums), MIB // PAGE):
            region.rewrite(first, MIB // PAGE)
            writes += 1
    print("ready", flush=True)
    while True:
        region, count = random.choice(regions), random.choice((1, 1, 1, 3, 16, 256))
        region.rewrite(random.randrange(len(region.sums) - count + 1), count)
        writes += 1
        if writes % 97 == 0:
            wrong += cycle_memory(size // 4)
            cycle_blocks()
        if select.select([0], [], [], 0.02)[0]:
            marks.append(sys.stdin.readline().strip())
            wrong += [page for region in regions for page in region.wrong()]
            if sum(sum(region.versions) for region in regions) != writes:
                wrong.append("the count of writes")
            answer = {"marks": marks, "wrong": wrong[:20]}
            print(json.dumps(answer), flush=True)


main()
