"""What the daemon and the command line report. The fields are described in openapi.json."""

import dataclasses
import functools
import json
import types
import typing
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, Self, TypeVar

from unclone.errors import UncloneError

Identity = Literal["fresh", "replay", "identical"]
State = Literal["starting", "running", "parked", "lost"]
OnExpiry = Literal["remove", "park", "park-cold"]
SnapshotKind = Literal["template", "fork", "checkpoint", "park"]
Verdict = Literal["unique", "shared", "inherent", "kept", "error"]

Record = TypeVar("Record")
_fields_of = functools.cache(typing.get_type_hints)


def decode(kind: type[Record], value: object) -> Record:
    """Fields that the record does not have are dropped, as responses may gain some."""
    try:
        return typing.cast(Record, _convert(kind, value))
    except (AttributeError, TypeError, ValueError):
        raise UncloneError(f"the answer is not the {kind.__name__} that was expected") from None


def _convert(kind: Any, value: Any) -> object:  # noqa: ANN401
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin is types.UnionType:
        return None if value is None else _convert(arguments[0], value)
    if origin is list:
        return [_convert(arguments[0], item) for item in value]
    if origin is dict:
        return {name: _convert(arguments[1], item) for name, item in value.items()}
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        known = _fields_of(kind)
        return kind(**{k: _convert(known[k], v) for k, v in value.items() if k in known})
    return datetime.fromisoformat(value) if kind is datetime else value


@dataclass(frozen=True)
class Ancestor:
    id: str
    kind: SnapshotKind
    source: str | None


@dataclass(frozen=True)
class Uncovered:
    """A process whose generators no renewal reaches."""

    pid: int
    program: str
    reason: str
    advice: str
    cryptographic: bool = False


@dataclass(frozen=True)
class Renewal:
    time: datetime
    generation: int
    steps: list[str]
    took_ms: int
    failure: str | None


@dataclass(frozen=True)
class Egress:
    egress: Literal["open", "off"] = "open"
    allow: list[str] = field(default_factory=list)
    deny: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Mount:
    """Only the host's owner sees a `host_folder`."""

    path: str
    read_only: bool = False
    name: str | None = None
    host_folder: str | None = None


@dataclass(frozen=True)
class SandboxInfo:
    """`secrets` has names only. A list's entries lack `lineage` and `access_token`."""

    id: str
    name: str | None
    state: State
    reason: str | None
    tenant: str
    template: str
    snapshot: str
    forked_from: str | None
    identity: Identity
    cpus: int
    memory_mib: int
    private_memory_bytes: int
    labels: dict[str, str]
    created_at: datetime
    expires_at: datetime | None
    on_expiry: OnExpiry
    degraded: bool
    uncovered: list[Uncovered]
    renewal: Renewal
    secrets: list[str]
    carried_secrets: list[str]
    network: Egress
    lineage: list[Ancestor] | None = None
    access_token: str | None = field(default=None, repr=False)
    node: str | None = None
    last_checkpoint: str | None = None
    volumes: list[Mount] = field(default_factory=list)
    held: bool = False
    cold: bool = False
    disk_bytes: int = 0
    disk_mib: int = 0


@dataclass(frozen=True)
class Sample:
    """As the guest sees it. All of its processors together are 100 percent."""

    time: datetime
    cpu_percent: float
    memory_used_bytes: int
    memory_total_bytes: int
    disk_used_bytes: int
    disk_total_bytes: int


@dataclass(frozen=True)
class Policy:
    max_live: int | None
    max_restores: int | None
    copyable: bool


@dataclass(frozen=True)
class HeldSecret:
    """An issued secret that the search at a capture found, and where."""

    name: str
    place: str
    is_variable: bool = False


@dataclass(frozen=True)
class Origin:
    vmm: str
    processor: str
    kernel: str


@dataclass(frozen=True)
class Snapshot:
    id: str
    kind: SnapshotKind
    source: str | None
    parent: str | None
    tenant: str
    template: str
    cpus: int
    memory_mib: int
    created_at: datetime
    expires_at: datetime | None
    stored: bool
    uncovered: list[Uncovered]
    policy: Policy
    restores: int | None
    descendants: list[str]
    secrets: list[HeldSecret]
    captured_on: Origin
    problem: str | None
    cold: bool = False
    flushed: bool = False


@dataclass(frozen=True)
class Verification:
    id: str
    ok: bool
    problem: str | None


@dataclass(frozen=True)
class Pool:
    size: int
    ready: int


@dataclass(frozen=True)
class Template:
    name: str
    tenant: str
    generation: int
    public: bool
    cpus: int
    memory_mib: int
    created_at: datetime
    pool: Pool
    healthy: bool
    problem: str | None
    build: str
    tags: list[str]


@dataclass(frozen=True)
class Volume:
    """In a fleet, a list has `used_bytes` only for the volumes of the node that answers."""

    id: str
    name: str
    tenant: str
    node: str | None
    size_mib: int
    used_bytes: int | None
    sandboxes: list[str]
    created_at: datetime
    problem: str | None


@dataclass(frozen=True)
class Credential:
    """A guest has its `placeholder`. Nothing returns its value."""

    name: str
    tenant: str
    placeholder: str
    env: str | None
    hosts: list[str]
    methods: list[str]
    paths: list[str]
    only_in: list[str]
    header: str | None
    prefix: str | None
    plain_http: bool
    version: int
    created_at: datetime
    updated_at: datetime


@dataclass(frozen=True)
class CredentialUse:
    """`budget` is the requests that are left."""

    name: str
    granted: bool
    own_value: bool
    requests: int
    budget: int | None
    last_used_at: datetime | None


