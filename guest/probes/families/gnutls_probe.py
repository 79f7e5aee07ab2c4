"""GnuTLS's generators, of which each thread has its own."""

import ctypes
import sys
from concurrent.futures import ThreadPoolExecutor

gnutls = ctypes.CDLL("libgnutls.so.30")
NONCE, RANDOM, KEY = range(3)


def draw(level: int) -> str:
    buffer = ctypes.create_string_buffer(16)
    failure = gnutls.gnutls_rnd(level, buffer, ctypes.c_size_t(len(buffer)))
    return f"!gnutls_rnd returned {failure}" if failure else buffer.raw.hex()


with ThreadPoolExecutor(1) as other_thread:
    while True:
        print(
            f"gnutls_nonce={draw(NONCE)}",
            f"gnutls_random={draw(RANDOM)}",
            f"gnutls_key={draw(KEY)}",
            f"gnutls_other_thread={other_thread.submit(draw, KEY).result()}",
            sep="\t",
            flush=True,
        )
        if not sys.stdin.readline():
            break
