#!/usr/bin/env python3
"""Writes the clients' generated files; with --check, fails if one is stale.

They are the blocking Python client, from the async one, and TypeScript's types, from openapi.json.
The tools are those that scripts/test installs.
"""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TOOLS = ROOT / "build/tools"
PACKAGE = ROOT / "clients/python/src/unclone"

BLOCKING_FORMS = {
    r"\b(async|await) ": "",
    r"\bAwaitable\[(\w+)\]": r"\1",
    r"\bAwaitable, ": "",
    r"\bAsync(?=[A-Z])|\basync_?(?=[a-z])": "",
    r"\b_async\b": "_sync",
    r"\b(__)?a(close|closing|read|next|iter_bytes|enter__|exit__)\b": r"\1\2",
}


def output_of(*command: str | Path, given: str = "") -> str:
    return subprocess.check_output(command, input=given, text=True, cwd=ROOT)


def blocking(source: Path, target: Path) -> str:
    text = "" if source.name == "__init__.py" else source.read_text()
    for pattern, replacement in BLOCKING_FORMS.items():
        text = re.sub(pattern, replacement, text)
    text = f"# Made by clients/generate.py from _async/{source.name}. Do not edit.\n{text}"
    options = ("--quiet", "--no-cache", f"--stdin-filename={target}")
    ruff = TOOLS / "python/bin/ruff"
    text = output_of(
        ruff, "check", "--select=I,UP028", "--fix-only", "--unsafe-fixes", *options, given=text
    )
    return output_of(ruff, "format", *options, given=text)


def generated() -> Iterator[tuple[Path, str]]:
    for source in sorted(PACKAGE.glob("_async/*.py")):
        target = PACKAGE / "_sync" / source.name
        yield target, blocking(source, target)
    program = TOOLS / "node_modules/.bin/openapi-typescript"
    types = output_of(program, "docs/openapi.json", "--default-non-nullable=false")
    yield ROOT / "clients/typescript/src/schema.ts", types


def main() -> int:
    if sys.argv[1:] not in ([], ["--check"]):
        print("usage: clients/generate.py [--check]", file=sys.stderr)
        return 2
    stale = {p: text for p, text in generated() if not p.exists() or p.read_text() != text}
    for path, text in stale.items():
        if sys.argv[1:]:
            print(f"{path.relative_to(ROOT)} is stale; run clients/generate.py", file=sys.stderr)
        else:
            path.write_text(text)
    return 1 if stale and sys.argv[1:] else 0


if __name__ == "__main__":
    sys.exit(main())
