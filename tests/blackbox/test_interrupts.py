"""A command that is stopped leaves no sandbox whose ID it has not printed."""

import os
import signal

import pytest
from harness import eventually

pytestmark = pytest.mark.single_host


@pytest.fixture(scope="module")
def slow(unclone):
    """A sandbox and its checkpoint, whose copies take a while to start."""
    box = unclone.api().create()
    box.write("/etc/unclone/after-restore.d/wait", b"#!/bin/sh\nsleep 1", mode="755")
    return box, box.checkpoint(max_live=9)


@pytest.fixture(scope="module")
def as_tenant(unclone):
    return {"UNCLONE_API_KEY": unclone("key", "create")}


def stop_during(unclone, command, stop, **options):
    before = set(unclone.vms())
    with unclone.start(*command, **options) as process:
        eventually(lambda: set(unclone.vms()) - before, "a VM starts")
        process.send_signal(stop)
        out, err = process.communicate(timeout=60)
    assert (process.returncode, out) == (128 + stop, b""), err


@pytest.mark.parametrize(
    ("verb", "stop", "remote"),
    [
        ("create", signal.SIGINT, False),
        ("create", signal.SIGTERM, True),
        ("fork", signal.SIGINT, False),
        ("run", signal.SIGHUP, True),
    ],
)
def test_the_sandboxes_that_were_starting_are_removed(unclone, slow, as_tenant, verb, stop, remote):  # noqa: PLR0913
    box, mark = slow
    rest = {"create": [mark], "fork": [box.id, "--count", 2], "run": [mark, "--", "sleep", 600]}
    before = set(unclone.vms())
    stop_during(unclone, [verb, *rest[verb]], stop, env=as_tenant if remote else {})
    assert set(unclone.vms()) == before


def test_children_whose_ids_cannot_be_printed_are_removed(unclone, slow):
    box, _ = slow
    before = box.api.ids()
    read_end, write_end = os.pipe()
    os.close(read_end)
    with open(write_end, "wb") as closed:
        unclone.fails(128 + signal.SIGPIPE, "fork", box.id, stdout=closed)
    assert box.api.ids() == before
    child = unclone("fork", box.id)
    assert set(box.api.ids()) == {*before, child}


def test_the_daemon_makes_a_first_bake_which_each_command_that_waits_shows(own_unclone):
    unclone, create = own_unclone, ["create", "base", "--memory", "256MiB"]
    api = unclone.api()
    bakes = []
    for _ in range(2):
        with unclone.start(*create) as process:
            assert b"baking base" in process.stderr.readline()
            eventually(unclone.vms, "the bake's VM runs")
            process.send_signal(signal.SIGINT)
            assert process.wait(timeout=10) == 128 + signal.SIGINT
        bakes.append(unclone.vms())
    assert bakes[0] == bakes[1] != [], "the one bake goes on"
    assert not api.ids()
    unclone("shutdown")
    eventually(lambda: not unclone.vms(), "the bake has ended with the daemon")


@pytest.mark.slow
def test_a_create_that_is_stopped_during_the_daemons_bake_makes_no_sandbox(unclone, as_tenant):
    api, create = unclone.api(), ["create", "base", "--memory", "256MiB"]
    before = api.ids()
    stop_during(unclone, create, signal.SIGINT, env=as_tenant)
    assert not api.events(type="capture", detail="template"), "it did not wait for the bake"
    later = unclone(*create, env=as_tenant)
    assert len(api.events(type="capture", detail="template")) == 1
    assert {*api.ids(state="starting"), *api.ids()} == {*before, later}
