"""This host's side of a folder's download. Nothing that the guest says of its files is trusted.

Paths are bytes, as a name may be any.
"""

import base64
import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from unclone.errors import GuestFailedError
from unclone.records import File

DEEPEST = 256
# No set-user-ID or set-group-ID bit comes out of a sandbox.
KEPT_BITS = 0o1777


def exact(text: str | None, in_base64: str | None) -> bytes:
    return base64.b64decode(in_base64) if in_base64 else (text or "").encode(errors="replace")


def checked_name(entry: File) -> bytes:
    name = exact(entry.name, entry.name_base64)
    if name in {b"", b".", b".."} or b"\0" in name or os.path.basename(name) != name:
        raise GuestFailedError("the sandbox lists a name that no file can have")
    return name


def stays_inside(target: bytes, depth: int) -> bool:
    """Of a link that many folders below the top. After another link, `..` could lead anywhere."""
    steps = [step for step in target.split(b"/") if step not in {b"", b"."}]
    ups = steps.count(b"..")
    is_plain = all(os.path.basename(step) == step for step in steps)
    return is_plain and not target.startswith(b"/") and ups <= depth and b".." not in steps[ups:]


def _set_mode(path: bytes, entry: File) -> None:
    with suppress(PermissionError):  # A file system may have no modes.
        os.chmod(path, int(entry.mode, 8) & KEPT_BITS)


@contextmanager
def _replacing(path: bytes) -> Iterator[bytes]:
    """Gives a new name beside it. So a failure leaves the old file, and no link is followed."""
    partial = os.path.join(
        os.path.dirname(path), f".unclone-download-{secrets.token_hex(8)}".encode()
    )
    try:
        yield partial
        os.replace(partial, path)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(partial)


@contextmanager
def new_file(path: bytes, entry: File) -> Iterator[BinaryIO]:
    with _replacing(path) as partial:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            yield file
        _set_mode(partial, entry)


def new_link(path: bytes, target: bytes) -> None:
    with _replacing(path) as partial:
        os.symlink(target, partial)


@contextmanager
def folder(path: bytes, entry: File, depth: int) -> Iterator[None]:
    """One that is there already keeps its mode. A link in its place is an error."""
    if depth == DEEPEST:
        raise GuestFailedError(f"the folder is nested more than {DEEPEST} deep")
    is_new = not (os.path.lexists(path) and stat.S_ISDIR(os.lstat(path).st_mode))
    if is_new:
        os.mkdir(path, stat.S_IRWXU)
    yield
    if is_new:
        _set_mode(path, entry)
