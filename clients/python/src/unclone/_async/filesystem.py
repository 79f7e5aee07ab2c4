"""The files of a sandbox or of a volume.

In a sandbox, a path is absolute or from the home of `user`, whose rights apply. In a volume it is
from the top folder, and there is no `user`.
"""

import os
from collections.abc import AsyncGenerator, AsyncIterable
from contextlib import aclosing

from unclone._async.connection import LARGEST_ANSWER, AsyncConnection
from unclone._async.folders import AsyncFolderCopy
from unclone._call import Call, to_bytes
from unclone.options import octal
from unclone.records import Change, File, decode


class AsyncFiles:
    def __init__(self, connection: AsyncConnection, holder: str) -> None:
        self._connection = connection
        self._path = f"{holder}/files"

    def _call(self, method: str, action: str, **query: str | int | None) -> Call:
        return Call(method, self._path + action, query=query)

    async def read(
        self, path: str, *, user: str | None = None, max_bytes: int | None = LARGEST_ANSWER
    ) -> bytes:
        return await self._connection.read(self._call("GET", "", path=path, user=user), max_bytes)

    async def read_text(self, path: str, *, user: str | None = None) -> str:
        return (await self.read(path, user=user)).decode(errors="replace")

    def download(
        self, path: str, *, offset: int = 0, user: str | None = None
    ) -> AsyncGenerator[bytes]:
        """A file of any size, in pieces."""
        return self._connection.pieces(self._call("GET", "", path=path, offset=offset, user=user))

    async def write(
        self,
        path: str,
        data: str | bytes | AsyncIterable[bytes],
        *,
        mode: int | None = None,
        user: str | None = None,
    ) -> None:
        """Makes missing folders. An upload that is cut short leaves the old file."""
        query = {"path": path, "mode": octal(mode), "user": user}
        content = to_bytes(data) if isinstance(data, str | bytes | bytearray | memoryview) else data
        await self._connection.read(Call("PUT", self._path, query=query, content=content))

    async def upload_folder(
        self, source: str | os.PathLike[str], path: str, *, user: str | None = None
    ) -> None:
        """Copies what is in the local folder `source` into `path`, with its modes and links."""
        await AsyncFolderCopy(self, user).send_folder(os.fsencode(source), path)

    async def download_folder(
        self,
        path: str,
        to: str | os.PathLike[str],
        *,
        user: str | None = None,
        outside_links: bool = False,
    ) -> None:
        """Copies what is in `path` into the local folder `to`, and writes nothing outside that.

        A link that may lead outside is left out with a warning, unless `outside_links` is given.
        """
        entry = await self.stat(path and f"{path}/", user=user)
        top = os.path.realpath(os.fsencode(to))
        os.makedirs(os.path.dirname(top), exist_ok=True)
        await AsyncFolderCopy(self, user, outside_links).fetch_folder(path, top, entry)

    async def stat(self, path: str, *, user: str | None = None) -> File:
        call = self._call("GET", "/stat", path=path, user=user)
        return decode(File, await self._connection.json(call))

    async def list(self, path: str, *, user: str | None = None) -> list[File]:
        call = self._call("GET", "/list", path=path, user=user)
        return decode(list[File], await self._connection.items(call))

    async def remove(self, path: str, *, recursive: bool = False, user: str | None = None) -> None:
        call = self._call("DELETE", "", path=path, recursive=recursive, user=user)
        await self._connection.read(call)

    async def move(self, path: str, to: str, *, user: str | None = None) -> None:
        await self._connection.read(self._call("POST", "/move", path=path, to=to, user=user))

    async def mkdir(self, path: str, *, mode: int | None = None, user: str | None = None) -> None:
        call = self._call("POST", "/mkdir", path=path, mode=octal(mode), user=user)
        await self._connection.read(call)

    async def link(self, path: str, target: str, *, user: str | None = None) -> None:
        call = self._call("POST", "/link", path=path, target=target, user=user)
        await self._connection.read(call)


class AsyncFilesystem(AsyncFiles):
    async def watch(
        self, path: str, *, recursive: bool = False, user: str | None = None
    ) -> AsyncGenerator[Change]:
        call = self._call("GET", "/watch", path=path, recursive=recursive, user=user)
        async with aclosing(self._connection.lines(call)) as lines:
            async for line in lines:
                yield decode(Change, line)
