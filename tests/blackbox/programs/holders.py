"""Runs each package of holders.txt in a process of its own, and prints their PIDs by heading."""

import importlib
import json
import os
import signal
import sys
import types
from pathlib import Path

MODULES = """asyncio dataclasses functools gc hashlib io itertools multiprocessing os pathlib random
    secrets ssl tempfile threading uuid"""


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
for section in Path(__file__).with_suffix(".txt").read_text().split("\n## ")[1:]:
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
