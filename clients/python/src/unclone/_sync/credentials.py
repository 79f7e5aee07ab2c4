# Made by clients/generate.py from _async/credentials.py. Do not edit.
"""Credentials: keys that the host adds to sandboxes' requests, and that no guest has."""

from typing import Unpack

from unclone._call import Call, route
from unclone._sync.connection import Connection
from unclone.options import Binding
from unclone.records import Credential, decode


class Credentials:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def set(self, name: str, value: str, **binding: Unpack[Binding]) -> Credential:
        """With the value alone, that changes for every sandbox and the rest stays."""
        call = Call("PUT", route("credentials", name), {"value": value, **binding}, repeatable=True)
        return decode(Credential, self._connection.json(call))

    def get(self, name: str) -> Credential:
        call = Call("GET", route("credentials", name))
        return decode(Credential, self._connection.json(call))

    def remove(self, name: str) -> None:
        """Every sandbox loses it."""
        self._connection.read(Call("DELETE", route("credentials", name)))

    def list(self) -> list[Credential]:
        return decode(list[Credential], self._connection.items(Call("GET", "/credentials")))
