"""What callers may ask for. The names are the API's own."""

import base64
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Required, TypedDict

from unclone.records import Identity, OnExpiry


@dataclass(frozen=True)
class Secret:
    """Give one of `value`, `generate` (a count of random bytes) and `inherit` (in a fork)."""

    value: str | bytes | None = field(default=None, repr=False)
    generate: int | None = None
    inherit: bool = False
    owner: str | None = None
    mode: int | None = None


Secrets = Mapping[str, str | bytes | Secret]
Command = str | Sequence[str]
OnText = Callable[[str], object]


def encode_secret(given: str | bytes | Secret) -> dict[str, object]:
    secret = given if isinstance(given, Secret) else Secret(given)
    fields: dict[str, object] = {
        "generate": secret.generate,
        "inherit": secret.inherit or None,
        "owner": secret.owner,
        "mode": octal(secret.mode),
    }
    if isinstance(secret.value, bytes):
        fields["value_base64"] = base64.b64encode(secret.value).decode()
    else:
        fields["value"] = secret.value
    return {name: value for name, value in fields.items() if value is not None}


def encode_secrets(secrets: Secrets | None) -> dict[str, object]:
    return {name: encode_secret(secret) for name, secret in (secrets or {}).items()}


def encode_restart(secrets: Secrets | None, cold: bool, disk_mib: int | None) -> dict[str, object]:
    """What a resume and a rollback have in common."""
    growth = {} if disk_mib is None else {"disk_mib": disk_mib}
    return {"secrets": encode_secrets(secrets), "cold": cold, **growth}


def octal(mode: int | None) -> str | None:
    return None if mode is None else f"{mode:04o}"


class Network(TypedDict, total=False):
    egress: Literal["open", "off"]
    allow: Sequence[str]
    deny: Sequence[str]


class Binding(TypedDict, total=False):
    """Where a credential goes. `env` is the variable that holds its placeholder."""

    hosts: Sequence[str]
    env: str
    methods: Sequence[str]
    paths: Sequence[str]
    only_in: Sequence[str]
    header: str
    prefix: str
    plain_http: bool


class GrantTerms(TypedDict, total=False):
    """A `value` for one sandbox alone, and a `budget` of requests."""

    value: str
    budget: int


class Grant(GrantTerms):
    name: str


Grants = Sequence[str | Grant]


class CloneOptions(TypedDict, total=False):
    """A `ttl_seconds` of None is for ever. Without it, a child expires with its parent."""

    identity: Identity
    env: Mapping[str, str]
    labels: Mapping[str, str]
    ttl_seconds: float | None
    on_expiry: OnExpiry
    allow_secrets: bool
    allow_uncovered: bool
    network: Network
    credentials: Grants


class ForkOptions(CloneOptions, total=False):
    inherit_credentials: bool


class MountOptions(TypedDict, total=False):
    """Give the `name` of a volume or, as the host's owner, the absolute path of a `host_folder`."""

    name: str
    host_folder: str
    path: Required[str]
    read_only: bool


class CreateOptions(CloneOptions, total=False):
    """A `name` works in place of the ID. It is unique in its tenant, and forks have none."""

    name: str
    cpus: int
    memory_mib: int
    disk_mib: int
    volumes: Sequence[MountOptions]
    cold: bool


class Limits(TypedDict, total=False):
    """A checkpoint's. None is no limit."""

    max_live: int | None
    max_restores: int | None
    ttl_seconds: float | None


class CheckpointOptions(Limits, total=False):
    """The descendant policy. Without `max_live`, that is 1."""

    copyable: bool
    cold: bool


class Terminal(TypedDict, total=False):
    rows: int
    columns: int


class CommandOptions(TypedDict, total=False):
    """`secret_env` has, for each variable, the name of one of the sandbox's secrets."""

    env: Mapping[str, str]
    secret_env: Mapping[str, str]
    user: str
    cwd: str
    timeout_seconds: float | None
    terminal: Terminal
