# Made by clients/generate.py from _async/tunnel.py. Do not edit.
"""A TCP connection to a sandbox's port, through the daemon."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

import httpcore
import httpx

from unclone._call import to_bytes
from unclone.errors import ConnectionLostError


@contextmanager
def _carrying() -> Iterator[None]:
    try:
        yield
    except (httpcore.NetworkError, OSError):
        raise ConnectionLostError("the tunnel was cut") from None


class Tunnel:
    """As a context, it is closed at the end."""

    def __init__(self, response: httpx.Response) -> None:
        self._response = response
        self._stream: httpcore.NetworkStream = response.extensions["network_stream"]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def read(self, most: int = 65536) -> bytes:
        """Waits for some bytes. It is empty once the server has ended its side."""
        with _carrying():
            return self._stream.read(most)

    def write(self, data: str | bytes) -> None:
        with _carrying():
            self._stream.write(to_bytes(data))

    def end(self) -> None:
        """Tells the server that nothing more is coming. It may still answer."""
        ours = self._stream.get_extra_info("socket")
        # Through a copy, as a TLS socket's own `shutdown` would stop it from decrypting.
        with _carrying(), socket.fromfd(ours.fileno(), ours.family, ours.type) as copy:
            copy.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        self._response.close()
