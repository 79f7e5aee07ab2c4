"""Commands and their output."""

import base64
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing

from unclone._async.connection import AsyncConnection
from unclone._call import Call, backoff, to_bytes
from unclone._capture import MAX_OUTPUT, Capture
from unclone._history import History, Sighting
from unclone._waiting import async_sleep
from unclone.errors import ConnectionLostError, UnreachableError
from unclone.options import OnText
from unclone.records import Exit, Output, ProcessInfo, Result, decode

AsyncOutputs = AsyncGenerator[Output | Exit]

# Seconds. A stream that lasted so long did work, even if a gateway then ended it for its silence.
STEADY = 1


async def follow(
    connection: AsyncConnection,
    sandbox: str,
    history: History,
    call: Call,
    known: Sighting | None = None,
) -> AsyncOutputs:
    """If the stream breaks, this attaches to the same process again. It never starts another."""
    offsets = dict(call.query)
    breaks = 0
    attached_at = None
    while True:
        lost = ConnectionLostError("the stream ended before the command did")
        began = time.monotonic()
        try:
            async with aclosing(connection.lines(call)) as lines:
                async for line in lines:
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
        await async_sleep(backoff(breaks))
        breaks += 1
        call = Call("GET", f"{sandbox}/processes/{known.info.id}/output", query=dict(offsets))


async def list_processes(connection: AsyncConnection, sandbox: str) -> list[ProcessInfo]:
    return decode(list[ProcessInfo], await connection.items(Call("GET", f"{sandbox}/processes")))


async def collect(outputs: AsyncOutputs, capture: Capture, check: bool) -> Result:
    async with aclosing(outputs):
        while isinstance(piece := await anext(outputs), Output):
            capture.add(piece)
    return capture.finish(piece, check)


class AsyncProcess:
    """A command in the background. Its `id` holds after a resume, and in forks.

    Once a rollback has taken the command back, every method raises `NotFoundError`.
    """

    def __init__(
        self, connection: AsyncConnection, sandbox: str, history: History, known: Sighting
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

    def output(self, *, stdout_offset: int = 0, stderr_offset: int = 0) -> AsyncOutputs:
        """Its output from the oldest that is kept, and last its `Exit`."""
        query = {"stdout_offset": stdout_offset, "stderr_offset": stderr_offset}
        call = Call("GET", f"{self._path}/output", query=query)
        return follow(self._connection, self._sandbox, self._history, call, self._known)

    async def wait(
        self,
        *,
        check: bool = False,
        on_stdout: OnText | None = None,
        on_stderr: OnText | None = None,
        max_output: int | None = MAX_OUTPUT,
    ) -> Result:
        return await collect(self.output(), Capture(on_stdout, on_stderr, max_output), check)

    async def write(self, data: str | bytes = b"", *, close: bool = False) -> None:
        """Writes to its input, which needs `stdin=True` or a terminal."""
        content, path = to_bytes(data), f"{self._path}/stdin"
        await self._act(Call("POST", path, query={"close": close}, content=content, piecemeal=True))

    async def signal(self, signal: str | int = "TERM") -> None:
        await self._act(Call("POST", f"{self._path}/signal", {"signal": signal}))

    async def resize(self, rows: int, columns: int) -> None:
        size = {"rows": rows, "columns": columns}
        await self._act(Call("POST", f"{self._path}/resize", size, repeatable=True))

    async def _act(self, call: Call) -> None:
        """The daemon goes by the ID alone, which may be another command's by now."""
        listed = {info.id: info for info in await list_processes(self._connection, self._sandbox)}
        self._history.check(self._known, listed.get(self.id))
        await self._connection.read(call)
