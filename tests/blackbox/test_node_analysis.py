"""How Node's hook judges code, run on the host. test_node_generators.py has it in real guests."""

import json
import subprocess

import pytest
from harness import some
from talking import PROGRAMS


def node(program, *arguments):
    command = ["node", PROGRAMS / "node" / program, *map(str, arguments)]
    return json.loads(subprocess.check_output(command, timeout=60))


@pytest.mark.parametrize(("form", "calls"), [("cjs", 1), ("mjs", 100)])
def test_every_shape_of_pool_is_named_and_none_is_refilled(tmp_path, form, calls):
    for shape, notes in some(node("shapes.cjs", tmp_path, form, calls, "keeps").items()):
        assert [note.startswith(str(tmp_path)) for note in notes] == [True], shape


@pytest.mark.parametrize("form", ["cjs", "mjs"])
def test_one_draw_that_is_not_kept_gets_no_warning(tmp_path, form):
    for shape, notes in some(node("shapes.cjs", tmp_path, form, 1, "quiet").items()):
        assert notes == [], shape


def test_the_reader_of_javascript_takes_damaged_code_and_ignores_comments():
    rounds = 1000
    assert node("read_noise.cjs", 18, rounds) > rounds / 2
