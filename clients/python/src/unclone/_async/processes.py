"""Commands and their output."""

import base64
from collections.abc import AsyncGenerator
from contextlib import aclosing

from unclone._async.connection import AsyncConnection
from unclone._call import Call, backoff
from unclone._capture import MAX_OUTPUT, Capture
from unclone._waiting import async_sleep
from unclone.errors import ConnectionLostError, NotFoundError, UnreachableError
from unclone.options import OnText
from unclone.records import Exit, Output, ProcessInfo, Result, decode

AsyncOutputs = AsyncGenerator[Output | Exit]


async def follow(connection: AsyncConnection, sandbox: str, call: Call) -> AsyncOutputs:
    """If the stream breaks, this attaches to the same process again. It never starts another."""
    process = None
    offsets = dict(call.query)
    breaks = 0
    while True:
        lost = ConnectionLostError("the stream ended before the command did")
        try:
            async with aclosing(connection.lines(call)) as lines:
                async for line in lines:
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
        await async_sleep(backoff(breaks))
        breaks += 1
        call = Call("GET", f"{sandbox}/processes/{process['id']}/output", query=dict(offsets))


async def collect(outputs: AsyncOutputs, capture: Capture, check: bool) -> Result:
    async with aclosing(outputs):
        while isinstance(piece := await anext(outputs), Output):
            capture.add(piece)
    return capture.finish(piece, check)


class AsyncProcess:
    """A command in the background. Its `id` holds after a resume, and in forks."""

    def __init__(self, connection: AsyncConnection, sandbox: str, info: ProcessInfo) -> None:
        self.id = info.id
        self.info = info
        self._connection = connection
        self._sandbox = sandbox
        self._path = f"{sandbox}/processes/{info.id}"

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id}>"

    def output(self, *, stdout_offset: int = 0, stderr_offset: int = 0) -> AsyncOutputs:
        """Its output from the oldest that is kept, and last its `Exit`."""
        query = {"stdout_offset": stdout_offset, "stderr_offset": stderr_offset}
        call = Call("GET", f"{self._path}/output", query=query)
        return follow(self._connection, self._sandbox, call)

    async def wait(
        self,
        *,
        check: bool = False,
        on_stdout: OnText | None = None,
        on_stderr: OnText | None = None,
        max_output: int = MAX_OUTPUT,
    ) -> Result:
        return await collect(self.output(), Capture(on_stdout, on_stderr, max_output), check)

    async def write(self, data: str | bytes = b"", *, close: bool = False) -> None:
        """Writes to its input, which needs `stdin=True` or a terminal."""
        content = data.encode() if isinstance(data, str) else data
        path = f"{self._path}/stdin"
        call = Call("POST", path, query={"close": close}, content=content, piecemeal=True)
        await self._connection.read(call)

    async def signal(self, signal: str | int = "TERM") -> None:
        await self._connection.read(Call("POST", f"{self._path}/signal", {"signal": signal}))

    async def resize(self, rows: int, columns: int) -> None:
        size = {"rows": rows, "columns": columns}
        await self._connection.read(Call("POST", f"{self._path}/resize", size, repeatable=True))
