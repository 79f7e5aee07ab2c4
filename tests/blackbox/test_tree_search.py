"""The example of a tree search runs on a real PostgreSQL, and prints what its guide shows."""

import re

import pytest
from harness import ROOT
from manual import Shell, blocks, example


def without_numbers_of_files(lines):
    return [re.sub(r"/base/\d+/\d+", "/base/FILE", line) for line in lines]


@pytest.mark.slow
def test_the_search_finds_both_indexes_and_leaves_nothing(with_runtimes, tmp_path):
    program = ROOT / "examples/tree_search.py"
    output = Shell(with_runtimes, tmp_path)(f"python3 {program}")
    [shown] = blocks("tree-search", "text")
    assert without_numbers_of_files(output) == without_numbers_of_files(shown.splitlines())
    assert with_runtimes.json("ls") == []
    assert {snapshot["kind"] for snapshot in with_runtimes.json("snapshot", "ls")} == {"template"}


@pytest.mark.slow
def test_the_guides_commands_list_the_step_and_start_a_branch(with_runtimes, tmp_path):
    output = Shell(with_runtimes, tmp_path)(example("tree-search", "unclone diff"))
    assert output[0] == "added   /srv/step"
    assert with_runtimes("exec", output[1], "--", "ls", "/srv") == "step"
    with_runtimes.api().remove_all()


def test_the_guide_quotes_the_example():
    lines = {line.strip() for line in (ROOT / "examples/tree_search.py").read_text().splitlines()}
    quoted = {line.strip() for line in "".join(blocks("tree-search", "python")).splitlines()}
    assert quoted <= lines
