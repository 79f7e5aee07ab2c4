#!/usr/bin/env python3
"""Updates the manual's generated pages; with --check, fails if one is stale.

Commands and settings come from the program's help, and limits from openapi.json.
"""

import argparse
import json
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
# In the help, a description starts in this column, or on the next line after a longer name.
DESCRIPTION_COLUMN = 30
NOT_SETTINGS = {"--config", "--detached"}
BOUNDS = {
    "maximum": "{:,}",
    "maxItems": "{:,} entries",
    "maxProperties": "{:,} entries",
    "maxLength": "{:,} characters",
}


@dataclass(frozen=True)
class Option:
    names: list[str]
    # What the help says of its value, such as "UINT in [1 - 256]=1". A flag has nothing.
    value: str
    description: str

    @classmethod
    def parse(cls, entry: str) -> "Option":
        head, _, description = entry.partition("\n")
        if not description:
            head, description = entry[:DESCRIPTION_COLUMN], entry[DESCRIPTION_COLUMN:]
        names, _, value = head.strip().partition(" ")
        return cls(names.split(","), value, " ".join(description.split()))

    def row(self) -> list[str]:
        is_positional = not self.names[0].startswith("-")
        label = ", ".join(self.names) + (" VALUE" if self.value and not is_positional else "")
        notes = [escaped(self.description)]
        if bounds := re.search(r"\[(\d+) - (\d+)\]", self.value):
            notes.append(f"From {bounds[1]} to {bounds[2]}")
        if default := self.value.partition("=")[2]:
            notes.append(f"By default `{default}`")
        return [f"`{label.upper() if is_positional else label}`", ". ".join(notes)]


class Help:
    def __init__(self, program: Path, *words: str) -> None:
        self.program, self.words = program, words
        self.text = subprocess.check_output([program, *words, "--help"], text=True)

    def entries(self, heading: str) -> list[str]:
        section = re.search(rf"^{heading}:\n((?:  .*\n)+)", self.text, re.MULTILINE)
        return re.split(r"\n(?=  \S)", section[1].rstrip()) if section else []

    def options(self) -> list[Option]:
        options = map(Option.parse, self.entries("Positionals") + self.entries("Options"))
        return [option for option in options if "--help" not in option.names]

    def commands(self) -> Iterator["Help"]:
        """Those at or below this one that can be run."""
        below = self.entries("Subcommands")
        if not below:
            yield self
        for entry in below:
            yield from Help(self.program, *self.words, entry.split()[0]).commands()


def escaped(text: str) -> str:
    return re.sub(r"([*|<])", r"\\\1", text)


def line_of(cells: Iterable[str]) -> str:
    return "".join(f"| {cell} " if cell else "| " for cell in cells) + "|"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(map(line_of, [header, ["---"] * len(header), *rows]))


def below_its_comment(page: str, parts: Iterable[str]) -> str:
    return "\n\n".join([page[: page.index("-->") + len("-->")], *parts]) + "\n"


def describe_command(command: Help) -> Iterator[str]:
    options = command.options()
    yield f"## {' '.join(command.words)}"
    yield escaped(command.text.splitlines()[0]) + "."
    yield "\n".join(["```sh", *map(str.strip, command.entries("Examples?")), "```"])
    if command.words == ("serve",):
        options = [option for option in options if option.names[0] in NOT_SETTINGS]
        yield "Each [setting](settings.md) is an option too."
    if options:
        yield table(["argument", "meaning"], [option.row() for option in options])


def commands_page(page: str, program: Path) -> str:
    commands = list(Help(program).commands())
    names = [" ".join(command.words) for command in commands]
    index = ",\n".join(f"[{name}](#{name.replace(' ', '-')})" for name in sorted(names))
    parts = [part for command in commands for part in describe_command(command)]
    return below_its_comment(page, [index, *parts])


def settings_page(page: str, program: Path) -> str:
    """The help has no defaults or groups, so only the column of meanings is replaced."""
    meanings = {
        option.names[0].removeprefix("--").replace("-", "_"): escaped(option.description)
        for option in Help(program, "serve").options()
        if option.names[0] not in NOT_SETTINGS
    }
    row = re.compile(r"^\| `(\w+)` \|.*?(?<!\\)\|", re.MULTILINE)
    if differing := set(row.findall(page)) ^ set(meanings):
        sys.exit(f"add or remove the rows of these settings in settings.md: {sorted(differing)}")
    return row.sub(lambda found: line_of([f"`{found[1]}`", meanings[found[1]]]), page)


def bounds_in(schema: dict[str, Any], name: str, spec: dict[str, Any]) -> Iterator[tuple[str, str]]:
    if "$ref" in schema:
        schema = spec["components"]["schemas"][schema["$ref"].split("/")[-1]]
    for key, form in BOUNDS.items():
        if key in schema:
            yield name, form.format(schema[key])
    for field, inner in schema.get("properties", {}).items():
        yield from bounds_in(inner, f"{name}.{field}".lstrip("."), spec)
    for inner in schema.get("allOf", []):
        yield from bounds_in(inner, name, spec)


def limits_page(page: str, spec: dict[str, Any]) -> str:
    routes: dict[tuple[str, str], list[str]] = {}
    for path, methods in spec["paths"].items():
        for method, operation in methods.items():
            content = operation.get("requestBody", {}).get("content", {})
            schemas = {"": content.get("application/json", {}).get("schema", {})}
            for parameter in operation.get("parameters", []):
                if parameter.get("in") in {"query", "header"}:
                    schemas[parameter["name"]] = parameter["schema"]
            for name, schema in schemas.items():
                for bound in bounds_in(schema, name, spec):
                    routes.setdefault(bound, []).append(f"`{method.upper()} {path}`")
    rows = [[f"`{name}`", most, ", ".join(where)] for (name, most), where in sorted(routes.items())]
    return below_its_comment(page, [table(["field", "at most", "in"], rows)])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    parser.add_argument("--program", type=Path, default=ROOT / "build/unclone")
    parser.add_argument("--pages", type=Path, default=ROOT / "docs/reference")
    arguments = parser.parse_args()
    spec = json.loads((ROOT / "docs/openapi.json").read_text())
    old = {name: arguments.pages / f"{name}.md" for name in ("commands", "settings", "limits")}
    new = {
        "commands": commands_page(old["commands"].read_text(), arguments.program),
        "settings": settings_page(old["settings"].read_text(), arguments.program),
        "limits": limits_page(old["limits"].read_text(), spec),
    }
    stale = {old[name]: text for name, text in new.items() if old[name].read_text() != text}
    for page, text in stale.items():
        if arguments.check:
            print(f"{page.name} is stale; run scripts/lib/reference.py", file=sys.stderr)
        else:
            page.write_text(text)
    return 1 if stale and arguments.check else 0


if __name__ == "__main__":
    sys.exit(main())
