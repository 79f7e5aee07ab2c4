"""Runs each package of holders.txt in a process of its own, and prints their PIDs by heading."""

import importlib
import json
import os
import random
import signal
import sys
import textwrap
import types
from pathlib import Path

MODULES = """asyncio collections contextlib dataclasses functools gc hashlib io itertools
    multiprocessing os pathlib random secrets signal ssl string sys tempfile threading uuid
    weakref"""

# Each runs its body once.
BLOCKS = [
    "if a:\n{}",
    "if not a:\n pass\nelse:\n{}",
    "for _ in [1]:\n{}",
    "while a:\n{}\n break",
    "try:\n{}\nexcept OSError as error:\n b = error",
    "try:\n raise OSError\nexcept OSError:\n{}",
    "try:\n{}\nfinally:\n b = 1",
    "with contextlib.nullcontext() as b:\n{}",
    "match [a]:\n case [b]:\n  if a:\n{}",
]
STATEMENTS = [
    "b = [c for c in range(2) if c]",
    "b = dict(c=a, **{'d': f'{a!r:>{a}}'})",
    "b, *c = a, a and 2, 0 < a < 3",
    "b = lambda c=a: a",
    "b = max(*[a, 2], key=abs) if a else 'abc'[a:]",
    "b = [" + "a, " * 150 + "]",
]


def buried(statement, choices, depth=3):
    """The statement, in and among others that have nothing to do with it."""
    if depth == 0:
        return statement
    parts = [buried(choices.choice(STATEMENTS), choices, choices.randrange(depth)) for _ in "ab"]
    block = choices.choice(BLOCKS)
    body = textwrap.indent(buried(statement, choices, depth - 1), "   " if "case" in block else " ")
    return "\n".join([parts[0], block.format(body), parts[1]])


def generated_sections(count):
    """Wherever a draw stands, it is named if it is stored, and not otherwise."""
    choices = random.Random(18)

    def function(*statements):
        body = "\n".join(buried(statement, choices) for statement in statements)
        return f"def run(a):\n global kept\n{textwrap.indent(body, ' ')}\nrun(1)\n"

    for number in range(count):
        yield f"held buried{number} kept\n" + function("x = os.urandom(200)", "kept = x[a:]")
    yield "quiet buried\n" + "".join(
        function("x = os.urandom(200)", "kept = a") for _ in range(count)
    )


def run(name, source):
    package = sys.modules[name] = types.ModuleType(name)
    vars(package).update(modules)
    exec(compile(source, f"/srv/{name}/code.py", "exec"), vars(package))
    for _ in range(2):
        if use := getattr(package, "use", None):
            use()


importlib.import_module("multiprocessing.connection")
modules = {name: importlib.import_module(name) for name in MODULES.split()}
processes = {}
written = Path(__file__).with_suffix(".txt").read_text().split("\n## ")[1:]
for section in [*written, *generated_sections(int(os.environ.get("UNCLONE_TEST_ROUNDS", "8")))]:
    heading, _, source = section.partition("\n")
    heard, ready = os.pipe()
    if (pid := os.fork()) == 0:
        run(heading.split()[1], source)
        os.write(ready, b".")
        signal.pause()
    os.close(ready)
    processes[heading] = pid if os.read(heard, 1) else None
print(json.dumps(processes), flush=True)
sys.stdin.read()
