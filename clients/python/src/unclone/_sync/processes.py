# Made by clients/generate.py from _async/processes.py. Do not edit.
"""Commands and their output."""

import base64
import time
from collections.abc import Generator
from contextlib import closing

from unclone._call import Call, backoff, to_bytes
from unclone._capture import MAX_OUTPUT, Capture
from unclone._history import History, Sighting
from unclone._sync.connection import Connection
from unclone._waiting import sleep
from unclone.errors import ConnectionLostError, UnreachableError
from unclone.options import OnText
from unclone.records import Exit, Output, ProcessInfo, Result, decode

Outputs = Generator[Output | Exit]

# Seconds. A stream that lasted so long did work, even if a gateway then ended it for its silence.
STEADY = 1


def follow(
    connection: Connection,
    sandbox: str,
    history: History,
    call: Call,
    known: Sighting | None = None,
) -> Outputs:
    """If the stream breaks, this attaches to the same process again. It never starts another."""
    offsets = dict(call.query)
    breaks = 0
    attached_at = None
    while True:
        lost = ConnectionLostError("the stream ended before the command did")
        began = time.monotonic()
        try:
            with closing(connection.lines(call)) as lines:
                for line in lines:
                    if line["type"] == "start":
                        info = decode(ProcessInfo, line["process"])
                        known = known or history.started(info)
                        history.check(known, info)
                        attached_at = time.monotonic()
                    elif line["type"] == "exit":
                        yield decode(Exit, line["exit"])
                        return
                    elif line["type"] in {"stdout", "stderr"}:
                        piece = Output(line["type"], line["offset"], base64.b64decode(line["data"]))
                        offsets[f"{piece.stream}_offset"] = piece.offset + len(piece.data)
                        breaks = 0
                        yield piece
        except ConnectionLostError as error:
            lost = error
        except UnreachableError as error:
            if attached_at is None:
                raise
            # That class would say that nothing has happened.
            raise ConnectionLostError(f"the command was started, but {error}") from None
        if not known or attached_at is None:
            raise lost
        if began <= attached_at <= time.monotonic() - STEADY:
            breaks = 0
        if breaks >= connection.retries:
            raise lost
        sleep(backoff(breaks))
        breaks += 1
        call = Call("GET", f"{sandbox}/processes/{known.info.id}/output", query=dict(offsets))


def list_processes(connection: Connection, sandbox: str) -> list[ProcessInfo]:
    return decode(list[ProcessInfo], connection.items(Call("GET", f"{sandbox}/processes")))


def collect(outputs: Outputs, capture: Capture, check: bool) -> Result:
    with closing(outputs):
        while isinstance(piece := next(outputs), Output):
            capture.add(piece)
    return capture.finish(piece, check)


class Process:
    """A command in the background. Its `id` holds after a resume, and in forks.

    Once a rollback has taken the command back, every method raises `NotFoundError`.
    """

    def __init__(
        self, connection: Connection, sandbox: str, history: History, known: Sighting
    ) -> None:
        self.id = known.info.id
        self.info = known.info
        self._connection = connection
        self._sandbox = sandbox
        self._history = history
        self._known = known
        self._path = f"{sandbox}/processes/{self.id}"

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id}>"

    def output(self, *, stdout_offset: int = 0, stderr_offset: int = 0) -> Outputs:
        """Its output from the oldest that is kept, and last its `Exit`."""
        query = {"stdout_offset": stdout_offset, "stderr_offset": stderr_offset}
        call = Call("GET", f"{self._path}/output", query=query)
        return follow(self._connection, self._sandbox, self._history, call, self._known)

    def wait(
        self,
        *,
        check: bool = False,
        on_stdout: OnText | None = None,
        on_stderr: OnText | None = None,
        max_output: int | None = MAX_OUTPUT,
    ) -> Result:
        return collect(self.output(), Capture(on_stdout, on_stderr, max_output), check)

    def write(self, data: str | bytes = b"", *, close: bool = False) -> None:
        """Writes to its input, which needs `stdin=True` or a terminal."""
        content, path = to_bytes(data), f"{self._path}/stdin"
        self._act(Call("POST", path, query={"close": close}, content=content, piecemeal=True))

    def signal(self, signal: str | int = "TERM") -> None:
        self._act(Call("POST", f"{self._path}/signal", {"signal": signal}))

    def resize(self, rows: int, columns: int) -> None:
        size = {"rows": rows, "columns": columns}
        self._act(Call("POST", f"{self._path}/resize", size, repeatable=True))

    def _act(self, call: Call) -> None:
        """The daemon goes by the ID alone, which may be another command's by now."""
        listed = {info.id: info for info in list_processes(self._connection, self._sandbox)}
        self._history.check(self._known, listed.get(self.id))
        self._connection.read(call)
