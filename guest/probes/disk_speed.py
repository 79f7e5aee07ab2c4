"""One sample of each kind of disk I/O, past the guest's cache. Prints "FIGURE RATE" for each."""

import mmap
import os
import random
import sys
import time
from collections.abc import Callable, Sequence

MIB = 1 << 20
BLOCK = 4096
SIZE = 128 * MIB
# It was written before the guest's snapshot.
OLD = "/srv/old"
NEW = "/srv/new"


def measure(figure: str, each: Callable[[int], object], offsets: Sequence[int]) -> None:
    begun = time.perf_counter()
    for offset in offsets:
        each(offset)
    print(figure, len(offsets) / (time.perf_counter() - begun))


def blocks(count: int) -> list[int]:
    return [random.randrange(0, SIZE, BLOCK) for _ in range(count)]


def main() -> None:
    large, small = mmap.mmap(-1, MIB), mmap.mmap(-1, BLOCK)
    large.write(os.urandom(MIB))
    small.write(os.urandom(BLOCK))
    whole = range(0, SIZE, MIB)
    os.makedirs("/srv", exist_ok=True)
    old, new = (os.open(path, os.O_RDWR | os.O_CREAT | os.O_DIRECT) for path in (OLD, NEW))

    def write_and_sync(offset: int) -> None:
        os.pwrite(new, small, offset)
        os.fsync(new)

    if sys.argv[1] == "prepare":
        for offset in whole:
            os.pwrite(old, large, offset)
    else:
        measure("sequential_read", lambda at: os.preadv(old, [large], at), whole)
        measure("random_read", lambda at: os.preadv(old, [small], at), blocks(1000))
        measure("sequential_write", lambda at: os.pwrite(new, large, at), whole)
        measure("random_write", lambda at: os.pwrite(new, small, at), blocks(1000))
        os.fsync(new)
        measure("fsync", write_and_sync, blocks(100))
    os.unlink(NEW)
    os.sync()


main()
