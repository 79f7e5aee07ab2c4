# Made by clients/generate.py from _async/filesystem.py. Do not edit.
"""The files of a sandbox or of a volume.

In a sandbox, a path is absolute or from the home of `user`, whose rights apply. In a volume it is
from the top folder, and there is no `user`.
"""

import os
from collections.abc import Generator, Iterable
from contextlib import closing

from unclone._call import Call, to_bytes
from unclone._sync.connection import LARGEST_ANSWER, Connection
from unclone._sync.folders import FolderCopy
from unclone.options import octal
from unclone.records import Change, File, decode


class Files:
    def __init__(self, connection: Connection, holder: str) -> None:
        self._connection = connection
        self._path = f"{holder}/files"

    def _call(self, method: str, action: str, **query: str | int | None) -> Call:
        return Call(method, self._path + action, query=query)

    def read(
        self, path: str, *, user: str | None = None, max_bytes: int | None = LARGEST_ANSWER
    ) -> bytes:
        return self._connection.read(self._call("GET", "", path=path, user=user), max_bytes)

    def read_text(self, path: str, *, user: str | None = None) -> str:
        return (self.read(path, user=user)).decode(errors="replace")

    def download(self, path: str, *, offset: int = 0, user: str | None = None) -> Generator[bytes]:
        """A file of any size, in pieces."""
        return self._connection.pieces(self._call("GET", "", path=path, offset=offset, user=user))

    def write(
        self,
        path: str,
        data: str | bytes | Iterable[bytes],
        *,
        mode: int | None = None,
        user: str | None = None,
    ) -> None:
        """Makes missing folders. An upload that is cut short leaves the old file."""
        query = {"path": path, "mode": octal(mode), "user": user}
        content = to_bytes(data) if isinstance(data, str | bytes | bytearray | memoryview) else data
        self._connection.read(Call("PUT", self._path, query=query, content=content))

    def upload_folder(
        self, source: str | os.PathLike[str], path: str, *, user: str | None = None
    ) -> None:
        """Copies what is in the local folder `source` into `path`, with its modes and links."""
        FolderCopy(self, user).send_folder(os.fsencode(source), path)

    def download_folder(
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
        entry = self.stat(path and f"{path}/", user=user)
        top = os.path.realpath(os.fsencode(to))
        os.makedirs(os.path.dirname(top), exist_ok=True)
        FolderCopy(self, user, outside_links).fetch_folder(path, top, entry)

    def stat(self, path: str, *, user: str | None = None) -> File:
        call = self._call("GET", "/stat", path=path, user=user)
        return decode(File, self._connection.json(call))

    def list(self, path: str, *, user: str | None = None) -> list[File]:
        call = self._call("GET", "/list", path=path, user=user)
        return decode(list[File], self._connection.items(call))

    def remove(self, path: str, *, recursive: bool = False, user: str | None = None) -> None:
        call = self._call("DELETE", "", path=path, recursive=recursive, user=user)
        self._connection.read(call)

    def move(self, path: str, to: str, *, user: str | None = None) -> None:
        self._connection.read(self._call("POST", "/move", path=path, to=to, user=user))

    def mkdir(self, path: str, *, mode: int | None = None, user: str | None = None) -> None:
        call = self._call("POST", "/mkdir", path=path, mode=octal(mode), user=user)
        self._connection.read(call)

    def link(self, path: str, target: str, *, user: str | None = None) -> None:
        call = self._call("POST", "/link", path=path, target=target, user=user)
        self._connection.read(call)


class Filesystem(Files):
    def watch(
        self, path: str, *, recursive: bool = False, user: str | None = None
    ) -> Generator[Change]:
        call = self._call("GET", "/watch", path=path, recursive=recursive, user=user)
        with closing(self._connection.lines(call)) as lines:
            for line in lines:
                yield decode(Change, line)
