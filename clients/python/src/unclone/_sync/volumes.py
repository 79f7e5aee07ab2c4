# Made by clients/generate.py from _async/volumes.py. Do not edit.
"""Volumes: folders that outlive sandboxes, and that several can mount at once."""

from unclone._call import Call, route
from unclone._sync.connection import Connection
from unclone._sync.filesystem import Files
from unclone.records import Volume, decode


class Volumes:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def create(self, name: str, *, size_mib: int | None = None) -> Volume:
        call = Call("POST", "/volumes", {"name": name, "size_mib": size_mib})
        return decode(Volume, self._connection.json(call))

    def get(self, name: str) -> Volume:
        return decode(Volume, self._connection.json(Call("GET", route("volumes", name))))

    def set_size(self, name: str, size_mib: int) -> Volume:
        call = Call("PUT", route("volumes", name, "size"), {"size_mib": size_mib}, repeatable=True)
        return decode(Volume, self._connection.json(call))

    def files(self, name: str) -> Files:
        """They need no sandbox."""
        return Files(self._connection, route("volumes", name))

    def remove(self, name: str) -> None:
        """With its files. It is refused while a sandbox in any state mounts it."""
        self._connection.read(Call("DELETE", route("volumes", name)))

    def list(self) -> list[Volume]:
        return decode(list[Volume], self._connection.items(Call("GET", "/volumes")))
