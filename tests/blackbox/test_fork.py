"""Replays, and forks that go wrong. What a fork needs of the VMM is in the conformance suite."""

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
    assert box.sh(where) == "0::/"
