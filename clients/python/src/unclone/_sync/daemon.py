# Made by clients/generate.py from _async/daemon.py. Do not edit.
"""The daemon itself, its keys, its console's logins and its fleet's nodes.

Most of these calls are only for the host's owner.
"""

from contextlib import closing

from unclone._call import Call, Json, given, route
from unclone._sync.connection import Connection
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


class Daemon:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def alive(self) -> Health:
        """It answers, whatever its catalog does."""
        return decode(Health, self._connection.json(Call("GET", "/alive")))

    def health(self) -> Health:
        """Raises an error unless it can serve."""
        return decode(Health, self._connection.json(Call("GET", "/health")))

    def listener(self) -> Listener:
        """Raises `ConflictError` if it does not listen on TCP."""
        return decode(Listener, self._connection.json(Call("GET", "/listener")))

    def capacity(self) -> Capacity:
        return decode(Capacity, self._connection.json(Call("GET", "/capacity")))

    def openapi(self) -> Json:
        return self._connection.json(Call("GET", "/openapi.json"))

    def metrics(self) -> str:
        """In Prometheus's text format."""
        return (self._connection.read(Call("GET", "/metrics"))).decode(errors="replace")

    def audit(
        self,
        *,
        template: str | None = None,
        clones: int | None = None,
        on_log: OnText | None = None,
    ) -> AuditReport:
        """The daemon runs it, so this needs no program on the caller's host."""
        call = Call("POST", "/audit", given(template=template, clones=clones))
        with closing(self._connection.lines(call)) as lines:
            for line in lines:
                if line["type"] == "report":
                    return decode(AuditReport, line["report"])
                if on_log and "text" in line:
                    on_log(line["text"])
        raise ConnectionLostError("the log ended before the audit did")

    def shutdown(self) -> None:
        """Asks it to stop. Its sandboxes run on."""
        self._connection.read(Call("POST", "/shutdown"))


class Keys:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def create(self, *, tenant: str | None = None, metrics: bool = False) -> Key:
        """Only this answer has the `key` itself."""
        call = Call("POST", "/keys", given(tenant=tenant, metrics=metrics or None))
        return decode(Key, self._connection.json(call))

    def remove(self, key_id: str) -> None:
        self._connection.read(Call("DELETE", route("keys", key_id)))

    def list(self) -> list[Key]:
        return decode(list[Key], self._connection.items(Call("GET", "/keys")))


class Logins:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def create(self, *, port: int | None = None) -> ConsoleLink:
        """A link that logs one browser in to the console, with the caller's rights."""
        call = Call("POST", "/logins", given(port=port))
        return decode(ConsoleLink, self._connection.json(call))

    def redeem(self, code: str) -> Login:
        """Trades what follows `#login=` in a link for a token, which works as an API key."""
        call = Call("POST", "/logins/redeem", {"code": code})
        return decode(Login, self._connection.json(call))

    def logout(self) -> None:
        """Ends the caller's own login, or all that its key or the host's owner has made."""
        self._connection.read(Call("DELETE", "/logins"))


class Nodes:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def drain(self, name: str) -> Drain:
        """Moves its sandboxes to other nodes, and keeps new ones away."""
        call = Call("POST", route("nodes", name, "drain"))
        return decode(Drain, self._connection.json(call))

    def end_drain(self, name: str) -> None:
        self._connection.read(Call("DELETE", route("nodes", name, "drain"), repeatable=True))

    def list(self) -> list[Node]:
        return decode(list[Node], self._connection.items(Call("GET", "/nodes")))
