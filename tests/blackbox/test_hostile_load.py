"""A guest that takes all it can stays in reach, and can be cleaned up."""

import subprocess
from pathlib import Path

import pytest
from harness import eventually

from api import output_of

pytestmark = pytest.mark.slow

GROUP = "/sys/fs/cgroup"
IDENTITY = "hostname; cat /etc/hostname /etc/machine-id /etc/ssh/ssh_host_ed25519_key.pub"


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    program = tmp_path_factory.mktemp("hostile") / "hostile"
    source = Path(__file__).parent / "programs" / "hostile.c"
    subprocess.run(["gcc", "-static", "-s", "-O1", "-o", program, source], check=True)
    return program.read_bytes()


@pytest.fixture
def box(api, hostile):
    box = api.create()
    box.write("/srv/hostile", hostile, mode="755")
    return box


def end_of(box, *command):
    with box.stream(command) as lines:
        return output_of(lines)[1]["exit"]


def figure(box, file, name=None):
    """Read by the agent itself, so it needs no process."""
    words = box.read(f"{GROUP}/{file}").decode().split()
    return int(words[words.index(name) + 1] if name else words[0])


def test_a_fork_bomb_leaves_room_to_end_it(api, box):
    neighbour = api.create()
    assert "not permitted" in box.sh(f"! echo max > {GROUP}/pids.max")
    bomb = box.start(["/srv/hostile", "bomb"], user="user")
    # Some kernels count a refusal in the group that asked, and some in the one with the limit.
    counts = ("pids.events", "commands/pids.events")
    eventually(lambda: any(figure(box, x, "max") for x in counts), "a fork is refused", timeout=180)
    assert figure(box, "pids.current") >= figure(box, "pids.max")

    assert box.sh("echo one | cat | cat", user="user") == "one"
    assert neighbour.sh("echo fine") == "fine"
    box.start("exec sleep 600")
    box.sh("kill -KILL -1", user="user")
    with box.attach(bomb) as lines:
        assert output_of(lines)[1]["exit"]["signal"] == 9
    eventually(lambda: figure(box, "pids.current") == 0, "the bomb is gone")
    assert box.sh("cat /proc/self/cgroup") == "0::/commands"

    # What started beside the bomb is frozen too. A hook runs before the thaw, and can see that.
    look = "cd /proc/$(pgrep -x sleep); cat cgroup wchan"
    hook = f"#!/bin/sh\n{look} > /srv/seen"
    box.write("/etc/unclone/after-restore.d/look", hook.encode(), mode="755")
    [child] = box.fork()
    frozen = [["0::/../rescue", place] for place in ("do_freezer_trap", "get_signal")]
    assert child.sh("cat /srv/seen").split() in frozen
    assert child.sh(look).split() not in frozen


def test_a_memory_hog_is_killed_and_memory_that_no_kill_frees_can_be_removed(box):
    assert "not permitted" in box.sh(f"! echo max > {GROUP}/memory.max")
    # Full, the two leave room for processes.
    fill = "cat /dev/zero > /dev/shm/all || cat /dev/zero > /run/all || echo full"
    assert box.sh(fill).count("No space left") == 2
    bystander = box.start("exec sleep 600")
    assert end_of(box, "/srv/hostile", "hog")["signal"] == 9
    assert figure(box, "memory.events", "oom_kill") == 1
    assert box.sh("cat /proc/self/oom_score_adj /proc/self/cgroup").split() == ["0", "0::/commands"]
    running = [p["id"] for p in box.api("GET", f"{box.path}/processes")["items"] if not p["exit"]]
    assert running == [bystander]

    box.sh("mount -t tmpfs -o size=4g tmpfs /mnt")
    assert end_of(box, "dd", "if=/dev/zero", "of=/mnt/all", "bs=64k")["signal"] == 9
    assert box.sh("cat /proc/self/cgroup; rm /mnt/all") == "0::/../rescue"
    assert box.sh("cat /proc/self/cgroup") == "0::/commands"


def test_a_real_time_loop_does_not_keep_the_cpu(box):
    assert end_of(box, "/srv/hostile", "spin")["signal"] == 9
    assert box.sh("chrt --fifo 50 sleep 0.1; echo fine") == "fine"


def test_a_guest_with_no_space_anywhere_is_still_forked_and_renewed(box):
    before = box.sh(IDENTITY).splitlines()
    # Without these the agent has to make new files.
    box.sh("""rm -r /var/lib/dbus; : > /etc/hosts
        fallocate -l 9G /tmp/all || :
        cat /dev/zero > /tmp/rest || :
        mount -o remount,size=1m /run; cat /dev/zero > /run/all || :""")
    for path in ("/tmp/more", "/run/more"):
        assert "No space left" in box.sh(f"! echo x > {path}")
    assert (
        "space"
        in box.api.attempt(
            "PUT", f"{box.path}/files", content=b"x", params={"path": "/srv/more"}
        ).json()["error"]["message"]
    )

    [child] = box.fork(secrets={"token": "a value of the child's"})
    after = child.sh(IDENTITY).splitlines()
    assert len(after) == len(before) == 4
    assert not set(after) & set(before)
    assert child.sh("cat /run/secrets/token") == "a value of the child's"
    assert child.sh("rm /tmp/all /run/all; echo x | tee /tmp/more /run/more") == "x"


def test_commands_still_start_when_the_workload_removes_their_cgroup(box):
    box.sh(f"cd {GROUP}; mkdir own; echo $$ > own/cgroup.procs; rmdir commands")
    assert box.sh("cat /proc/self/cgroup") == "0::/commands"
