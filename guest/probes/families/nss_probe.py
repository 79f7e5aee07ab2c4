"""NSS's generator. A small draw is served from what the one before has left over."""

import ctypes
import sys

nss = ctypes.CDLL("libnss3.so")
nss.NSS_NoDB_Init(None)


def draw(size: int) -> str:
    buffer = ctypes.create_string_buffer(size)
    return (
        "!PK11_GenerateRandom failed" if nss.PK11_GenerateRandom(buffer, size) else buffer.raw.hex()
    )


while True:
    print(f"nss_small={draw(8)}\tnss_key={draw(32)}", flush=True)
    if not sys.stdin.readline():
        break
