"""What the blocking client cannot do by leaving out `await`."""

import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextlib import nullcontext as shielded
from operator import call as in_thread
from time import sleep

from anyio import move_on_after, run_process
from anyio import sleep as async_sleep
from anyio.to_thread import run_sync as async_in_thread

from unclone.errors import ConnectionLostError

__all__ = [
    "async_in_thread",
    "async_run",
    "async_shielded",
    "async_sleep",
    "in_thread",
    "run",
    "shielded",
    "sleep",
]

LONGEST_CLEAN_UP = 60

Finished = subprocess.CompletedProcess[bytes]


def run(command: Sequence[str], env: Mapping[str, str]) -> Finished:
    return subprocess.run(
        command, env=env, stdin=subprocess.DEVNULL, capture_output=True, check=False
    )


async def async_run(command: Sequence[str], env: Mapping[str, str]) -> Finished:
    return await run_process(command, env=env, check=False)


@contextmanager
def async_shielded() -> Iterator[None]:
    """For a clean-up: in a scope of anyio or Trio that is cancelled, every other `await` fails."""
    with move_on_after(LONGEST_CLEAN_UP, shield=True) as scope:
        yield
    if scope.cancelled_caught:
        raise ConnectionLostError(f"the daemon did not confirm a removal in {LONGEST_CLEAN_UP} s")
