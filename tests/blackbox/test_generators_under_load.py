"""Busy programs go on working through a chain of forks, and siblings share none of their draws.

Each program draws without rest, checks its own data, and ends if that has changed. It prints a line
of JSON when it is ready, and one for each line of input: lists of values, each the first draws that
one of its threads began after the latest restore. It can tell a restore by /run/unclone/generation,
which it maps, or by a page with MADV_WIPEONFORK.

UNCLONE_TEST_PROGRAMS=go,rust chooses among them.
"""

import os
from collections import Counter

import pytest
from compilers import c_program, go_program, rust_program
from harness import rounds, some
from npm import send, with_bson
from talking import PROGRAMS, ask, start

ROUNDS = rounds(3, in_a_soak=10)
UNSEEN = "it runs without Unclone's hooks, so its generators cannot be seen"


def script(name):
    return lambda _: (PROGRAMS / name).read_bytes()


def interpreter(name):
    return script("busy_interpreters.sh"), f"bash /srv/{name} {name}"


# What makes /srv/NAME, given an empty folder, and the command that runs it in `runtimes`.
BUSY = {
    "ruby": interpreter("ruby"),
    "c_libraries": (lambda folder: c_program(folder, "busy_libraries.c"), "/srv/c_libraries"),
    "go": (lambda folder: go_program(folder, "busy.go"), "/srv/go"),
    "python": (script("busy.py"), "python3 /srv/python"),
    "rust": (lambda _: rust_program("busy"), "/srv/rust"),
}
# These take long to build or to start, so only a long run has them.
IN_LONG_RUNS = {
    "node": (script("busy_node.js"), "node /srv/node"),
    **{name: interpreter(name) for name in ("perl", "php", "bash", "postgresql")},
    "rust_release": (lambda _: rust_program("busy", "release", static=True), "/srv/rust_release"),
    "torch": (script("busy_torch.py"), "python3 /srv/torch"),
}


def chosen_programs():
    if names := os.environ.get("UNCLONE_TEST_PROGRAMS"):
        return {name: (BUSY | IN_LONG_RUNS)[name] for name in names.split(",")}
    return BUSY | IN_LONG_RUNS if ROUNDS >= 100 else BUSY


def shared_draws(siblings, program):
    """How many values each thread has in common with any thread of the other sibling."""
    first, second = (ask(sibling, program) for sibling in siblings)
    others = {value for values in second.values() for value in some(values)}
    return Counter(name for name, values in first.items() for v in some(values) if v in others)


@pytest.mark.soak
@pytest.mark.timeout(600 + 120 * ROUNDS)
@pytest.mark.slow
def test_busy_programs_go_on_working_and_share_nothing_through_fork_after_fork(
    with_runtimes, tmp_path_factory
):
    api = with_runtimes.api()
    box = api.create(template="runtimes")
    programs = chosen_programs()
    if "node" in programs:
        send(box, with_bson(), "/srv", "node_modules")
    for name, (make, _) in programs.items():
        box.write(f"/srv/{name}", make(tmp_path_factory.mktemp(name)), mode="755")
    # Each waits for the others to start, which would take long beside it.
    for name, (_, command) in programs.items():
        start(box, name, f"nice -n 19 sh -c 'echo -$$ >>/run/groups; exec \"$@\"' - {command}")
        box.sh("kill -STOP -- $(</run/groups)")
    box.sh("kill -CONT -- $(</run/groups)")

    twins = box.fork(2, identity="identical")
    for name in programs:
        assert shared_draws(twins, name), f"{name} shows nothing, even without renewal"
    api.remove_all(but=box)

    # Only a fresh clone has every range written, so each capture is of the one before's child.
    for number in range(ROUNDS):
        siblings = box.fork(2)
        box.remove()
        # A static program that is not all Go is named, as only the hooks see who draws.
        reasons = {process["reason"] for process in siblings[0].record["uncovered"]}
        assert reasons <= {UNSEEN}, f"fork {number}"
        for name in programs:
            assert shared_draws(siblings, name) == {}, f"{name}, fork {number}"
        box, other = siblings
        other.remove()
