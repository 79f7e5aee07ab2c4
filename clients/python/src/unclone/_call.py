"""One call of the API, how its answer is read, and when it may be made again."""

import json
import random
import re
from collections.abc import AsyncIterable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, urlencode

import httpx

from unclone.errors import (
    ConnectionLostError,
    InvalidRequestError,
    UncloneError,
    UnreachableError,
)

Json = dict[str, Any]
Query = Mapping[str, str | int | bool | Sequence[str] | None]

LONGEST_PAUSE = 30
GATEWAY_STATUSES = {502, 503, 504}

# The caller's own generator may be seeded, and must not be disturbed.
_jitter = random.SystemRandom()


@contextmanager
def encoding() -> Iterator[None]:
    """The cause's message is dropped, as it may quote a secret."""
    try:
        yield
    except (TypeError, ValueError, httpx.InvalidURL) as cause:
        raise InvalidRequestError(f"an argument cannot be sent ({type(cause).__name__})") from None


@encoding()
def route(*segments: str | int) -> str:
    """A name such as ".." would be resolved on the way, and lead to another route."""
    if {"", ".", ".."} & set(segments):
        raise InvalidRequestError("a name or ID cannot be empty, '.' or '..'")
    return "".join(f"/{quote(str(segment), safe='')}" for segment in segments)


def given(**fields: object) -> dict[str, object]:
    """Those that are not None."""
    return {name: value for name, value in fields.items() if value is not None}


def _plain(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Sequence) and not isinstance(value, bytes | bytearray):
        return list(value)
    raise InvalidRequestError(f"a value of type {type(value).__name__} cannot be sent")


@encoding()
def to_json(body: Mapping[str, object]) -> bytes:
    return json.dumps(body, default=_plain).encode()


@encoding()
def to_bytes(data: str | bytes | memoryview) -> bytes:
    return data.encode() if isinstance(data, str) else bytes(memoryview(data))


def _query_text(query: Query) -> str:
    """A name that is not UTF-8 is given as `os.fsdecode` gives it, and is sent as its bytes."""
    fields = {
        name: str(value).lower() if isinstance(value, bool) else value
        for name, value in query.items()
        if value is not None
    }
    return "?" + urlencode(fields, doseq=True, errors="surrogateescape") if fields else ""


@dataclass(frozen=True, repr=False)
class Call:
    method: str
    path: str
    body: Mapping[str, object] | None = None
    query: Query = field(default_factory=dict)
    content: bytes | Iterable[bytes] | AsyncIterable[bytes] | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    # Twice does no more than once. Every GET is so.
    repeatable: bool = False
    # A part of it may have taken effect even if it is refused.
    piecemeal: bool = False

    @encoding()
    def request(
        self, client: httpx.Client | httpx.AsyncClient, wait: float | None
    ) -> httpx.Request:
        if not all(re.fullmatch("[!-~]([ -~]*[!-~])?", value) for value in self.headers.values()):
            raise InvalidRequestError("a header must be printable ASCII, with no space around it")
        kind = "application/json" if self.content is None else "application/octet-stream"
        return client.build_request(
            self.method,
            f"/v1{self.path}{_query_text(self.query)}",
            content=self.content if self.body is None else to_json(self.body),
            headers={"Content-Type": kind, **self.headers},
            timeout=httpx.Timeout(wait, connect=30),
        )

    def pause_after(self, error: UncloneError, attempt: int) -> float | None:
        """How long to wait before the next attempt, or None if there must be none."""
        if isinstance(error, UnreachableError):
            return backoff(attempt)
        if self.piecemeal or not isinstance(self.content, bytes | None):
            return None
        if error.retry_after is not None and error.retry_after <= LONGEST_PAUSE:
            return error.retry_after + backoff(0)
        if isinstance(error, ConnectionLostError) and (self.repeatable or self.method == "GET"):
            return backoff(attempt)
        return None

    def after_a_loss(self, error: UncloneError) -> UncloneError:
        """What the last attempt's error means if an earlier one got no answer."""
        refused = error.status == httpx.codes.TOO_MANY_REQUESTS
        if self.method == "GET" or not (refused or isinstance(error, UnreachableError)):
            return error
        return ConnectionLostError(f"the call may have taken effect, and on a retry: {error}")


def backoff(attempt: int) -> float:
    return _jitter.uniform(0.1, 0.2) * (1 << min(attempt, 6))


def error_of_response(response: httpx.Response) -> UncloneError:
    status = response.status_code
    try:
        problem = response.json()["error"]
        error = UncloneError.of(problem["code"], problem["message"])
    except (ValueError, LookupError, TypeError):
        # The body is not quoted: a gateway's page may repeat the request.
        kind = ConnectionLostError if status in GATEWAY_STATUSES else UncloneError
        error = kind(f"the server answered with status {status}, and not as Unclone does")
    error.status = status
    after = response.headers.get("Retry-After", "")
    if status == httpx.codes.TOO_MANY_REQUESTS and after.isdecimal():
        error.retry_after = float(after)
    return error


def error_of_transport(cause: httpx.RequestError, place: object) -> UncloneError:
    if isinstance(cause, httpx.ConnectError | httpx.ConnectTimeout):
        return UnreachableError(f"cannot connect to the daemon at {place}: {cause}")
    return ConnectionLostError(
        f"the connection to the daemon at {place} failed ({type(cause).__name__}); "
        "the call may have taken effect"
    )


def parse_object(text: bytes) -> Json:
    """Reads a body or a line of a stream. A line that reports an error raises it."""
    try:
        value = json.loads(text)
    except ValueError:
        value = None
    if not isinstance(value, dict):
        raise UncloneError("the server's answer is not a JSON object")
    if value.get("type") == "error":
        raise UncloneError.of(value["error"]["code"], value["error"]["message"])
    return value
