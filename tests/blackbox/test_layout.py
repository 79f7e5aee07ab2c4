"""The rules of src/ that the build cannot enforce. See docs/internals/architecture.md."""

import collections
import graphlib
import re
from pathlib import Path

SRC = Path(__file__).parents[2] / "src"
SOURCES = [
    path
    for path in sorted(SRC.rglob("*"))
    if path.suffix in (".h", ".cpp") and not path.stem.endswith(("_test", "_fuzz"))
]


def unit_of(path):
    return str(path.relative_to(SRC).with_suffix(""))


def test_units_form_no_cycle():
    uses = collections.defaultdict(set)
    for path in SOURCES:
        included = re.findall(r'#include "(.*)\.h"', path.read_text())
        uses[unit_of(path)] |= set(included) - {unit_of(path)}
    assert len(list(graphlib.TopologicalSorter(uses).static_order())) > 200


def test_no_folder_has_many_more_than_a_dozen_units():
    units = {(path.parent, path.stem) for path in SOURCES}
    sizes = collections.Counter(folder for folder, _ in units)
    assert {folder: size for folder, size in sizes.items() if size > 17} == {}


def test_the_api_leaves_the_catalog_to_the_operations():
    def calls_catalog(path):
        return re.search(r"catalog::[a-z_]+\(|[.>](database|repository)\b", path.read_text())

    assert calls_catalog(SRC / "service/operations/fork.cpp")
    assert [path for path in SOURCES if SRC / "api" in path.parents and calls_catalog(path)] == []
