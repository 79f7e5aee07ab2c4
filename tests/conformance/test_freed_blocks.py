"""The blocks that a guest frees go back to the host, and no other block does."""

import os
import random
import time

import pytest
from harness import eventually, rounds

ROUNDS = rounds(1, in_a_soak=5)
MIB = 1 << 20
# With direct reads, as the page cache would hide what happened to the disk.
SUM = "sum_of() { dd if=$1 iflag=direct bs=1M status=none | cksum; }"
CHECK = f"""{SUM}; cd /srv; for sum in *.sum; do
    [ "$(sum_of ${{sum%.sum}})" = "$(cat $sum)" ] || echo $sum; done"""


def write(box, kept, junk):
    """Pairs of files, whose blocks alternate. Each `kept` has 1 MiB, and each `junk` that many."""
    box.sh(f"""cd /srv; head -c 1M /dev/urandom > /dev/shm/noise
        for name in {kept}; do
            (echo $name; cat /dev/shm/noise) | tee kept-$name | cksum > kept-$name.sum
            cat $(yes /dev/shm/noise | head -{junk}) > junk-$name; sync
        done""")


def on_host(unclone):
    """In MiB, what the host's file system says of all disks and deltas. Links count once."""
    blocks = {}
    for top in "vms", "work":
        for folder, _, names in os.walk(unclone.home / top):
            for name in names:
                try:
                    status = os.lstat(f"{folder}/{name}")
                except OSError:
                    continue
                if status.st_dev == unclone.home.stat().st_dev:
                    blocks[status.st_ino] = status.st_blocks
    return sum(blocks.values()) * 512 / MIB


def takes(box):
    return box.inspect()["disk_bytes"] / MIB


@pytest.mark.slow
def test_the_blocks_of_removed_files_go_back_unasked(unclone, box):
    write(box, "a b c", 8)
    before = on_host(unclone)
    assert takes(box) > 27
    box.sh("rm /srv/junk-a /srv/junk-c")
    eventually(lambda: on_host(unclone) < before - 15, "the host has the blocks")
    assert 11 < takes(box) < 16
    assert box.sh(CHECK) == ""

    # The control: the check does see a block that is lost.
    box.sh("fallocate --punch-hole -o 8192 -l 4096 /srv/kept-b")
    assert box.sh(CHECK) == "kept-b.sum"


def test_checkpoints_and_parks_leave_them_out_at_once(api, box):
    write(box, "a b", 12)
    box.sh("rm /srv/junk-*")
    copy = api.create(snapshot=box.checkpoint(max_live=None))
    assert takes(copy) < 8
    assert copy.sh(CHECK) == ""

    # These lie in a sealed delta, which nobody else keeps.
    write(box, "c d", 12)
    box.fork()[0].remove()
    box.sh("rm /srv/junk-*")
    box.do("park")
    box.do("resume")
    assert takes(box) < 12
    assert box.sh(CHECK) == ""


def test_shared_blocks_are_not_copied_and_go_with_their_last_user(unclone, box):
    write(box, "a b c d e f", 4)
    [child] = box.fork()
    before = on_host(unclone)
    child.sh("rm /srv/junk-*")
    # This capture hides the blocks, and would merge the delta if that were worth it.
    write(child, "g", 8)
    child.sh("rm /srv/junk-g")
    child.checkpoint()
    assert on_host(unclone) < before + 4
    assert box.sh("cat /srv/junk-* | wc -c") == str(24 * MIB)

    box.remove()
    eventually(lambda: on_host(unclone) < before - 20, "the child has left the delta")
    assert child.sh(CHECK) == ""


@pytest.mark.slow
@pytest.mark.skipif(os.geteuid() != 0, reason="only root can hide /dev/fuse from the daemon")
def test_a_host_without_fuse_gets_them_back_too_and_grows_disks(own_unclone):
    hide = 'mount --bind /dev/null /dev/fuse && exec "$@"'
    own_unclone.command = ["unshare", "--mount", "sh", "-c", hide, "sh", *own_unclone.command]
    box = own_unclone.api().create(disk_mib=9000)
    [folder] = own_unclone.vm_folders()
    assert (folder / "disk").lstat().st_size == 9000 * MIB
    write(box, "a b c", 8)
    box.sh("rm /srv/junk-a /srv/junk-c")
    eventually(lambda: takes(box) < 16, "the host has the blocks")
    assert box.sh(CHECK) == ""


@pytest.mark.slow
def test_a_guest_that_writes_nothing_is_not_asked(box):
    def wakings_of_agent(work):
        count = "awk '/^voluntary/ {print $2}' /proc/1/status"
        return int(box.sh(f"sleep 1; a=$({count}); {work}; sleep 12; echo $(($({count}) - a))"))

    write(box, "a", 12)
    assert wakings_of_agent("echo > /srv/b; sync") > 0
    eventually(lambda: wakings_of_agent("true") == 0, "the agent sleeps on")


@pytest.mark.soak
@pytest.mark.timeout(600 * ROUNDS)
@pytest.mark.slow
def test_no_block_in_use_is_lost_to_churn_kills_or_power_cuts(on_own_disk):
    """A writer takes the freed blocks again at once, and checks each file before it removes it."""
    unclone, chance = on_own_disk, random.Random(1)
    api = unclone.api()
    box = api.create()
    write(box, "a b", 12)
    churn = f"""{SUM}; cd /srv; head -c 3M /dev/urandom > /dev/shm/noise
        for ((round = 0; ; round++)); do
            name=churn-$((round % 6))
            if [ -e $name.sum ]; then
                [ "$(sum_of $name)" = "$(cat $name.sum)" ] || echo $name >> wrong
                rm $name.sum; sync; rm $name
            fi
            (echo $round; cat /dev/shm/noise) | tee $name | cksum > next
            sync; mv next $name.sum; sleep 0.1
        done"""

    def capture():
        box.fork()[0].remove()

    def kill_daemon():
        unclone.kill_daemon()
        unclone("ls")

    for _ in range(ROUNDS):
        box.start(["bash", "-c", churn])
        for move in capture, lambda: box.sh("rm -f /srv/junk-*"), kill_daemon, capture:
            time.sleep(chance.uniform(3, 7))
            move()
        eventually(lambda: takes(box) < 24 + 24, "blocks have gone back")
        unclone.cut_power()
        unclone("resume", box.id)
        assert box.sh(f"{CHECK}; cat wrong 2>/dev/null || true") == ""
