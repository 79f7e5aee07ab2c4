# Made by clients/generate.py from _async/sandbox.py. Do not edit.
"""One sandbox."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import zip_longest
from typing import Self, Unpack

from unclone._call import Call, Json, route
from unclone._capture import MAX_OUTPUT, Capture
from unclone._history import History, Sighting
from unclone._sync.connection import Connection
from unclone._sync.filesystem import Filesystem
from unclone._sync.ports import Ports
from unclone._sync.processes import Outputs, Process, collect, follow, list_processes
from unclone._waiting import shielded
from unclone.errors import NotFoundError
from unclone.options import (
    CheckpointOptions,
    Command,
    CommandOptions,
    ForkOptions,
    Grants,
    GrantTerms,
    Network,
    OnText,
    Secret,
    Secrets,
    encode_restart,
    encode_secret,
    encode_secrets,
)
from unclone.records import (
    CredentialUse,
    Diff,
    OnExpiry,
    ProcessInfo,
    Result,
    Sample,
    SandboxInfo,
    Snapshot,
    decode,
)


def snapshot_id(snapshot: Snapshot | str) -> str:
    return snapshot if isinstance(snapshot, str) else snapshot.id


class Sandbox:
    """As a context, it is removed at the end. Its forks and checkpoints are not.

    `info` is what the daemon last said of it. `url` is that of the create's `public_port`.
    """

    def __init__(self, connection: Connection, record: Json) -> None:
        self.info = decode(SandboxInfo, record)
        self.id = self.info.id
        self.name = self.info.name
        self.url: str | None = None
        self._connection = connection
        self._path = route("sandboxes", self.id)
        self._history = History()
        self.filesystem = Filesystem(connection, self._path)
        self.ports = Ports(connection, self._path)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with shielded():
            self.remove()

    def _process(self, known: Sighting) -> Process:
        return Process(self._connection, self._path, self._history, known)

    def _update(
        self, method: str, action: str, body: Mapping[str, object] | None = None
    ) -> SandboxInfo:
        call = Call(method, self._path + action, body, repeatable=method == "PUT")
        self.info = decode(SandboxInfo, self._connection.json(call))
        return self.info

    def refresh(self) -> SandboxInfo:
        return self._update("GET", "")

    def remove(self) -> None:
        """It is no error if the sandbox is gone already."""
        with suppress(NotFoundError):
            self._connection.read(Call("DELETE", self._path, repeatable=True))

    def exec(
        self,
        command: Command,
        *,
        check: bool = False,
        on_stdout: OnText | None = None,
        on_stderr: OnText | None = None,
        max_output: int | None = MAX_OUTPUT,
        **options: Unpack[CommandOptions],
    ) -> Result:
        """Runs a list of arguments, or one string in the shell, to its end.

        The callbacks get all text as it comes. The result keeps `max_output` bytes of each stream.
        """
        capture = Capture(on_stdout, on_stderr, max_output)
        return collect(self.stream(command, **options), capture, check)

    def stream(self, command: Command, **options: Unpack[CommandOptions]) -> Outputs:
        """Starts the command when it is first read. If it is left early, the command runs on."""
        call = Call("POST", f"{self._path}/exec", {"command": command, **options})
        return follow(self._connection, self._path, self._history, call)

    def start(
        self, command: Command, *, stdin: bool = False, **options: Unpack[CommandOptions]
    ) -> Process:
        """Starts a command in the background."""
        body = {"command": command, "stdin": stdin, **options}
        record = self._connection.json(Call("POST", f"{self._path}/processes", body))
        return self._process(self._history.started(decode(ProcessInfo, record)))

    def processes(self) -> list[Process]:
        """The commands that run, or lately did."""
        infos = list_processes(self._connection, self._path)
        return [self._process(self._history.found(info)) for info in infos]

    def fork(
        self,
        count: int | None = None,
        *,
        secrets: Secrets | None = None,
        children: Sequence[Secrets] | None = None,
        child_credentials: Sequence[Grants] | None = None,
        **options: Unpack[ForkOptions],
    ) -> list[Self]:
        """Makes all children or none. Each gets `secrets`, and its own entry of `children`.

        `child_credentials` is to `credentials` what `children` is to `secrets`.
        """
        body: dict[str, object] = {"secrets": encode_secrets(secrets), **options}
        if count is not None:
            body["count"] = count
        if children is not None or child_credentials is not None:
            body["children"] = [
                {"secrets": encode_secrets(own), "credentials": grants or []}
                for own, grants in zip_longest(children or [], child_credentials or [])
            ]
        records = self._connection.items(Call("POST", f"{self._path}/fork", body))
        return [type(self)(self._connection, record) for record in records]

    def checkpoint(self, **policy: Unpack[CheckpointOptions]) -> Snapshot:
        """The sandbox runs on, and holds one of the `max_live` places."""
        call = Call("POST", f"{self._path}/checkpoint", policy)
        return decode(Snapshot, self._connection.json(call))

    def rollback(
        self,
        snapshot: Snapshot | str,
        *,
        secrets: Secrets | None = None,
        cold: bool = False,
        disk_mib: int | None = None,
    ) -> None:
        """With `cold` it boots on the checkpoint's disk."""
        body = {"snapshot": snapshot_id(snapshot), **encode_restart(secrets, cold, disk_mib)}
        self._update("POST", "/rollback", body)
        self._history.rolled_back()

    def diff(
        self,
        snapshot: Snapshot | str | None = None,
        *,
        path: str | None = None,
        limit: int | None = None,
    ) -> Diff:
        """The files that differ from a checkpoint's, or by default from the template's."""
        since = None if snapshot is None else snapshot_id(snapshot)
        query = {"snapshot": since, "path": path, "limit": limit}
        call = Call("GET", f"{self._path}/diff", query=query)
        return decode(Diff, self._connection.json(call))

    def park(self, *, cold: bool = False) -> None:
        """With `cold` only its disk is kept."""
        self._update("POST", "/park", {"cold": cold})

    def resume(
        self, *, secrets: Secrets | None = None, cold: bool = False, disk_mib: int | None = None
    ) -> None:
        """It boots on its disk if `cold` says so, or if it has no memory. `info.cold` tells."""
        self._update("POST", "/resume", encode_restart(secrets, cold, disk_mib))
        if self.info.cold:
            self._history.rolled_back()

    def set_ttl(self, seconds: float | None, *, on_expiry: OnExpiry | None = None) -> None:
        """From now on. None is for no limit."""
        expiry = {"on_expiry": on_expiry} if on_expiry else {}
        self._update("POST", "/ttl", {"ttl_seconds": seconds, **expiry})

    def set_network(self, **rules: Unpack[Network]) -> None:
        self._update("PUT", "/network", rules)

    def set_secret(self, name: str, secret: str | bytes | Secret) -> None:
        path = self._path + route("secrets", name)
        self._connection.read(Call("PUT", path, encode_secret(secret)))

    def withdraw_secret(self, name: str) -> None:
        self._connection.read(Call("DELETE", self._path + route("secrets", name)))

    def grant(self, credential: str, **terms: Unpack[GrantTerms]) -> None:
        """If it has the credential already, the terms that are left out stay."""
        path = self._path + route("credentials", credential)
        self._connection.read(Call("PUT", path, terms))

    def revoke(self, credential: str) -> None:
        self._connection.read(Call("DELETE", self._path + route("credentials", credential)))

    def credentials(self) -> list[CredentialUse]:
        """Those that it has or has had, with its uses."""
        items = self._connection.items(Call("GET", f"{self._path}/credentials"))
        return decode(list[CredentialUse], items)

    def stats(self, *, last: int | None = None) -> list[Sample]:
        """Oldest first. Sampling begins with the first call, so that one finds none."""
        call = Call("GET", f"{self._path}/stats", query={"last": last})
        return decode(list[Sample], self._connection.items(call))

    def logs(self) -> str:
        """The end of its console."""
        text = self._connection.read(Call("GET", f"{self._path}/logs"))
        return text.decode(errors="replace")
