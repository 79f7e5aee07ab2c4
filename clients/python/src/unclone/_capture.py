"""Collecting a command's output, of which a hostile guest may make any amount."""

import codecs
import sys

from unclone.errors import ExitError
from unclone.options import OnText
from unclone.records import Exit, Output, Result

MAX_OUTPUT = 64 << 20


class _Stream:
    def __init__(self, on_text: OnText | None, most: int | None) -> None:
        self.kept = bytearray()
        self.end = 0
        self._on_text = on_text
        self._most = sys.maxsize if most is None else most
        # A character may be split between two pieces.
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def add(self, piece: Output) -> None:
        self.kept += piece.data[: self._most - len(self.kept)]
        self.end = piece.offset + len(piece.data)
        self.tell(piece.data)

    def tell(self, data: bytes, final: bool = False) -> None:
        if self._on_text and (text := self._decoder.decode(data, final)):
            self._on_text(text)


class Capture:
    def __init__(
        self, on_stdout: OnText | None, on_stderr: OnText | None, most: int | None
    ) -> None:
        self._out, self._err = _Stream(on_stdout, most), _Stream(on_stderr, most)

    def add(self, piece: Output) -> None:
        (self._out if piece.stream == "stdout" else self._err).add(piece)

    def finish(self, end: Exit, check: bool) -> Result:
        out, err = self._out, self._err
        out.tell(b"", final=True)
        err.tell(b"", final=True)
        truncated = len(out.kept) < out.end or len(err.kept) < err.end
        result = Result(
            **vars(end),
            truncated=truncated,
            stdout_bytes=bytes(out.kept),
            stderr_bytes=bytes(err.kept),
        )
        if check and end.status != 0:
            how = "timed out" if end.timed_out else f"ended with status {end.status}"
            if end.out_of_memory:
                how = "was killed, as the sandbox ran out of memory"
            error = ExitError(f"the command {how}")
            error.result = result
            raise error
        return result
