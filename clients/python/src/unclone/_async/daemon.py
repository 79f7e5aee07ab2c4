"""The daemon itself, its keys, its console's logins and its fleet's nodes.

Most of these calls are only for the host's owner.
"""

from contextlib import aclosing

from unclone._async.connection import AsyncConnection
from unclone._call import Call, Json, given, route
from unclone.errors import ConnectionLostError
from unclone.options import OnText
from unclone.records import (
    AuditReport,
    Capacity,
    ConsoleLink,
    Drain,
    Health,
    Key,
    Listener,
    Login,
    Node,
    decode,
)


class AsyncDaemon:
    def __init__(self, connection: AsyncConnection) -> None:
        self._connection = connection

    async def alive(self) -> Health:
        """It answers, whatever its catalog does."""
        return decode(Health, await self._connection.json(Call("GET", "/alive")))

    async def health(self) -> Health:
        """Raises an error unless it can serve."""
        return decode(Health, await self._connection.json(Call("GET", "/health")))

    async def listener(self) -> Listener:
        """Raises `ConflictError` if it does not listen on TCP."""
        return decode(Listener, await self._connection.json(Call("GET", "/listener")))

    async def capacity(self) -> Capacity:
        return decode(Capacity, await self._connection.json(Call("GET", "/capacity")))

    async def openapi(self) -> Json:
        return await self._connection.json(Call("GET", "/openapi.json"))

    async def metrics(self) -> str:
        """In Prometheus's text format."""
        return (await self._connection.read(Call("GET", "/metrics"))).decode(errors="replace")

    async def audit(
        self,
        *,
        template: str | None = None,
        clones: int | None = None,
        on_log: OnText | None = None,
    ) -> AuditReport:
        """The daemon runs it, so this needs no program on the caller's host."""
        call = Call("POST", "/audit", given(template=template, clones=clones))
        async with aclosing(self._connection.lines(call)) as lines:
            async for line in lines:
                if line["type"] == "report":
                    return decode(AuditReport, line["report"])
                if on_log and "text" in line:
                    on_log(line["text"])
        raise ConnectionLostError("the log ended before the audit did")

    async def shutdown(self) -> None:
        """Asks it to stop. Its sandboxes run on."""
        await self._connection.read(Call("POST", "/shutdown"))


class AsyncKeys:
    def __init__(self, connection: AsyncConnection) -> None:
        self._connection = connection

    async def create(self, *, tenant: str | None = None, metrics: bool = False) -> Key:
        """Only this answer has the `key` itself."""
        call = Call("POST", "/keys", given(tenant=tenant, metrics=metrics or None))
        return decode(Key, await self._connection.json(call))

    async def remove(self, key_id: str) -> None:
        await self._connection.read(Call("DELETE", route("keys", key_id)))

    async def list(self) -> list[Key]:
        return decode(list[Key], await self._connection.items(Call("GET", "/keys")))


class AsyncLogins:
    def __init__(self, connection: AsyncConnection) -> None:
        self._connection = connection

    async def create(self, *, port: int | None = None) -> ConsoleLink:
        """A link that logs one browser in to the console, with the caller's rights."""
        call = Call("POST", "/logins", given(port=port))
        return decode(ConsoleLink, await self._connection.json(call))

    async def redeem(self, code: str) -> Login:
        """Trades what follows `#login=` in a link for a token, which works as an API key."""
        call = Call("POST", "/logins/redeem", {"code": code})
        return decode(Login, await self._connection.json(call))

    async def logout(self) -> None:
        """Ends the caller's own login, or all that its key or the host's owner has made."""
        await self._connection.read(Call("DELETE", "/logins"))


class AsyncNodes:
    def __init__(self, connection: AsyncConnection) -> None:
        self._connection = connection

    async def drain(self, name: str) -> Drain:
        """Moves its sandboxes to other nodes, and keeps new ones away."""
        call = Call("POST", route("nodes", name, "drain"))
        return decode(Drain, await self._connection.json(call))

    async def end_drain(self, name: str) -> None:
        await self._connection.read(Call("DELETE", route("nodes", name, "drain"), repeatable=True))

    async def list(self) -> list[Node]:
        return decode(list[Node], await self._connection.items(Call("GET", "/nodes")))
