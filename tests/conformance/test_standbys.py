"""VMMs that are started ahead of a restore."""

import os
import signal
from pathlib import Path

from harness import eventually


def standby_of(unclone):
    """Waits until it has started: by then it has several threads, and all are asleep."""

    def is_ready():
        found = unclone.standbys()
        states = [s.read_text().rpartition(")")[2].split()[0] for s in threads_of(found)]
        return len(found) == 1 and len(states) > 1 and set(states) == {"S"}

    eventually(is_ready, "a VMM stands by")
    return unclone.standbys()[0]


def threads_of(pids):
    return [stat for pid in pids for stat in Path(f"/proc/{pid}/task").glob("*/stat")]


def test_a_fork_moves_into_the_vmm_that_a_create_left_standing_by(own_unclone):
    api = own_unclone.api()
    parent = api.create()
    waiting = standby_of(own_unclone)
    parent.sh("echo on disk > /var/tmp/note; sync")
    [child] = parent.fork()
    assert waiting in own_unclone.vms()
    assert child.read_from_disk("/var/tmp/note") == b"on disk\n"

    dead = standby_of(own_unclone)
    os.kill(dead, signal.SIGKILL)
    assert api.create().sh("echo it runs") == "it runs"

    api.remove_all()
    own_unclone("shutdown")
    assert own_unclone.leftovers() == []


def test_the_next_daemon_ends_the_standby_of_one_that_crashed(own_unclone):
    own_unclone.api().create()
    waiting = standby_of(own_unclone)
    own_unclone.kill_daemon()
    assert waiting in own_unclone.vmms()

    api = own_unclone.api(standby_vmms=0)
    api.create()
    api.remove_all()
    eventually(lambda: not own_unclone.vmms(), "no VMM is left")


def test_a_standby_ends_with_its_template(own_unclone):
    api = own_unclone.api()
    api.create().remove()
    standby_of(own_unclone)
    own_unclone("template", "rm", "base")
    eventually(lambda: not own_unclone.vmms(), "no VMM is left")


def test_a_standby_ends_when_memory_is_short(own_unclone):
    box = own_unclone.api(memory_limit="2GiB", high_watermark=16).create()
    waiting = standby_of(own_unclone)
    box.start("yes | head -c 200M > /dev/shm/a")
    eventually(lambda: waiting not in own_unclone.vmms(), "it has ended")
