"""Volumes: folders that outlive sandboxes, and that several can mount at once."""

from unclone._async.connection import AsyncConnection
from unclone._async.filesystem import AsyncFiles
from unclone._call import Call, route
from unclone.records import Volume, decode


class AsyncVolumes:
    def __init__(self, connection: AsyncConnection) -> None:
        self._connection = connection

    async def create(self, name: str, *, size_mib: int | None = None) -> Volume:
        call = Call("POST", "/volumes", {"name": name, "size_mib": size_mib})
        return decode(Volume, await self._connection.json(call))

    async def get(self, name: str) -> Volume:
        return decode(Volume, await self._connection.json(Call("GET", route("volumes", name))))

    async def set_size(self, name: str, size_mib: int) -> Volume:
        call = Call("PUT", route("volumes", name, "size"), {"size_mib": size_mib}, repeatable=True)
        return decode(Volume, await self._connection.json(call))

    def files(self, name: str) -> AsyncFiles:
        """They need no sandbox."""
        return AsyncFiles(self._connection, route("volumes", name))

    async def remove(self, name: str) -> None:
        """With its files. It is refused while a sandbox in any state mounts it."""
        await self._connection.read(Call("DELETE", route("volumes", name)))

    async def list(self) -> list[Volume]:
        return decode(list[Volume], await self._connection.items(Call("GET", "/volumes")))
