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


class AsyncTunnel:
    """As a context, it is closed at the end."""

    def __init__(self, response: httpx.Response) -> None:
        self._response = response
        self._stream: httpcore.AsyncNetworkStream = response.extensions["network_stream"]

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def read(self, most: int = 65536) -> bytes:
        """Waits for some bytes. It is empty once the server has ended its side."""
        with _carrying():
            return await self._stream.read(most)

    async def write(self, data: str | bytes) -> None:
        with _carrying():
            await self._stream.write(to_bytes(data))

    def end(self) -> None:
        """Tells the server that nothing more is coming. It may still answer."""
        ours = self._stream.get_extra_info("socket")
        # Through a copy, as a TLS socket's own `shutdown` would stop it from decrypting.
        with _carrying(), socket.fromfd(ours.fileno(), ours.family, ours.type) as copy:
            copy.shutdown(socket.SHUT_WR)

    async def aclose(self) -> None:
        await self._response.aclose()
