"""Starts the default context, warms it, and only then listens.

If it follows a server that has ended, a client may be waiting, so it listens at once.
"""

import argparse
import asyncio
import pwd
from pathlib import Path

from .contexts import Contexts
from .kernel import Launcher
from .routes import listen


async def serve(arguments: argparse.Namespace) -> None:
    # The template's `ready` copies its own environment to here, in the bake and in every clone.
    # That fails until the folder is there, and tells a warm server its sandbox's variables.
    ready = arguments.state / "ready"
    launcher = Launcher(pwd.getpwnam(arguments.user), arguments.state, ready / "environment")
    contexts = Contexts(launcher)
    default = contexts.default()
    if ready.exists():
        launcher.remove_old_folders()
    else:
        await default.warm_up()
    listen(contexts, arguments.port)
    ready.mkdir(mode=0o700, exist_ok=True)
    await asyncio.Event().wait()


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--port", type=int, default=49999)
parser.add_argument("--user", default="user", help="whose the kernels are")
parser.add_argument("--state", type=Path, default=Path("/run/interpreter"))
asyncio.run(serve(parser.parse_args()))
