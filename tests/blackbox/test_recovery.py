"""Sandboxes outlive the daemon."""

import contextlib
import os
import signal
import sqlite3
import subprocess
import tempfile
import threading

import httpx
import pytest
from harness import eventually, small_disk
from model import Model, remove_everything

from api import output_of


@pytest.mark.parametrize("how", ["kill -9", "shutdown"])
def test_the_next_daemon_adopts_the_living_and_buries_the_dead(own_unclone, how):
    api = own_unclone.api()
    dead = api.create()
    [doomed] = own_unclone.vms()
    living, parked = api.create(env={"KEPT": "yes"}), api.create()
    parked.do("park")
    process = living.start("echo before; cat", stdin=True)
    api("PUT", "/templates/base/pool", {"size": 1})
    eventually(lambda: api.metric("unclone_pool_ready") == 1, "the pool is full")
    before = set(own_unclone.vms())
    own_unclone.kill_daemon() if how == "kill -9" else own_unclone("shutdown")
    os.kill(doomed, signal.SIGKILL)
    # A stranger's process in a VM's folder is neither adopted nor killed.
    with subprocess.Popen(["sleep", "600"], cwd=own_unclone.vm_folders()[0]) as stranger:
        own_unclone("template", "pool", "base", 0)
        assert stranger.poll() is None
        stranger.kill()

    assert [box.inspect()["state"] for box in (dead, living, parked)] == [
        "lost",
        "running",
        "parked",
    ]
    assert len(before & set(own_unclone.vms())) == 1
    living.send(process, b"after\n", close=True)
    with living.attach(process) as lines:
        assert output_of(lines)[0] == b"before\nafter\n"
    [child] = living.fork()
    child.do("park")
    child.do("resume")
    assert child.sh("echo $KEPT") == "yes"


def test_parked_sandboxes_need_neither_a_process_nor_the_cache(own_unclone, tmp_path):
    box = own_unclone.api().create()
    box.write("/run/a", b"kept")
    own_unclone("shutdown", "--park")
    assert own_unclone.leftovers() == []
    own_unclone("resume", box.id, env={"UNCLONE_CACHE": str(tmp_path / "empty")})
    assert box.read("/run/a") == b"kept"


def test_a_sandbox_that_resists_its_park_does_not_hold_up_the_others(own_unclone):
    api = own_unclone.api(freeze_timeout="200ms")
    first, stuck, last = (api.create() for _ in range(3))
    stuck.make_unfreezable()
    assert stuck.id in own_unclone.fails(125, "shutdown", "--park")
    assert sorted(api.ids(state="parked")) == sorted([first.id, last.id])


def test_a_resume_that_was_never_acknowledged_leaves_the_park(own_unclone):
    box = own_unclone.api().create()
    box.write("/run/a", b"kept")
    box.do("park")
    own_unclone("shutdown")
    # As the catalog stands between a resume's commit and its thaw; the VM has died since.
    with contextlib.closing(sqlite3.connect(own_unclone.home / "catalog.db")) as catalog, catalog:
        catalog.execute("UPDATE sandboxes SET state = 'running'")
        catalog.execute("UPDATE snapshots SET restores = 1 WHERE occasion = 'park'")
    own_unclone("resume", box.id)
    assert box.read("/run/a") == b"kept"


def test_a_full_disk_fails_a_park_and_the_sandbox_runs_on(own_unclone):
    box = own_unclone.api().create()
    work = own_unclone.home / "store" / "work"
    with small_disk(work, "64k"), tempfile.TemporaryFile(dir=work, buffering=0) as ballast:
        ballast.write(bytes(64 << 10))
        box.refuses("507 no_space", "park")
        box.refuses("507 no_space", "checkpoint")
    assert box.sh("echo on") == "on"
    box.do("park")


def test_killing_the_daemon_at_random_loses_and_leaks_nothing(own_unclone):
    rounds = int(os.environ.get("UNCLONE_TEST_KILLS", "40"))
    model = Model(own_unclone.api(), int(os.environ.get("UNCLONE_TEST_SEED", "1")))
    baked = own_unclone.stored()
    cut_short = 0
    for turn in range(rounds):
        # On a slow host few operations beat the timer, so some have none.
        if turn % 10 == 0:
            model.plan()()
        # Evenly over the orders of magnitude, as operations take from milliseconds to a second.
        killer = threading.Timer(10 ** model.random.uniform(-2.3, 0.2), own_unclone.kill_daemon)
        operation = model.plan()
        killer.start()
        cut_short += 1
        with contextlib.suppress(httpx.TransportError):
            operation()
            cut_short -= 1
        killer.join()
        own_unclone("ls")
        model.check()
        assert len(own_unclone.vms()) == len(own_unclone.vm_folders()) == model.running()
    assert cut_short > 0

    model.check_the_parked()
    assert not model.losses
    own_unclone("snapshot", "verify")
    remove_everything(own_unclone)
    assert (own_unclone.leftovers(), own_unclone.stored()) == ([], baked)