@dataclass(frozen=True)
class Exit:
    status: int
    signal: int | None
    timed_out: bool
    out_of_memory: bool = field(default=False, kw_only=True)


@dataclass(frozen=True)
class ProcessInfo:
    id: int
    pid: int
    command: list[str] = field(repr=False)
    user: str
    exit: Exit | None


@dataclass(frozen=True)
class Output:
    """A piece of a command's output, which begins at `offset` in its stream."""

    stream: Literal["stdout", "stderr"]
    offset: int
    data: bytes = field(repr=False)


@dataclass(frozen=True)
class Result(Exit):
    """`truncated` says that output is missing: the guest kept no more, or `max_output` was met."""

    truncated: bool
    stdout_bytes: bytes = field(repr=False)
    stderr_bytes: bytes = field(repr=False)

    @property
    def stdout(self) -> str:
        return self.stdout_bytes.decode(errors="replace")

    @property
    def stderr(self) -> str:
        return self.stderr_bytes.decode(errors="replace")


@dataclass(frozen=True)
class File:
    name: str
    type: Literal["file", "directory", "link", "other"]
    size: int
    mode: str
    uid: int
    gid: int
    modified_at: datetime
    target: str | None = None
    name_base64: str | None = None
    target_base64: str | None = None
    problem: str | None = None


@dataclass(frozen=True)
class ChangedFile:
    change: Literal["added", "changed", "removed"]
    path: str
    type: Literal["file", "directory", "link", "other"]
    size: int
    path_base64: str | None = None


@dataclass(frozen=True)
class Diff:
    snapshot: str | None
    truncated: bool
    items: list[ChangedFile]


@dataclass(frozen=True)
class Change:
    """The first is `start`: the watch is in place. After `overflow`, changes were missed."""

    type: Literal["start", "created", "written", "removed", "renamed", "attributes", "overflow"]
    path: str | None = None
    path_base64: str | None = None


@dataclass(frozen=True)
class Port:
    """`url` is None while the daemon has no TCP listener."""

    port: int
    public: bool
    wake: bool
    host: str
    url: str | None


@dataclass(frozen=True)
class LoginLink:
    url: str = field(repr=False)
    expires: datetime


@dataclass(frozen=True)
class Event:
    id: int
    time: datetime
    type: str
    ok: bool
    tenant: str
    detail: str
    sandbox: str | None = None
    snapshot: str | None = None
    took_ms: float | None = None


@dataclass(frozen=True)
class Health:
    status: Literal["ok"]
    version: str


@dataclass(frozen=True)
class Listener:
    url: str
    port_domain: str


@dataclass(frozen=True)
class Allowance:
    used: int
    limit: int | None


@dataclass(frozen=True)
class Host:
    name: str
    fleet: bool
    vmm: str
    cpus: int
    memory_limit_bytes: int
    memory_committed_bytes: int
    memory_measured_bytes: int
    disk_free_bytes: int
    disk_reserve_bytes: int
    pool_ready: int


@dataclass(frozen=True)
class Capacity:
    """What the caller's tenant uses and may use. Only the host's owner sees the `host`."""

    tenant: str
    owner: bool
    sandboxes: Allowance
    memory_bytes: Allowance
    disk_bytes: Allowance
    host: Host | None


@dataclass(frozen=True)
class Key:
    id: str
    tenant: str
    metrics: bool
    created_at: datetime
    key: str | None = field(default=None, repr=False)


@dataclass(frozen=True)
class ConsoleLink:
    url: str = field(repr=False)
    expires_at: datetime


@dataclass(frozen=True)
class Login:
    token: str = field(repr=False)
    expires_at: datetime


@dataclass(frozen=True)
class Node:
    """Its `id` is its name."""

    id: str
    state: Literal["ready", "draining", "silent"]
    address: str
    lease: int
    version: str
    vmm: str
    sandboxes: int
    free_memory_mib: int
    memory_limit_mib: int


@dataclass(frozen=True)
class Drain:
    """The sandboxes that no other node could take are `parked`."""

    id: str
    moved: int
    parked: int


@dataclass(frozen=True)
class HoldingProcess:
    program: str
    pid: int


@dataclass(frozen=True)
class Finding:
    """`id` is the fingerprint that allows it. `preview` shows nothing of the secret.

    `where` names its `files` and `processes` for people, or says why it has none.
    """

    id: str
    kind: str
    part: str
    offset: int
    count: int
    preview: str
    where: str = ""
    files: list[str] = field(default_factory=list)
    processes: list[HoldingProcess] = field(default_factory=list)


@dataclass(frozen=True)
class ScanReport:
    """A scan that was cut short is not `clean`, even with no findings."""

    clean: bool
    findings: list[Finding]


@dataclass(frozen=True)
class Probe:
    verdict: Verdict
    distinct: int | None = None
    value: int | None = None
    unit: str | None = None
    error: str | None = None


@dataclass(frozen=True)
class AuditMode:
    probes: dict[str, Probe]

    def judged(self, verdict: Verdict) -> list[str]:
        """The names of the probes that have this verdict."""
        return [name for name, probe in self.probes.items() if probe.verdict == verdict]


@dataclass(frozen=True)
class AuditReport:
    """An audit of another platform has `driver` and the fields after it, and no `vmm`."""

    clones: int
    template: str
    modes: dict[str, AuditMode]
    vmm: str | None = None
    skipped: list[str] = field(default_factory=list)
    driver: str | None = None
    not_measured: dict[str, str] = field(default_factory=dict)
    left_behind: list[str] = field(default_factory=list)

    @classmethod
    def parse(cls, text: str | bytes) -> Self:
        """Reads what `unclone audit --json` printed."""
        return decode(cls, json.loads(text))
