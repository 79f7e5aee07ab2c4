"""The workload of `unclone bench --only heavy`. It answers each line of input with one number."""

import mmap
import os
import random
import select
import sys
import time
from collections.abc import Callable

PAGE = 4096
MIB = 1 << 20
STEP = MIB // 2
TABLE = "/srv/table"


class Workload:
    def __init__(self) -> None:
        self.block = bytearray(os.urandom(MIB))
        self.stamps = 0
        self.heap = mmap.mmap(-1, PAGE, mmap.MAP_PRIVATE)
        self.steps = 0

    def fresh(self, size: int) -> memoryview:
        """Bytes that do not compress, with no page like any before."""
        for page in range(0, size, PAGE):
            self.stamps += 1
            self.block[page : page + 8] = self.stamps.to_bytes(8, "little")
        return memoryview(self.block)[:size]

    def fill(self, memory: int, disk: int, table: int) -> float:
        """In MiB. The table is the part of the disk that `change` rewrites, piece by piece."""
        for path, size in (("/srv/bulk", disk - table), (TABLE, table)):
            with open(path, "wb") as file:
                for _ in range(size):
                    file.write(self.fresh(MIB))
        os.sync()
        self.heap = mmap.mmap(-1, memory * MIB, mmap.MAP_PRIVATE)
        for _ in range(memory):
            self.heap.write(self.fresh(MIB))
        return 0

    def change(self) -> float:
        """Half a MiB in pages all over the heap, and half a MiB of the table."""
        for _ in range(STEP // PAGE):
            page = random.randrange(0, len(self.heap), PAGE)
            self.heap[page : page + PAGE] = self.fresh(PAGE)
        with open(TABLE, "r+b") as file:
            file.seek(self.steps * STEP % os.path.getsize(TABLE))
            file.write(self.fresh(STEP))
        self.steps += 1
        return 0

    def read(self) -> float:
        """The milliseconds that it takes to read the table, past the page cache."""
        buffer = mmap.mmap(-1, MIB)
        start = time.perf_counter()
        with open(os.open(TABLE, os.O_RDONLY | os.O_DIRECT), "rb", buffering=0) as file:
            while file.readinto(buffer):
                pass
        return (time.perf_counter() - start) * 1000


def watch() -> float:
    """The longest time without a tick, in milliseconds, until the next line arrives.

    It is by the wall clock, which a renewal sets. The other clocks stand still with the VM.
    """
    print(0, flush=True)
    longest, last = 0.0, time.time()
    while True:
        is_over = select.select([0], [], [], 0.002)[0]
        now = time.time()
        longest, last = max(longest, now - last), now
        if is_over:
            sys.stdin.readline()
            return longest * 1000


def main() -> None:
    workload = Workload()
    commands: dict[str, Callable[..., float]] = {
        "fill": workload.fill,
        "change": workload.change,
        "read": workload.read,
        "rest": lambda: 0,
        "watch": watch,
    }
    while words := sys.stdin.readline().split():
        print(commands[words[0]](*map(int, words[1:])), flush=True)


if __name__ == "__main__":
    main()
