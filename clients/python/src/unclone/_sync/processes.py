# Made by clients/generate.py from _async/processes.py. Do not edit.
"""Commands and their output."""

import base64
from collections.abc import Generator
from contextlib import closing

from unclone._call import Call, backoff
from unclone._capture import MAX_OUTPUT, Capture
from unclone._sync.connection import Connection
from unclone._waiting import sleep
from unclone.errors import ConnectionLostError, NotFoundError, UnreachableError
from unclone.options import OnText
from unclone.records import Exit, Output, ProcessInfo, Result, decode

Outputs = Generator[Output | Exit]


def follow(connection: Connection, sandbox: str, call: Call) -> Outputs:
    """If the stream breaks, this attaches to the same process again. It never starts another."""
    process = None
    offsets = dict(call.query)
    breaks = 0
    while True:
        lost = ConnectionLostError("the stream ended before the command did")
        try:
            with closing(connection.lines(call)) as lines:
                for line in lines:
                    if line["type"] == "start":
                        # After a rollback, another command may have the same ID.
                        if process and process["pid"] != line["process"]["pid"]:
                            raise NotFoundError(f"process {process['id']} is gone")
                        process = line["process"]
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
            if not process:
                raise
            # That class would say that nothing has happened.
            raise ConnectionLostError(f"the command was started, but {error}") from None
        if not process or breaks >= connection.retries:
            raise lost
        sleep(backoff(breaks))
        breaks += 1
        call = Call("GET", f"{sandbox}/processes/{process['id']}/output", query=dict(offsets))


def collect(outputs: Outputs, capture: Capture, check: bool) -> Result:
    with closing(outputs):
        while isinstance(piece := next(outputs), Output):
            capture.add(piece)
    return capture.finish(piece, check)


class Process:
    """A command in the background. Its `id` holds after a resume, and in forks."""

    def __init__(self, connection: Connection, sandbox: str, info: ProcessInfo) -> None:
        self.id = info.id
        self.info = info
        self._connection = connection
        self._sandbox = sandbox
        self._path = f"{sandbox}/processes/{info.id}"

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id}>"

    def output(self, *, stdout_offset: int = 0, stderr_offset: int = 0) -> Outputs:
        """Its output from the oldest that is kept, and last its `Exit`."""
        query = {"stdout_offset": stdout_offset, "stderr_offset": stderr_offset}
        call = Call("GET", f"{self._path}/output", query=query)
        return follow(self._connection, self._sandbox, call)

    def wait(
        self,
        *,
        check: bool = False,
        on_stdout: OnText | None = None,
        on_stderr: OnText | None = None,
        max_output: int = MAX_OUTPUT,
    ) -> Result:
        return collect(self.output(), Capture(on_stdout, on_stderr, max_output), check)

    def write(self, data: str | bytes = b"", *, close: bool = False) -> None:
        """Writes to its input, which needs `stdin=True` or a terminal."""
        content = data.encode() if isinstance(data, str) else data
        path = f"{self._path}/stdin"
        call = Call("POST", path, query={"close": close}, content=content, piecemeal=True)
        self._connection.read(call)

    def signal(self, signal: str | int = "TERM") -> None:
        self._connection.read(Call("POST", f"{self._path}/signal", {"signal": signal}))

    def resize(self, rows: int, columns: int) -> None:
        size = {"rows": rows, "columns": columns}
        self._connection.read(Call("POST", f"{self._path}/resize", size, repeatable=True))
