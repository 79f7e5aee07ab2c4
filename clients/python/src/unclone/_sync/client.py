# Made by clients/generate.py from _async/client.py. Do not edit.
"""The way in: sandboxes, snapshots and templates, and scans and audits."""

import json
import os
import uuid
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing, suppress
from typing import Self, Unpack

from unclone._call import Call, route, to_json
from unclone._endpoint import Endpoint
from unclone._sync.connection import Connection
from unclone._sync.credentials import Credentials
from unclone._sync.daemon import Daemon, Keys, Logins, Nodes
from unclone._sync.sandbox import Sandbox, snapshot_id
from unclone._sync.volumes import Volumes
from unclone._waiting import shielded
from unclone._warnings import warn
from unclone.errors import ConnectionLostError, UncloneError, UnreachableError
from unclone.options import CreateOptions, Limits, OnText, Secrets, encode_secrets
from unclone.records import (
    AuditReport,
    Event,
    Finding,
    ScanReport,
    Snapshot,
    State,
    Template,
    Verification,
    decode,
)


def _expose(sandbox: Sandbox, port: int, *, or_remove: bool) -> None:
    try:
        sandbox.url = sandbox.ports.expose(port)
    except BaseException as error:
        if or_remove:
            with suppress(UncloneError), shielded():
                sandbox.remove()
        if isinstance(error, UnreachableError):
            # That class would say that nothing has happened.
            raise ConnectionLostError(f"sandbox {sandbox.id} was made, but {error}") from None
        raise


class Sandboxes:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def create(  # noqa: PLR0913
        self,
        template: str | None = None,
        *,
        snapshot: Snapshot | str | None = None,
        secrets: Secrets | None = None,
        public_port: int | None = None,
        only_if_baked: bool = False,
        idempotency_key: str | None = None,
        **options: Unpack[CreateOptions],
    ) -> Sandbox:
        """Starts a sandbox from a template, by default `base`, or from a snapshot.

        `public_port` is opened to anyone, at the sandbox's `url`. While the sandbox exists, the
        same `idempotency_key` and arguments return it again.
        """
        body: dict[str, object] = {"secrets": encode_secrets(secrets), **options}
        if snapshot is not None:
            body["snapshot"] = snapshot_id(snapshot)
        if template is not None or snapshot is None:
            body["template"] = "base" if template is None else template
        key = idempotency_key or str(uuid.uuid4())
        call = Call(
            "POST",
            "/sandboxes",
            body,
            query={"only_if_baked": only_if_baked or None},
            headers={"Idempotency-Key": key},
            repeatable=True,
        )
        try:
            sandbox = Sandbox(self._connection, self._connection.json(call))
            if public_port is not None:
                # With the caller's own key, the sandbox may be older than this call.
                _expose(sandbox, public_port, or_remove=not idempotency_key)
        except ConnectionLostError as error:
            error.idempotency_key = key
            raise
        return sandbox

    def get(self, sandbox_id: str) -> Sandbox:
        """It also takes a name, or the start of an ID."""
        record = self._connection.json(Call("GET", route("sandboxes", sandbox_id)))
        return Sandbox(self._connection, record)

    def list(
        self,
        *,
        state: State | None = None,
        template: str | None = None,
        labels: Mapping[str, str] | None = None,
    ) -> list[Sandbox]:
        pairs = [f"{name}={value}" for name, value in (labels or {}).items()]
        call = Call(
            "GET", "/sandboxes", query={"state": state, "template": template, "label": pairs}
        )
        return [Sandbox(self._connection, one) for one in self._connection.items(call)]


class Snapshots:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def get(self, snapshot: Snapshot | str) -> Snapshot:
        call = Call("GET", route("snapshots", snapshot_id(snapshot)))
        return decode(Snapshot, self._connection.json(call))

    def set_limits(self, snapshot: Snapshot | str, **limits: Unpack[Limits]) -> Snapshot:
        """Changes those of a checkpoint's limits that are given."""
        path = route("snapshots", snapshot_id(snapshot), "limits")
        call = Call("POST", path, limits, repeatable=True)
        return decode(Snapshot, self._connection.json(call))

    def verify(self, snapshot: Snapshot | str) -> Verification:
        call = Call("POST", route("snapshots", snapshot_id(snapshot), "verify"), repeatable=True)
        return decode(Verification, self._connection.json(call))

    def verify_all(self) -> Sequence[Verification]:
        """Reads what they share once."""
        call = Call("POST", "/verify", repeatable=True)
        return decode(list[Verification], self._connection.items(call))

    def remove(self, snapshot: Snapshot | str) -> None:
        self._connection.read(Call("DELETE", route("snapshots", snapshot_id(snapshot))))

    def gc(self) -> None:
        """Removes the stored data that nothing needs. Only the host's owner may."""
        self._connection.read(Call("POST", "/gc", repeatable=True))

    def list(self) -> list[Snapshot]:
        return decode(list[Snapshot], self._connection.items(Call("GET", "/snapshots")))


