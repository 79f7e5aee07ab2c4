"""The two things that the blocking client cannot do by leaving out `await`."""

import subprocess
from collections.abc import Mapping, Sequence
from time import sleep

from anyio import run_process
from anyio import sleep as async_sleep

__all__ = ["async_run", "async_sleep", "run", "sleep"]

Finished = subprocess.CompletedProcess[bytes]


def run(command: Sequence[str], env: Mapping[str, str]) -> Finished:
    return subprocess.run(
        command, env=env, stdin=subprocess.DEVNULL, capture_output=True, check=False
    )


async def async_run(command: Sequence[str], env: Mapping[str, str]) -> Finished:
    return await run_process(command, env=env, check=False)
