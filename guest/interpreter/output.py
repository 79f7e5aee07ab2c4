"""Gets a kernel's output through when it is not UTF-8. Jupyter would drop it, and all after it."""

import asyncio
import codecs
import importlib
import json
import os
import re
import types
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

# Jupyter's objects, whose types are not at hand where this is checked.
Jupyters = Any

LONGEST_LINE = 16 << 20


def relay_descriptor(stream: Jupyters) -> None:
    """For what child processes write. A read may end within a character."""
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    while (piece := os.read(stream._fid, 1 << 16)) and stream._should_watch:
        stream.write(decoder.decode(piece))


def open_stream(*arguments: object, **options: object) -> Jupyters:
    """The kernel calls this for its stdout and stderr."""
    stream_type = importlib.import_module("ipykernel.iostream").OutStream
    stream_type._watch_pipe_fd = relay_descriptor
    return stream_type(*arguments, **options)


def pack(as_jupyter_does: Callable[[object], bytes], message: object) -> bytes:
    try:
        return as_jupyter_does(message)
    except UnicodeEncodeError:
        text = json.dumps(message, default=str, ensure_ascii=False)
        return re.sub(r"[\ud800-\udfff]", "\ufffd", text).encode()


async def valid_line(read_line: Callable[[], Awaitable[bytes]]) -> bytes:
    return (await read_line()).decode(errors="replace").encode()


async def start_script(*command: str, **options: Jupyters) -> Jupyters:
    process: Jupyters = await asyncio.create_subprocess_exec(
        *command, limit=LONGEST_LINE, **options
    )
    for stream in (process.stdout, process.stderr):
        stream.readline = partial(valid_line, stream.readline)
    return process


def load_ipython_extension(shell: Jupyters) -> None:
    session = shell.kernel.session
    session.pack = partial(pack, session.pack)
    # For %%bash and its like. A cell's own use of asyncio stays as it is.
    script: Jupyters = importlib.import_module("IPython.core.magics.script")
    script.asyncio = types.SimpleNamespace(
        **vars(asyncio) | {"create_subprocess_exec": start_script}
    )