class Templates:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def build(
        self,
        file: str,
        *,
        tar: bytes = b"",
        secrets: Secrets | None = None,
        cache: bool = True,
        on_log: OnText | None = None,
    ) -> Template:
        """`file` is a template file's text, and `tar` a plain archive of what that copies."""
        head = to_json({"file": file, "secrets": encode_secrets(secrets), "cache": cache})
        call = Call("POST", "/templates", content=head + tar)
        with closing(self._connection.lines(call)) as lines:
            for line in lines:
                if line["type"] == "template":
                    return decode(Template, line["template"])
                if line["type"] == "warning":
                    warn(line["text"])
                if on_log and "text" in line:
                    on_log(line["text"])
        raise ConnectionLostError("the log ended before the build did")

    def set_pool(self, name: str, size: int) -> Template:
        """Keeps that many clones ready. Only the host's owner may."""
        call = Call("PUT", route("templates", name, "pool"), {"size": size}, repeatable=True)
        return decode(Template, self._connection.json(call))

    def builds(self, name: str) -> list[Template]:
        """Newest first."""
        call = Call("GET", route("templates", name, "builds"))
        return decode(list[Template], self._connection.items(call))

    def tag(self, build: str, *tags: str) -> Template:
        """Moves the tags to `build`, which is NAME, NAME:TAG or NAME:BUILD_ID."""
        call = Call("POST", route("templates", build, "tags"), {"tags": tags})
        return decode(Template, self._connection.json(call))

    def untag(self, name: str, tag: str) -> None:
        self._connection.read(Call("DELETE", route("templates", name, "tags", tag)))

    def remove(self, name: str) -> None:
        self._connection.read(Call("DELETE", route("templates", name)))

    def list(self) -> list[Template]:
        return decode(list[Template], self._connection.items(Call("GET", "/templates")))


class Unclone:
    """Talks to `url` or UNCLONE_URL, or else to the local daemon, which it starts if none runs.

    `timeout` is how many seconds an answer may take, streams apart. The default allows for the
    first create, which builds `base`.
    """

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        home: str | os.PathLike[str] | None = None,
        retries: int = 3,
        timeout: float | None = 1800,
    ) -> None:
        self._connection = Connection(Endpoint(url, api_key, home), retries, timeout)
        self.sandboxes = Sandboxes(self._connection)
        self.snapshots = Snapshots(self._connection)
        self.templates = Templates(self._connection)
        self.credentials = Credentials(self._connection)
        self.volumes = Volumes(self._connection)
        self.keys = Keys(self._connection)
        self.logins = Logins(self._connection)
        self.nodes = Nodes(self._connection)
        self.daemon = Daemon(self._connection)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._connection.endpoint}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Closes the connections. Sandboxes run on."""
        self._connection.close()

    def events(self, *, after: int = 0, follow: bool = True) -> Generator[Event]:
        call = Call("GET", "/events", query={"after": after, "follow": follow})
        with closing(self._connection.lines(call)) as lines:
            for line in lines:
                yield decode(Event, line)

    def scan(
        self,
        subject: Snapshot | str | os.PathLike[str],
        *,
        allow: Sequence[str] = (),
        rules: str | os.PathLike[str] | None = None,
    ) -> ScanReport:
        """Searches a snapshot, a template or a file for secrets, by running `unclone scan`."""
        options = [f"--allow={entry}" for entry in allow]
        options += [f"--rules={os.fspath(rules)}"] if rules else []
        name = subject.id if isinstance(subject, Snapshot) else os.fspath(subject)
        # Only a file's name can begin like an option.
        options += [f"./{name}" if name.startswith("-") else name]
        done = self._connection.program("scan", "--json", *options)
        return ScanReport(done.returncode == 0, decode(list[Finding], json.loads(done.stdout)))

    def audit(  # noqa: PLR0913
        self,
        *,
        template: str | None = None,
        all_runtimes: bool = False,
        clones: int | None = None,
        modes: Sequence[str] = (),
        probes: Mapping[str, str] | None = None,
        driver: str | os.PathLike[str] | None = None,
        driver_timeout_seconds: int | None = None,
    ) -> AuditReport:
        """Runs `unclone audit`. `probes` are commands whose output must differ in every clone.

        `all_runtimes` is `--all`, with which the template is `runtimes` by default, and not `base`.
        With `driver`, it audits another platform through that program, and needs no daemon.
        """
        options = [] if template is None else [f"--template={template}"]
        options += ["--all"] if all_runtimes else []
        options += [] if clones is None else [f"--clones={clones}"]
        options += [f"--mode={','.join(modes)}"] if modes else []
        options += [f"--probe={name}={command}" for name, command in (probes or {}).items()]
        options += [] if driver is None else [f"--driver={os.fspath(driver)}"]
        if driver_timeout_seconds is not None:
            options += [f"--driver-timeout={driver_timeout_seconds}s"]
        done = self._connection.program("audit", "--json", *options, anywhere=bool(driver))
        return AuditReport.parse(done.stdout)
