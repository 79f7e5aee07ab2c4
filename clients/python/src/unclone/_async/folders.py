"""Copying a whole folder, file by file."""

import os
import stat
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from typing import TYPE_CHECKING, BinaryIO

from unclone import _local_files as local
from unclone._waiting import async_in_thread
from unclone._warnings import warn
from unclone.errors import ConflictError, GuestFailedError
from unclone.records import File

if TYPE_CHECKING:
    from unclone._async.filesystem import AsyncFiles

PIECE = 1 << 20


def _as_text(name: bytes) -> str:
    return name.decode(errors="surrogateescape")


def _below(folder: str, name: bytes) -> str:
    return f"{folder.removesuffix('/')}/{_as_text(name)}"


async def _pieces_of(file: BinaryIO) -> AsyncGenerator[bytes]:
    while piece := await async_in_thread(file.read, PIECE):
        yield piece


class AsyncFolderCopy:
    def __init__(self, files: "AsyncFiles", user: str | None, outside_links: bool = False) -> None:
        self._files = files
        self._user = user
        self._outside_links = outside_links

    async def send_folder(self, source: bytes, path: str) -> None:
        names = sorted(os.listdir(source))
        await self._make_folder(path, stat.S_IMODE(os.stat(source).st_mode), bool(names))
        for name in names:
            await self._send(os.path.join(source, name), _below(path, name))

    async def _make_folder(self, path: str, mode: int, to_be_filled: bool) -> None:
        """The API sets a mode only as it makes a folder, and only root can fill a read-only one."""
        await self._files.mkdir(path, mode=mode, user=self._user)
        if not to_be_filled or mode & stat.S_IRWXU == stat.S_IRWXU:
            return
        made = await self._files.stat(f"{path}/", user=self._user)
        if made.uid != 0 and int(made.mode, 8) & stat.S_IRWXU != stat.S_IRWXU:
            with suppress(ConflictError):  # It has content, so it was there before.
                await self._files.remove(path, user=self._user)
                await self._files.mkdir(path, mode=mode | stat.S_IRWXU, user=self._user)

    async def _send(self, source: bytes, path: str) -> None:
        mode = os.lstat(source).st_mode
        if stat.S_ISDIR(mode):
            await self.send_folder(source, path)
        elif stat.S_ISLNK(mode):
            await self._files.link(path, _as_text(os.readlink(source)), user=self._user)
        elif stat.S_ISREG(mode):
            with open(source, "rb") as file:
                pieces = _pieces_of(file)
                await self._files.write(path, pieces, mode=stat.S_IMODE(mode), user=self._user)
        else:
            warn(f"left out {_as_text(source)!r}: it is no file, folder or link")

    async def fetch_folder(self, path: str, to: bytes, entry: File, depth: int = 0) -> None:
        listed = await self._files.list(path, user=self._user)
        with local.folder(to, entry, depth):
            for inner in listed:
                name = local.checked_name(inner)
                await self._fetch(_below(path, name), os.path.join(to, name), inner, depth)

    async def _fetch(self, path: str, to: bytes, entry: File, depth: int) -> None:
        target = local.exact(entry.target, entry.target_base64)
        if entry.problem:
            raise GuestFailedError(f"{path!r} cannot be examined: {entry.problem!r}")
        if entry.type == "directory":
            await self.fetch_folder(path, to, entry, depth + 1)
        elif entry.type == "file":
            with local.new_file(to, entry) as file:
                await self._fill(file, path)
        elif entry.type != "link":
            warn(f"left out {path!r}: it is no file, folder or link")
        elif not target or b"\0" in target:
            raise GuestFailedError("the sandbox lists a target that no link can have")
        elif self._outside_links or local.stays_inside(target, depth):
            local.new_link(to, target)
        else:
            warn(f"left out {path!r}: the link may lead outside the folder")

    async def _fill(self, file: BinaryIO, path: str) -> None:
        async with aclosing(self._files.download(path, user=self._user)) as pieces:
            async for piece in pieces:
                await async_in_thread(file.write, piece)
