# Made by clients/generate.py from _async/connection.py. Do not edit.
"""Making calls: to the daemon over HTTP, and to the program `unclone`."""

import socket
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from typing import Any, TypeVar

import httpx

from unclone._call import Call, Json, encoding, error_of_response, error_of_transport, parse_object
from unclone._endpoint import Endpoint
from unclone._waiting import Finished, run, sleep
from unclone._warnings import warn
from unclone.errors import (
    ConnectionLostError,
    InvalidRequestError,
    ProgramError,
    TooLargeError,
    UncloneError,
    UnreachableError,
)
from unclone.records import decode

Answer = TypeVar("Answer")
LARGEST_ANSWER = 1 << 30
# A socket counts its timeout in 31 bits of milliseconds. A longer one stands for none.
LONGEST_TIMEOUT = (1 << 31) // 1000
# macOS has another name for the first.
KEEPALIVE = {"TCP_KEEPIDLE": 30, "TCP_KEEPALIVE": 30, "TCP_KEEPINTVL": 3, "TCP_KEEPCNT": 10}


def keep_alive(event: str, details: dict[str, Any]) -> None:
    """A hook of httpx. A transport with these options would no longer follow HTTPS_PROXY."""
    if event.endswith(".connect_tcp.complete"):
        connection = details["return_value"].get_extra_info("socket")
        with suppress(OSError):
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            for name in KEEPALIVE.keys() & vars(socket):
                connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), KEEPALIVE[name])


class Connection:
    def __init__(self, endpoint: Endpoint, retries: int, timeout: float | None) -> None:
        if timeout is not None and not timeout > 0:
            raise InvalidRequestError("timeout must be above 0, or None")
        self.endpoint = endpoint
        self.retries = retries
        self._timeout = timeout if timeout and timeout <= LONGEST_TIMEOUT else None
        # A stream holds its connection, so a limit would make calls wait for each other.
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=20)
        trust = endpoint.trust()
        local = None
        if endpoint.home:
            local = httpx.HTTPTransport(trust, uds=endpoint.socket_address(), limits=limits)
        try:
            self._http = httpx.Client(
                base_url=endpoint.url or "http://localhost",
                headers=endpoint.headers(),
                transport=local,
                verify=trust,
                limits=limits,
            )
        except (httpx.InvalidURL, ImportError, ValueError):
            # The cause may quote the proxy's password.
            raise InvalidRequestError("httpx cannot use HTTPS_PROXY, or one like it") from None

    def close(self) -> None:
        self._http.close()

    def read(self, call: Call, most: int | None = LARGEST_ANSWER) -> bytes:
        def attempt() -> bytes:
            body = bytearray()
            with self._reading(self._send(call, self._timeout)) as pieces:
                for piece in pieces:
                    body += piece
                    if most is not None and len(body) > most:
                        raise TooLargeError(f"the answer is larger than {most} bytes")
            return bytes(body)

        return self._persist(call, attempt)

    def json(self, call: Call) -> Json:
        answer = parse_object(self.read(call))
        for text in decode(list[str], answer.get("warnings", [])):
            warn(text)
        return answer

    def items(self, call: Call) -> list[Json]:
        """All pages of a list."""
        found: list[Json] = []
        while True:
            page = self.json(call)
            found += decode(list[Any], page.get("items"))
            if not page.get("next"):
                return found
            call = replace(call, query={**call.query, "after": page["next"]})

    def pieces(self, call: Call) -> Generator[bytes]:
        """A stream may be silent for ever. Only TCP's keepalive finds that the host is gone."""
        response = self._persist(call, lambda: self._send(call, None))
        with self._reading(response) as pieces:
            yield from pieces

    def lines(self, call: Call) -> Generator[Json]:
        # Not httpx's own lines, which also end at characters that a JSON string may hold.
        rest = b""
        with closing(self.pieces(call)) as pieces:
            for piece in pieces:
                *lines, rest = (rest + piece).split(b"\n")
                for line in lines:
                    yield parse_object(line)

    def upgrade(self, call: Call) -> httpx.Response:
        """For a call that leaves HTTP. The caller is to close the response."""
        response = self._persist(call, lambda: self._send(call, self._timeout))
        if response.status_code != httpx.codes.SWITCHING_PROTOCOLS:
            response.close()
            raise UncloneError("the server did not switch protocols")
        return response

    def program(self, *arguments: str, anywhere: bool = False) -> Finished:
        """Runs `unclone` on the daemon's home. Status 1 is a finding, and no failure."""
        if not self.endpoint.home and not anywhere:
            raise ProgramError(f"'unclone {arguments[0]}' works only on the daemon's own host")
        try:
            with encoding():
                done = run(["unclone", *arguments], self.endpoint.program_environment())
        except OSError as cause:
            raise ProgramError(f"cannot run 'unclone' from PATH: {cause.strerror}") from None
        if done.returncode not in {0, 1}:
            said = done.stderr.decode(errors="replace").strip()[-2000:]
            raise ProgramError(f"'unclone {arguments[0]}' failed: {said}")
        return done

    def _persist(self, call: Call, attempt: Callable[[], Answer]) -> Answer:
        count, lost = 0, False
        while True:
            try:
                return attempt()
            except UncloneError as error:
                pause = call.pause_after(error, count)
                if pause is None or count >= self.retries:
                    raise (call.after_a_loss(error) if lost else error) from None
                lost |= isinstance(error, ConnectionLostError)
            sleep(pause)
            count += 1

    def _send(self, call: Call, wait: float | None) -> httpx.Response:
        try:
            return self._send_once(call, wait)
        except UnreachableError:
            if not self.endpoint.home:
                raise
        try:
            self.program("ls")  # Any command starts the daemon, and waits until it listens.
        except ProgramError as cause:
            raise UnreachableError(
                f"no daemon listens at {self.endpoint}; run 'unclone serve', or set UNCLONE_URL "
                f"({cause})"
            ) from None
        return self._send_once(call, wait)

    def _send_once(self, call: Call, wait: float | None) -> httpx.Response:
        if self._http.is_closed:
            raise InvalidRequestError("the client is closed")
        request = call.request(self._http, wait)
        request.extensions["trace"] = keep_alive
        try:
            response = self._http.send(request, stream=True)
            if response.is_success or response.is_informational:
                return response
            with closing(response):
                response.read()
        except httpx.RequestError as cause:
            raise error_of_transport(cause, self.endpoint) from None
        except UnreachableError as cause:
            # From the content, which may be a download. A retry would send its rest as the whole.
            raise ConnectionLostError(f"the upload's source failed: {cause}") from None
        raise error_of_response(response)

    @contextmanager
    def _reading(self, response: httpx.Response) -> Iterator[Iterator[bytes]]:
        try:
            yield response.iter_bytes()
        except httpx.RequestError as cause:
            raise error_of_transport(cause, self.endpoint) from None
        finally:
            response.close()
