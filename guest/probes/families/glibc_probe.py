"""The C library's generators, seeded from the clock as C programs do it."""

import ctypes
import sys
import time

libc = ctypes.CDLL(None)
libc.drand48.restype = ctypes.c_double
libc.srand(int(time.time()) ^ libc.getpid())
libc.srand48(ctypes.c_long(int(time.time())))

while True:
    print(
        f"glibc_rand={libc.rand()}.{libc.rand()}",
        f"glibc_random={libc.random()}.{libc.random()}",
        f"glibc_drand48={libc.drand48()}.{libc.lrand48()}.{libc.mrand48()}",
        sep="\t",
        flush=True,
    )
    if not sys.stdin.readline():
        break
