"""Replays, and forks that go wrong. What a fork needs of the VMM is in the conformance suite."""

import contextlib
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import is_vmm

from api import output_of


def test_replay_keeps_a_programs_generator_and_renews_the_kernels(box):
    program = """
import os, random
print('ready', flush=True)
input()
print(random.random(), os.urandom(8).hex())"""
    process = box.start(["python3", "-c", program], stdin=True)
    with box.attach(process) as lines:
        assert [next(lines)["type"], next(lines)["type"]] == ["start", "stdout"]
    draws = []
    for sandbox in [*box.fork(2, identity="replay"), box]:
        sandbox.send(process, b"\n")
        with sandbox.attach(process) as lines:
            draws.append(output_of(lines)[0].split()[1:])
    assert [len(set(values)) for values in zip(*draws, strict=True)] == [1, 3]


def test_a_child_that_cannot_be_renewed_is_not_handed_out_and_the_parent_runs_on(unclone, box):
    box.sh("rm /etc/machine-id; mkdir /etc/machine-id")
    assert "renewal failed: machine_id" in box.refuses("502 guest_failed", "fork", count=1)
    assert box.sh("echo on") == "on"
    assert (box.api.ids(), len(unclone.vms())) == ([box.id], 1)
    assert len(box.api.events(type="renewal", ok=False)) == 2


def test_the_operator_may_let_it_run_as_degraded(own_unclone):
    api = own_unclone.api(on_renewal_failure="warn")
    box = api.create()
    box.sh("rm /etc/machine-id; mkdir /etc/machine-id")
    [child] = box.fork()
    assert child.record["degraded"]
    assert child.sh("hostname") == box.sh("hostname")
    assert api.metric("unclone_sandboxes_degraded") == 1
    assert any(
        line["level"] == "warning" and "machine_id" in line["detail"] for line in own_unclone.log()
    )


def test_warn_hands_out_only_after_a_second_failed_renewal(own_unclone):
    api = own_unclone.api(on_renewal_failure="warn", standby_vmms=0)
    box = api.create()
    box.sh("rm /etc/machine-id; mkdir /etc/machine-id")
    mark, [parent] = box.checkpoint(max_live=9), own_unclone.vms()
    tasks = Path(f"/proc/{own_unclone.daemon()}/task")

    def kill_the_next_vmm():
        while not creating.done():
            with contextlib.suppress(OSError):
                for children in tasks.glob("*/children"):
                    for pid in set(map(int, children.read_text().split())) - {parent}:
                        if is_vmm(Path(f"/proc/{pid}")):
                            return os.kill(pid, signal.SIGKILL)
        return None

    # The kill may come too late, when the first try has reached its renewal.
    for _ in range(5):
        before = len(api.events(type="renewal", ok=False))
        with ThreadPoolExecutor() as pool:
            creating = pool.submit(api.attempt, "POST", "/sandboxes", {"snapshot": mark})
            kill_the_next_vmm()
        if len(api.events(type="renewal", ok=False)) == before + 1:
            assert creating.result().status_code == 502
            return
        api.remove_all(but=box)
    pytest.fail("no first try failed before its renewal")


def test_a_snapshot_whose_workload_ran_is_not_tried_again(box):
    """The clone's first instruction ends its VM, before the agent can confirm the thaw."""
    watcher = """
import ctypes, os, socket, time
ctypes.CDLL(None).mlockall(1)  # A read from the disk would give the agent its turn.
name, trigger = socket.gethostname(), os.open("/proc/sysrq-trigger", os.O_WRONLY)
os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(50))
open("/run/watching", "w")
while socket.gethostname() == name:
    time.sleep(0.005)
os.write(trigger, b"b")
"""
    # Not earlier, as the agent takes its priority back when it prepares for a capture.
    box.write("/etc/unclone/before-capture.d/yield", b"#!/bin/sh\nchrt -f -p 1 1\n", mode="755")
    box.start(["python3", "-c", watcher])
    box.sh("until [ -e /run/watching ]; do sleep 0.1; done")
    body = {"snapshot": box.checkpoint(max_live=9, max_restores=1)}
    assert "cannot thaw" in box.api.refused("502 guest_failed", "POST", "/sandboxes", body)
    renewals = box.api.events(type="renewal", snapshot=body["snapshot"])
    assert len([event for event in renewals if event["sandbox"] != box.id]) == 1
    assert "max_restores" in box.api.refused("409 policy_refused", "POST", "/sandboxes", body)


def test_a_refused_fork_leaves_the_parents_new_generation_on_record(api):
    box = api.create(secrets={"token": {"generate": 16}})
    box.sh("cp /run/secrets/token /srv/copy")
    box.refuses("409 policy_refused", "fork")
    counter = int(box.sh("cat /run/unclone/generation").split()[-1])
    assert box.inspect()["renewal"]["generation"] == counter > box.record["renewal"]["generation"]


def test_a_freeze_that_does_not_complete_fails_and_thaws(own_unclone):
    box = own_unclone.api(freeze_timeout="1s").create()
    box.make_unfreezable()
    assert "cannot freeze the workload" in box.refuses("502 guest_failed", "fork")
    assert box.sh("fsfreeze -u /mnt; echo thawed") == "thawed"
    assert box.fork()


def test_a_helper_that_the_kernel_started_is_frozen_too(box):
    box.write("/srv/handler", b"#!/bin/sh\nexec sleep 600", mode="755")
    box.sh("echo '|/srv/handler' > /proc/sys/kernel/core_pattern")
    box.start("kill -SEGV $$")
    where = "until pgrep -x sleep >/dev/null; do :; done; cat /proc/$(pgrep -x sleep)/cgroup"
    assert box.sh(where) == "0::/.."
    box.sh("pkill -9 -f 'kill -[S]EGV'")
    box.fork()
    assert box.sh(where) == "0::/commands"
