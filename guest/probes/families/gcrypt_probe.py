"""libgcrypt's nonces. Its pool takes in the clock at every draw, so no probe can show it shared."""

import ctypes
import sys

gcrypt = ctypes.CDLL("libgcrypt.so.20")
gcrypt.gcry_check_version(None)
nonce = ctypes.create_string_buffer(16)

while True:
    gcrypt.gcry_create_nonce(nonce, ctypes.c_size_t(len(nonce)))
    print(f"gcrypt_nonce={nonce.raw.hex()}", flush=True)
    if not sys.stdin.readline():
        break
