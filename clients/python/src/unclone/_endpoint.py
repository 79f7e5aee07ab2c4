"""Where the daemon is, by the rules of the command line."""

import os
import re
import ssl
import weakref
from contextlib import suppress
from pathlib import Path

import httpx

from unclone.errors import InvalidRequestError, UnreachableError

LONGEST_SOCKET_ADDRESS = 107
LAST_PORT = 65535


def _variable(name: str) -> str | None:
    return os.environ.get(name) or None


def _default_home() -> Path:
    if home := _variable("UNCLONE_HOME"):
        return Path(home)
    return Path(_variable("XDG_STATE_HOME") or Path.home() / ".local/state") / "unclone"


def _checked_url(url: str) -> str:
    text = url if "://" in url else f"http://{url}"
    with suppress(httpx.InvalidURL, ValueError):
        parts = httpx.URL(text)
        is_web = parts.scheme in {"http", "https"} and 0 <= (parts.port or 0) <= LAST_PORT
        if is_web and parts.host and not re.search("[@?#]", url):
            parts.raw_host.decode().encode("idna")  # The resolver does so, and may refuse.
            return str(parts).rstrip("/")
    # It is not quoted, as what is wrong with it may be a password.
    raise InvalidRequestError("the URL must be http[s]://HOST[:PORT][/PATH], with no password")


class Endpoint:
    """A URL, or else the home whose Unix socket is used. An argument wins over a variable."""

    def __init__(
        self, url: str | None, api_key: str | None, home: str | os.PathLike[str] | None
    ) -> None:
        if url and home:
            raise InvalidRequestError("give either url or home")
        url = url or (None if home else _variable("UNCLONE_URL"))
        self.url = _checked_url(url) if url else None
        self.home = None if url else Path(home or _default_home()).absolute()
        self._key = ((_variable("UNCLONE_API_KEY") or "") if api_key is None else api_key).strip()
        # The HTTP library would quote such a header in its complaint.
        if not re.fullmatch("[!-~]*", self._key):
            raise InvalidRequestError("the API key holds a character that no key has")

    def __str__(self) -> str:
        return self.url or f"{self.home}/unclone.sock"

    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self._key}"} if self._key else {}

    def trust(self) -> ssl.SSLContext:
        if not self.url or not self.url.startswith("https:"):
            return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # Unused, and slow to fill.
        try:
            return ssl.create_default_context(cafile=_variable("UNCLONE_CA_CERT"))
        except OSError as cause:
            raise InvalidRequestError(f"cannot read UNCLONE_CA_CERT: {cause.strerror}") from None

    def socket_address(self) -> str:
        """An address is short, so a deep home is named by a descriptor."""
        if not self.home or len(os.fsencode(str(self))) <= LONGEST_SOCKET_ADDRESS:
            return str(self)
        try:
            self.home.mkdir(0o700, parents=True, exist_ok=True)
            folder = os.open(self.home, os.O_RDONLY | os.O_DIRECTORY)
        except OSError as cause:
            raise UnreachableError(f"cannot open {self.home}: {cause.strerror}") from None
        weakref.finalize(self, os.close, folder)
        return f"/proc/self/fd/{folder}/unclone.sock"

    def program_environment(self) -> dict[str, str]:
        if not self.home:
            return dict(os.environ)
        inherited = {k: v for k, v in os.environ.items() if k != "UNCLONE_URL"}
        return inherited | {"UNCLONE_HOME": str(self.home), "UNCLONE_API_KEY": ""}
