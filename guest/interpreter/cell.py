"""One run of some code, and its output in the form that the SDKs read: a JSON object a line."""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from typing import Any

Json = dict[str, Any]

# Jupyter has no way to slow a kernel down, so output waits here for a slow client.
MOST_UNSENT = 64 << 20

FORMATS = {
    "text/plain": "text",
    "text/html": "html",
    "text/markdown": "markdown",
    "text/latex": "latex",
    "image/svg+xml": "svg",
    "image/png": "png",
    "image/jpeg": "jpeg",
    "application/pdf": "pdf",
    "application/json": "json",
    "application/javascript": "javascript",
    "e2b/data": "data",
}


def to_result(bundle: Json, is_main: bool) -> Json:
    result = {FORMATS[kind]: value for kind, value in bundle.items() if kind in FORMATS}
    # Programs written for E2B expect the text of a string without its quotes.
    text = result.get("text")
    if isinstance(text, str) and len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        result["text"] = text[1:-1]
    extra = {kind: value for kind, value in bundle.items() if kind not in FORMATS}
    return result | {"type": "result", "is_main_result": is_main, "extra": extra}


class Cell:
    def __init__(self, code: str, variables: dict[str, str], *, silent: bool = False) -> None:
        self.code = code
        self.variables = variables
        # It leaves no trace in the kernel's history or its count.
        self.silent = silent
        # Nobody will read what follows, so the code is not to start, or to go on.
        self.abandoned = asyncio.Event()
        self.failed = False
        self._lines: asyncio.Queue[bytes | None] = asyncio.Queue()
        self._unsent = 0

    def add(self, kind: str, content: Json) -> None:
        """Takes a message of Jupyter's protocol."""
        if kind == "execute_input":
            count = content["execution_count"]
            self._put({"type": "number_of_executions", "execution_count": count})
        elif kind == "stream":
            name, text = content["name"], content["text"]
            self._put({"type": name, "text": text, "timestamp": time.time_ns()})
        elif kind in {"execute_result", "display_data", "update_display_data"}:
            self._put(to_result(content["data"], kind == "execute_result"))
        elif kind == "error" or (kind == "execute_reply" and content["status"] == "error"):
            self.fail(content["ename"], content["evalue"], "\n".join(content["traceback"]))

    def fail(self, name: str, value: str, traceback: str = "") -> None:
        """Only the first counts: a kernel tells of most errors twice."""
        if not self.failed:
            self._put({"type": "error", "name": name, "value": value, "traceback": traceback})
            self.failed = True

    def end(self) -> None:
        self._put({"type": "end_of_execution"})
        self._lines.put_nowait(None)

    async def lines(self) -> AsyncIterator[bytes]:
        while (line := await self._lines.get()) is not None:
            self._unsent -= len(line)
            yield line

    def _put(self, output: Json) -> None:
        if self.abandoned.is_set():
            return
        # In ASCII, as the JavaScript SDK decodes each piece that it receives by itself.
        line = json.dumps(output).encode() + b"\n"
        if self._unsent + len(line) > MOST_UNSENT:
            value = f"more than {MOST_UNSENT >> 20} MiB of output waited to be sent"
            error = {"type": "error", "name": "OutputTooLarge", "value": value, "traceback": ""}
            line = json.dumps(error).encode() + b"\n"
            self.abandoned.set()
        self._unsent += len(line)
        self._lines.put_nowait(line)
