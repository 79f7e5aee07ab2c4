"""One class for each of the API's error codes, and four for what only a client can see."""

from typing import TYPE_CHECKING, ClassVar

if TYPE_CHECKING:
    from unclone.records import Result


class UncloneWarning(UserWarning):
    """A call has succeeded, but with something to know, such as a process that is not covered."""


class UncloneError(Exception):
    """`status` is the HTTP status, if there was one, and `retry_after` is in seconds."""

    code: str = "unknown"
    status: int | None = None
    retry_after: float | None = None
    _by_code: ClassVar[dict[str, type["UncloneError"]]] = {}

    def __init_subclass__(cls, code: str | None = None) -> None:
        if code:
            cls.code = code
            cls._by_code[code] = cls

    @classmethod
    def of(cls, code: str, message: str) -> "UncloneError":
        """A code that is newer than this client gives the base class."""
        error = cls._by_code.get(code, UncloneError)(message)
        error.code = code
        return error


class InvalidRequestError(UncloneError, code="invalid_request"):
    """The request is malformed."""


class UnauthenticatedError(UncloneError, code="unauthenticated"):
    """There is no valid key."""


class ForbiddenError(UncloneError, code="forbidden"):
    """The caller, or the guest's user, lacks the right."""


class NotFoundError(UncloneError, code="not_found"):
    """It does not exist, or is another tenant's."""


class MethodNotAllowedError(UncloneError, code="method_not_allowed"):
    """The route does not take this method."""


class ConflictError(UncloneError, code="conflict"):
    """The thing is in the wrong state."""


class PolicyRefusedError(UncloneError, code="policy_refused"):
    """A descendant policy, an uncovered program or a secret in the snapshot forbids it."""


class NotBakedError(UncloneError, code="not_baked"):
    """`only_if_baked` was given, and a bake is needed."""


class TooLargeError(UncloneError, code="too_large"):
    """The request, or the file that was asked for, is past a limit."""


class CommandFailedError(UncloneError, code="command_failed"):
    """One of a template's own commands failed, or a hook before a capture."""


class OverCapacityError(UncloneError, code="over_capacity"):
    """The host has no room."""


class OverQuotaError(UncloneError, code="over_quota"):
    """The tenant has no room."""


class BusyError(UncloneError, code="busy"):
    """Too much else is under way."""


class InternalError(UncloneError, code="internal"):
    """The host failed."""


class DamagedError(UncloneError, code="damaged"):
    """Stored data fails its check."""


class GuestFailedError(UncloneError, code="guest_failed"):
    """The guest died, or could not be renewed."""


class TimedOutError(UncloneError, code="timeout"):
    """The guest or the store did not answer."""


class NoSpaceError(UncloneError, code="no_space"):
    """The host's or the guest's disk is full."""


class UnreachableError(UncloneError, code="unreachable"):
    """There is no connection to the daemon, so nothing has happened."""


class ConnectionLostError(UncloneError, code="connection_lost"):
    """The daemon's answer did not arrive whole. The call may have taken effect.

    After a create, the same arguments with `idempotency_key` return the sandbox if it was made.
    """

    idempotency_key: str | None = None


class UnavailableError(ConnectionLostError, code="unavailable"):
    """A fleet's database, or the node that has the sandbox, is out of reach."""


class ProgramError(UncloneError, code="program"):
    """The program `unclone`, which scans and audits, is missing or failed."""


class ExitError(UncloneError, code="exit"):
    """With `check`, a command's status was not 0. Its output, which may be secret, is not shown."""

    result: "Result"
