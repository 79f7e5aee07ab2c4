"""A daemon that listens on loopback, and the environment that points E2B's SDKs at it."""

import contextlib
import os
import subprocess

import back_end
import pytest
from harness import ROOT


def environment(unclone, tenant="default"):
    """The SDKs' variables, with a new key, for a daemon that listens already."""
    return unclone.json("env", "--tenant", tenant)


@contextlib.contextmanager
def serving(unclone, tenant="default", **settings):
    """Restarts the home's daemon with a listener. Inside, this process has the SDKs' variables."""
    unclone.api(listen="0", **settings)
    variables = environment(unclone, tenant) | {"NO_PROXY": "*", "no_proxy": "*"}
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("E2B_")]:
            patch.delenv(name)
        for name, value in variables.items():
            patch.setenv(name, value)
        yield variables


def node(program, *arguments, timeout=300):
    """Inside `serving`: runs a program that may `require("e2b")`, and returns its output."""
    assert "E2B_API_URL" in os.environ, "without it, the SDK would call E2B's hosted service"
    done = subprocess.run(
        ["node", program, *arguments],
        env=os.environ | {"NODE_PATH": str(ROOT / "build" / "tools" / "node_modules")},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=timeout * back_end.SLOWNESS,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
