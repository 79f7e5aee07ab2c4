"""A sandbox's files outlive its VM, the host's power, and a full disk."""

import os
import random
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import data_of, eventually, stalled

MIB = 1 << 20
IDENTITY = "cat /etc/machine-id /etc/hostname /etc/ssh/ssh_host_*_key.pub /sys/class/net/*/address"
BOOT_ID = "cat /proc/sys/kernel/random/boot_id"


def noise(size):
    return random.Random(size).randbytes(size)


def wait_until_lost(box):
    eventually(lambda: box.inspect()["state"] == "lost", "it is lost")


@pytest.mark.slow
def test_what_a_guest_has_synced_survives_a_power_cut(on_own_disk):
    unclone = on_own_disk
    box = unclone.api().create(env={"COLOUR": "red"}, secrets={"token": {"value": "s3cr3t-value"}})
    box.write("/srv/parked", noise(MIB))
    box.do("park")
    box.do("resume")
    box.sh("mkdir -p /etc/ssh; echo mine > /etc/ssh/ssh_host_rsa_key.pub")
    box.sh("ln -sf /run/own/resolv.conf /etc/resolv.conf; sync")
    identity, boot = box.sh(IDENTITY), box.sh(BOOT_ID)
    box.sh(
        """python3 - <<'.'
import sqlite3
rows = sqlite3.connect("/srv/rows.db")
rows.execute("CREATE TABLE rows (n)")
for n in range(20):
    with rows:
        rows.execute("INSERT INTO rows VALUES (?)", [n])
.
sync /srv"""
    )
    # Data and zeros over blocks that a checkpoint has sealed, and zeros over that data.
    box.write("/srv/layered", noise(MIB))
    box.sh("sync")
    box.checkpoint()
    over = "dd of=/srv/layered bs=256K count=1 conv=notrunc,fsync"
    box.sh(f"for at in 1 2; do {over} if=/srv/parked seek=$at; done")
    box.sh(f"for at in 2 3; do {over} if=/dev/zero seek=$at; done")
    (unclone.home / "control").write_bytes(noise(MIB))
    unclone.cut_power()
    control = unclone.home / "control"
    assert not control.exists() or control.read_bytes() != noise(MIB), "the cut dropped nothing"

    assert unclone.json("inspect", box.id)["state"] == "lost"
    eventually(lambda: not unclone.leftovers(), "its disk is stored")
    unclone("snapshot", "gc")
    files = [path for path in unclone.home.rglob("*") if path.is_file()]
    assert files
    assert not any(noise(MIB)[:64] in data_of(path) for path in files), "it is in the clear"
    resumed = unclone.attempt("resume", box.id)
    assert resumed.returncode == 0, resumed.stderr
    assert "its memory was not kept" in resumed.stderr

    assert box.read_from_disk("/srv/parked") == noise(MIB)
    assert box.read("/srv/layered") == noise(MIB)[: MIB // 4] * 2 + bytes(MIB // 2)
    count = "sqlite3.connect('/srv/rows.db').execute('SELECT COUNT(*) FROM rows')"
    assert box.sh(f'python3 -c "import sqlite3; print(*{count})"') == "(20,)"
    assert box.sh(IDENTITY) == identity
    assert box.sh(BOOT_ID) != boot
    assert box.sh("echo $COLOUR; cat /run/secrets/token") == "red\ns3cr3t-value"
    assert box.sh("readlink /etc/resolv.conf") == "/run/own/resolv.conf"
    # It is a sandbox like any other again.
    unclone.kill_daemon()
    unclone("ls")
    [child] = box.fork()
    assert child.read("/srv/parked") == noise(MIB)
    assert child.sh("cat /etc/machine-id") not in identity


@pytest.mark.slow
def test_a_guest_that_ends_in_any_way_comes_back_with_its_files(unclone, box):
    ends = {
        "killed by signal 9": lambda: os.kill(*unclone.vms(), signal.SIGKILL),
        "panicked": lambda: box.start("sleep 0.2; echo c > /proc/sysrq-trigger"),
        "shut down": lambda: box.start("sleep 0.2; echo o > /proc/sysrq-trigger"),
    }
    for count, (cause, end) in enumerate(ends.items(), 1):
        box.sh("echo line >> /srv/a; sync /srv/a /srv")
        end()
        wait_until_lost(box)
        assert cause in box.inspect()["reason"]
        assert box.do("resume")["cold"]
        assert box.read("/srv/a") == b"line\n" * count


def test_a_guest_is_held_while_the_hosts_disk_is_full_and_loses_nothing(on_own_disk):
    api = on_own_disk.api()
    box = api.create()
    box.write("/srv/a", noise(8 * MIB))
    with ThreadPoolExecutor() as pool:
        with on_own_disk.filled(leaving=3 * MIB):
            held = eventually(lambda: api.events(type="state", ok=False), "it is held")
            assert held[0]["detail"] == "held: the host's disk is full"
            assert box.inspect()["held"]
            flushing = pool.submit(box.sh, "sync")
            box.refuses("507 no_space", "checkpoint")
            api.refused("507 no_space", "POST", "/sandboxes", {"template": "base"})
            assert not flushing.done()
        flushing.result()
    assert box.read_from_disk("/srv/a") == noise(8 * MIB)
    assert api.events(type="state")[-1]["detail"] == "running: no longer held"


def test_a_held_guest_stays_held_through_a_restart_of_the_daemon(on_own_disk):
    box = on_own_disk.api().create()
    box.write("/srv/a", noise(8 * MIB))
    with on_own_disk.filled(leaving=3 * MIB):
        eventually(lambda: box.inspect()["held"], "it is held")
        on_own_disk.kill_daemon()
        assert "the host's disk is full" in on_own_disk.attempt("exec", box.id, "--", "sync").stderr
    assert box.read_from_disk("/srv/a") == noise(8 * MIB)


def test_a_slow_vmm_holds_up_no_other_and_is_not_taken_for_dead(own_unclone):
    unclone = own_unclone
    api = unclone.api()
    slow = api.create()
    [vmm] = unclone.vms()
    stopped = api.create()
    [other] = set(unclone.vms()) - {vmm}
    for box in slow, stopped:
        box.write("/run/a", b"in memory")
    unclone.kill_daemon()
    os.kill(other, signal.SIGSTOP)
    with stalled(vmm):
        # Well short of the minute for which a VMM is waited for.
        unclone("exec", stopped.id, "--", "true", timeout=30)
        assert slow.inspect()["state"] == "running"
        with unclone.start("exec", slow.id, "--", "true") as waiting:
            try:
                waiting.wait(1)
            except subprocess.TimeoutExpired:
                waiting.kill()
            assert waiting.wait() == -signal.SIGKILL, "the VMM was not stalled"
    assert slow.read("/run/a") == stopped.read("/run/a") == b"in memory"
