"""The manual's pages, and a shell in which to run their examples."""

import contextlib
import os
import re
import shlex
import subprocess
import sys

from back_end import SLOWNESS
from harness import ROOT, some

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*/*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
# Without these variables, E2B's SDK would call its hosted service.
ONLY_A_LOCAL_E2B = """
[[ $E2B_API_URL =~ ^http://(127.0.0.1|localhost):[0-9]+$ ]] || exit 1
[ "$E2B_VOLUME_API_URL" = "$E2B_API_URL" ] || exit 1
[ "$E2B_SANDBOX_URL" = "$E2B_API_URL" ]
"""


def text_of(name):
    [page] = [page for page in PAGES if page.stem == name]
    return page.read_text()


def section(name, heading):
    return text_of(name).split(f"\n## {heading}\n")[1].split("\n## ")[0]


def blocks(name, language):
    return some(block for its, block in FENCED.findall(text_of(name)) if its == language)


def example(name, mark):
    """The page's one block that holds `mark`."""
    [block] = [block for _, block in FENCED.findall(text_of(name)) if mark in block]
    return block


def changed(text, old, new):
    assert old in text
    return text.replace(old, new)


class Shell:
    """A reader's: with `unclone` on PATH, the Python packages, and a folder to work in."""

    def __init__(self, unclone, folder):
        self.folder = folder
        (folder / "bin").mkdir()
        self.add_program("unclone", f'exec {shlex.join(map(str, unclone.command))} "$@"')
        self.add_program("python3", f'exec {shlex.quote(sys.executable)} "$@"')
        self.env = {k: v for k, v in unclone.env.items() if not k.startswith("E2B_")}
        self.env["PATH"] = f"{folder / 'bin'}:{os.environ['PATH']}"
        self.env |= {"NO_PROXY": "*", "no_proxy": "*"}
        self.env["PYTHONPATH"] = str(ROOT / "clients/python/src")

    def add_program(self, name, script):
        self.write(f"bin/{name}", f"#!/bin/sh\n{script}\n").chmod(0o755)

    def write(self, name, text):
        file = self.folder / name
        file.parent.mkdir(exist_ok=True)
        file.write_text(text)
        return file

    @contextlib.contextmanager
    def start(self, script, **variables):
        command = ["bash", "-euo", "pipefail", "-c", script]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
        env = self.env | variables
        with subprocess.Popen(command, cwd=self.folder, env=env, text=True, **pipes) as process:
            try:
                yield process
            finally:
                process.kill()

    def __call__(self, script, **variables):
        """Requires every command to succeed, and returns the lines of their output."""
        with self.start(script, **variables) as process:
            output, _ = process.communicate(timeout=300 * SLOWNESS)
        assert process.returncode == 0, output
        return output.splitlines()
