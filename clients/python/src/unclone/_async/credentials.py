"""Credentials: keys that the host adds to sandboxes' requests, and that no guest has."""

from typing import Unpack

from unclone._async.connection import AsyncConnection
from unclone._call import Call, route
from unclone.options import Binding
from unclone.records import Credential, decode


class AsyncCredentials:
    def __init__(self, connection: AsyncConnection) -> None:
        self._connection = connection

    async def set(self, name: str, value: str, **binding: Unpack[Binding]) -> Credential:
        """With the value alone, that changes for every sandbox and the rest stays."""
        call = Call("PUT", route("credentials", name), {"value": value, **binding}, repeatable=True)
        return decode(Credential, await self._connection.json(call))

    async def get(self, name: str) -> Credential:
        call = Call("GET", route("credentials", name))
        return decode(Credential, await self._connection.json(call))

    async def remove(self, name: str) -> None:
        """Every sandbox loses it."""
        await self._connection.read(Call("DELETE", route("credentials", name)))

    async def list(self) -> list[Credential]:
        return decode(list[Credential], await self._connection.items(Call("GET", "/credentials")))
