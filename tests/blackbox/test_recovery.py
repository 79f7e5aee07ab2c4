"""Sandboxes outlive the daemon."""

import contextlib
import os
import random
import signal
import sqlite3
import subprocess
import threading

import httpx
import pytest
from harness import eventually, small_disk

from api import Sandbox, output_of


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
    with subprocess.Popen(["sleep", "600"], cwd=next(own_unclone.home.glob("vms/*"))) as stranger:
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
    with small_disk(own_unclone.home / "store" / "work", "64k"):
        box.refuses("507 no_space", "park")
        box.refuses("507 no_space", "checkpoint")
    assert box.sh("echo on") == "on"
    box.do("park")


class Model:
    """What the daemon has acknowledged: for each sandbox, the states and contents it may be in."""

    def __init__(self, api, seed):
        self.api = api
        self.random = random.Random(seed)
        self.possible = {}
        self.checkpoints = {}

    def plan(self):
        """Chooses an operation, and allows for both of its outcomes until it is acknowledged."""
        if not self.possible:
            return self.create
        name = self.random.choice(list(self.possible))
        box = Sandbox(self.api, {"id": name})
        [(state, content)] = self.possible[name]
        marks = [mark for mark, (source, _) in self.checkpoints.items() if source == name]
        choices = (
            ["park", "write", "fork", "checkpoint", "upload"]
            if state == "running"
            else ["resume"] * 3
        )
        choices += ["rollback"] * 2 * bool(marks) + [
            "remove" if len(self.possible) > 2 else "create"
        ]
        action = self.random.choice(choices)
        mark = self.random.choice(marks or [None])
        new = self.random.randbytes(4) * (400_000 if action == "upload" else 1)
        outcomes = {
            "park": (("parked", content), lambda: box.do("park")),
            "resume": (("running", content), lambda: box.do("resume")),
            "write": (("running", new), lambda: box.write("/srv/a", new)),
            "upload": (("running", new), lambda: box.write("/srv/a", new)),
            "remove": (None, box.remove),
            "create": ((state, content), self.create),
            "fork": (
                (state, content),
                lambda: self.possible.update({c.id: {("running", content)} for c in box.fork(2)}),
            ),
            "checkpoint": (
                (state, content),
                lambda: self.checkpoints.update({box.checkpoint(): (name, content)}),
            ),
            "rollback": (
                ("running", self.checkpoints.get(mark, (0, 0))[1]),
                lambda: box.do("rollback", snapshot=mark),
            ),
        }
        outcome, perform = outcomes[action]
        self.possible[name] |= {outcome, ("lost", None)} if action == "remove" else {outcome}

        def run():
            perform()
            self.possible[name] = {outcome}

        return run

    def create(self):
        self.possible[self.api.create().id] = {("running", b"")}

    def observe(self, box, state):
        if state != "running":
            return {
                (s, content) for s, content in filter(None, self.possible[box.id]) if s == state
            }
        box.sh("touch /srv/a")
        return {(state, box.read("/srv/a"))}

    def check(self):
        states = {item["id"]: item["state"] for item in self.api("GET", "/sandboxes")["items"]}
        for name, possible in list(self.possible.items()):
            seen = (
                self.observe(Sandbox(self.api, {"id": name}), states[name])
                if name in states
                else {None}
            )
            assert seen & possible, f"{name} is {states.get(name)}"
            self.possible[name] = seen
            if states.get(name, "lost") == "lost":
                del self.possible[name]
        # What was made but never acknowledged is whole, and is ours to remove.
        for name in states.keys() - self.possible.keys():
            self.api("DELETE", f"/sandboxes/{name}")
        stored = {s["id"] for s in self.api("GET", "/snapshots")["items"] if s["stored"]}
        assert self.checkpoints.keys() <= stored

    def running(self):
        return sum(state == "running" for [(state, _)] in self.possible.values())


def test_killing_the_daemon_at_random_loses_and_leaks_nothing(own_unclone):
    rounds = int(os.environ.get("UNCLONE_TEST_KILLS", "40"))
    model = Model(own_unclone.api(), int(os.environ.get("UNCLONE_TEST_SEED", "1")))
    baked = own_unclone.stored()
    cut_short = 0
    for _ in range(rounds):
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
        assert (
            len(own_unclone.vms()) == len(list(own_unclone.home.glob("vms/*"))) == model.running()
        )
    assert 0 < cut_short < rounds

    for name, [(state, content)] in model.possible.items():
        box = Sandbox(model.api, {"id": name})
        if state == "parked":
            box.do("resume")
        assert model.observe(box, "running") == {("running", content)}
    own_unclone("snapshot", "verify")
    model.api.remove_all()
    for snapshot in own_unclone.json("snapshot", "ls"):
        if snapshot["kind"] == "checkpoint":
            own_unclone("snapshot", "rm", snapshot["id"])
    own_unclone("snapshot", "gc")
    assert (own_unclone.leftovers(), own_unclone.stored()) == ([], baked)
