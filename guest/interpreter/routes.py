"""The HTTP API. It asks for no credential: it listens on loopback, behind the daemon's proxy."""

import json
import logging
import re
from http import HTTPStatus
from typing import Any

from tornado.iostream import StreamClosedError
from tornado.web import Application, HTTPError, RequestHandler, stream_request_body

from .cell import Cell, Json
from .contexts import Context, Contexts, RefusalError

LARGEST_BODY = 16 << 20
# Up to this, one that is too large is read to its end, or its sender would not hear the refusal.
LARGEST_DISCARDED = 1 << 30
LONGEST_PATH = 4096


def invalid(message: str) -> RefusalError:
    return RefusalError(HTTPStatus.BAD_REQUEST, message)


def text_in(body: Json, name: str) -> str | None:
    value = body.get(name)
    if value is None or isinstance(value, str):
        return value
    raise invalid(f"{name} must be a string")


def suits_the_system(text: object) -> bool:
    """As a path, or in an environment."""
    return isinstance(text, str) and not re.search(r"[\0\ud800-\udfff]", text)


def variables_in(body: Json) -> dict[str, str]:
    variables = body.get("env_vars")
    if variables is None:
        return {}
    if not isinstance(variables, dict):
        raise invalid("env_vars must be an object")
    for name, value in variables.items():
        if not name or "=" in name or not suits_the_system(name):
            raise invalid(f"env_vars: {name[:80]!r} cannot be a variable's name")
        if not suits_the_system(value):
            raise invalid(f"env_vars: the value of {name[:80]!r} must be text without a NUL")
    return variables


def check_language(body: Json) -> None:
    language = text_in(body, "language")
    if language and language.strip().lower() != "python":
        raise invalid(
            f"the language {language[:40]!r} is not supported, only 'python'; "
            "a cell that begins with %%bash or %%script node runs those"
        )


def describe(context: Context) -> Json:
    return {"id": context.id, "language": "python", "cwd": context.cwd}


@stream_request_body
class Route(RequestHandler):
    def initialize(self, contexts: Contexts) -> None:
        self.contexts = contexts
        self._received = bytearray()

    def data_received(self, chunk: bytes) -> None:
        if len(self._received) <= LARGEST_BODY:
            self._received += chunk

    def body(self, *known: str) -> Json:
        if len(self._received) > LARGEST_BODY:
            message = f"a request may have {LARGEST_BODY >> 20} MiB at most"
            raise RefusalError(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, message)
        # A web page can send the other types to any address, with no leave from the server.
        if not self.request.headers.get("Content-Type", "").startswith("application/json"):
            raise RefusalError(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "send application/json")
        try:
            body = json.loads(self._received)
        except (ValueError, RecursionError) as error:
            raise invalid("the body is not JSON") from error
        if not isinstance(body, dict):
            raise invalid("the body must be an object")
        for name, value in body.items():
            if name not in known and value is not None:
                raise invalid(f"the option {name[:80]!r} is not supported")
        return body

    def answer(self, value: object) -> None:
        self.set_header("Content-Type", "application/json")
        self.finish(json.dumps(value))

    def write_error(self, status_code: int, **details: Any) -> None:  # noqa: ANN401
        error = details.get("exc_info", (None, None))[1]
        message = HTTPStatus(status_code).phrase
        if isinstance(error, RefusalError):
            message = str(error)
            # Some versions of the JavaScript SDK show the status line, and not the body.
            self.set_status(error.status.value, message.encode("ascii", "replace").decode())
        self.set_header("Content-Type", "text/plain; charset=utf-8")
        self.finish(message)

    def log_exception(self, kind: object, error: BaseException | None, trace: object) -> None:
        if not isinstance(error, RefusalError | HTTPError):
            logging.error("a request failed", exc_info=error)


class Unknown(Route):
    def prepare(self) -> None:
        raise RefusalError(HTTPStatus.NOT_FOUND, "the code interpreter has no such route")


class Health(Route):
    def get(self) -> None:
        self.answer("OK")


class Execute(Route):
    cell: Cell | None = None

    async def post(self) -> None:
        body = self.body("code", "context_id", "language", "env_vars")
        code, name = text_in(body, "code"), text_in(body, "context_id")
        if code is None:
            raise invalid("code is missing")
        if name and body.get("language"):
            raise invalid("give context_id or language, not both")
        check_language(body)
        self.cell = Cell(code, variables_in(body))
        (self.contexts.find(name) if name else self.contexts.default()).submit(self.cell)
        self.set_header("Content-Type", "application/x-ndjson")
        try:
            await self.flush()  # The SDKs' timeout for the cell starts with the head.
            async for line in self.cell.lines():
                self.write(line)
                await self.flush()
        except StreamClosedError:
            self.cell.abandoned.set()

    def on_connection_close(self) -> None:
        super().on_connection_close()
        if self.cell:
            self.cell.abandoned.set()


class AllContexts(Route):
    def get(self) -> None:
        self.answer([describe(context) for context in self.contexts.all()])

    async def post(self) -> None:
        body = self.body("language", "cwd")
        check_language(body)
        cwd = text_in(body, "cwd")
        if cwd and (len(cwd) > LONGEST_PATH or not suits_the_system(cwd)):
            raise invalid("cwd cannot be a path")
        self.answer(describe(await self.contexts.create(cwd)))


class OneContext(Route):
    async def delete(self, name: str) -> None:
        await self.contexts.remove(name)
        self.answer(None)


class Restart(Route):
    async def post(self, name: str) -> None:
        await self.contexts.find(name).restart()
        self.answer(None)


def listen(contexts: Contexts, port: int) -> None:
    routes = {
        "/health": Health,
        "/execute": Execute,
        "/contexts": AllContexts,
        "/contexts/([^/]+)": OneContext,
        "/contexts/([^/]+)/restart": Restart,
        ".*": Unknown,
    }
    application = Application(
        [(path, route, {"contexts": contexts}) for path, route in routes.items()],
        log_function=lambda _: None,
    )
    application.listen(port, "127.0.0.1", max_body_size=LARGEST_DISCARDED)
