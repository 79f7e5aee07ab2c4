"""Forks, and the identity modes."""

import base64
import time

import pytest

from api import output_of

MACHINE = """
    hostname; cat /etc/machine-id /proc/sys/kernel/random/boot_id /etc/ssh/ssh_host_ed25519_key.pub
    cat /proc/sys/net/ipv4/tcp_fastopen_key /run/unclone/generation"""


def test_memory_processes_and_disk_are_from_one_instant(box):
    # The counter is always on the disk before it is in memory, and never more than one ahead.
    program = """
import os, select, sys
n, fd = 0, os.open('/srv/count', os.O_WRONLY | os.O_CREAT | os.O_APPEND | os.O_DSYNC)
print('ready', flush=True)
while not select.select([0], [], [], 0)[0]:
    os.write(fd, b'x'); n += 1
os.system('echo 3 > /proc/sys/vm/drop_caches')
print(n > 0, open('/srv/count').read() == 'x' * n)"""
    process = box.start(["python3", "-c", program], stdin=True)
    box.sh("until [ -s /srv/count ]; do sleep 0.1; done")
    for sandbox in [*box.fork(2), box]:
        sandbox.send(process, b"\n")
        with sandbox.attach(process) as lines:
            assert output_of(lines)[0] == b"ready\nTrue True\n"


def test_children_are_machines_of_their_own_and_the_parent_keeps_its_identity(box):
    before = box.sh(MACHINE).splitlines()
    children = box.fork(2) + box.fork(identity="replay")
    after = box.sh(MACHINE).splitlines()
    assert after[:4] == before[:4]
    for values in zip(after, *(child.sh(MACHINE).splitlines() for child in children), strict=True):
        assert len(set(values)) == 4
    assert not set(after[4:]) & set(before[4:])
    assert children[0].sh("hostname") == children[0].id.replace("_", "-")
    assert len({sandbox.record["access_token"] for sandbox in [box, *children]}) == 4


def test_identical_children_share_everything_and_it_is_logged(box):
    before = box.sh(MACHINE)
    children = box.fork(2, identity="identical")
    assert [child.sh(MACHINE) for child in children] == [before, before]
    assert children[0].record["renewal"]["steps"] == []
    [event] = box.api.events(type="restore", sandbox=children[0].id)
    assert "identical" in event["detail"]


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


def test_the_parents_open_streams_lose_and_repeat_nothing(box):
    expected = b"".join(b"%d\n" % number for number in range(1, 700_001))
    received = bytearray()
    forks = 0
    with box.stream("seq 700000; cat", stdin=True) as lines:
        process = next(lines)["process"]["id"]
        while len(received) < len(expected):
            received += base64.b64decode(next(lines)["data"])
            if len(received) > forks * 1_000_000:
                box.fork()[0].remove()
                forks += 1
        box.send(process, b"input too", close=True)
        received += output_of(lines)[0]
    assert forks >= 4
    assert received == expected + b"input too"


def test_forks_of_forks_keep_every_ancestors_state(box):
    first = box
    for depth in range(6):
        box.sh(f"echo {depth} >> /srv/disk; echo {depth} >> /run/memory")
        [child] = box.fork()
        if box is not first:
            box.remove()
        box = child
    box.do("park")
    box.do("resume")
    assert box.sh("echo 3 > /proc/sys/vm/drop_caches; cat /srv/disk /run/memory").split() == list(
        "012345" * 2
    )
    assert [step["kind"] for step in box.inspect()["lineage"]] == ["fork"] * 6 + ["template"]
    assert first.sh("cat /srv/disk") == "0"


def test_many_children_of_a_large_parent_share_its_pages(box):
    digest = box.sh("yes 0123456789 | head -c 150M > /dev/shm/data; cksum /dev/shm/data")
    children = box.fork(4)
    assert max(child.record["private_memory_bytes"] for child in children) < 100 << 20
    children[0].do("park")
    children[0].do("resume")
    assert children[0].sh("cksum /dev/shm/data") == digest


def test_a_guest_that_floods_its_console_is_captured_cleanly(box):
    flood = box.start("exec yes chatter > /dev/ttyS0")
    [child] = box.fork()
    child.do(f"processes/{flood}/signal", signal="KILL")
    child.sh("echo still alive > /dev/ttyS0; stty -F /dev/ttyS0 drain")
    assert b"still alive" in child.api("GET", f"{child.path}/logs")
    assert len(box.api("GET", f"{box.path}/logs")) <= 64 << 10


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


@pytest.mark.parametrize("identity", ["fresh", "identical"])
def test_an_old_snapshot_has_the_right_time_and_no_overdue_timers(box, identity):
    # Setting the guest's clock back makes its snapshot three days old.
    box.sh("date -s '3 days ago'")
    uptime = float(box.sh("cut -d' ' -f1 /proc/uptime"))
    [child] = box.fork(identity=identity)
    behind = time.time() - float(child.sh("date +%s"))
    assert (abs(behind) < 30) == (identity == "fresh")
    assert float(child.sh("cut -d' ' -f1 /proc/uptime")) < uptime + 60
