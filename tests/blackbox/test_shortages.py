"""Guests cannot take all of the host's disk or memory."""

import random

import back_end
import pytest
from harness import eventually, memory_of

from api import Api

MIB = 1 << 20
FILL = "while :; do head -c 4M /dev/urandom >> /srv/a; sync /srv/a; done"


def wait_until_held(box):
    eventually(lambda: box.inspect()["held"], "it is held")
    return box.inspect()["reason"]


def test_a_guest_that_fills_the_disk_is_held_and_can_still_be_parked(on_own_disk):
    api = on_own_disk.api()
    greedy, quiet = api.create(), api.create()
    reserve = api.metric('unclone_disk_bytes{kind="reserve"}')
    with on_own_disk.filled(leaving=int(reserve) + 160 * MIB):
        greedy.start(FILL)
        assert wait_until_held(greedy) == "held: the host is short of disk"
        assert api.metric('unclone_disk_bytes{kind="free"}') > reserve
        assert quiet.sh("echo on") == "on"
        assert "disk_reserve" in quiet.refuses("507 no_space", "fork")
        greedy.do("park")
        quiet.remove()
    greedy.do("resume")
    size = int(greedy.sh("stat -c %s /srv/a"))
    eventually(lambda: int(greedy.sh("stat -c %s /srv/a")) > size, "it writes on")


@pytest.mark.skipif(back_end.IS_FIRECRACKER, reason="Firecracker passes the error to its guest")
def test_a_write_that_the_host_refuses_is_tried_again(on_own_disk):
    box = on_own_disk.api(disk_reserve="1B").create()
    content = random.Random(1).randbytes(3 * MIB)
    box.write("/srv/a", content)
    with on_own_disk.filled(leaving=MIB):
        box.start("sync")
        assert wait_until_held(box) == "held: the host's disk refused a write"
    assert box.read_from_disk("/srv/a") == content
    assert "I/O error" not in box.sh("dmesg")


@pytest.mark.slow
def test_a_tenant_at_its_disk_quota_stops_only_itself(own_unclone):
    config = 'bake_per_tenant = false\n[[tenant]]\nname = "small"\nmax_disk = "48MiB"'
    (own_unclone.home / "config.toml").write_text(config)
    small = Api(own_unclone.home, key=own_unclone("key", "create", "--tenant", "small"))
    greedy, other = small.create(), own_unclone.api().create()
    mark = greedy.checkpoint()
    greedy.start(FILL)
    assert wait_until_held(greedy) == "held: its tenant is past its max_disk"
    assert "max_disk = 48MiB" in greedy.refuses("429 over_quota", "checkpoint")
    small.refused("429 over_quota", "POST", "/sandboxes", {"template": "base"})
    other.sh("yes | head -c 64M > /srv/a; sync")
    assert other.inspect()["disk_bytes"] > 64 * MIB
    greedy.do("park")
    assert greedy.do("resume")["state"] == "running"
    wait_until_held(greedy)
    greedy.do("rollback", snapshot=mark)
    assert greedy.sh("echo on") == "on"


def test_guests_that_cannot_be_parked_do_not_get_the_hosts_memory(own_unclone):
    api = own_unclone.api(memory_limit="1GiB", high_watermark=50, freeze_timeout="200ms")
    boxes = [api.create() for _ in range(3)]
    for box in boxes:
        box.make_unfreezable()
    for box in boxes:
        box.start("mount -t tmpfs -o size=90% big /media; yes | head -c 330M > /media/a")
    for box in boxes:
        assert wait_until_held(box) == "held: the host is short of memory"
    assert sum(memory_of(pid, "RssAnon") for pid in own_unclone.vms()) < 3 * 330
    for box in boxes[1:]:
        box.remove()
    eventually(lambda: not boxes[0].inspect()["held"], "the last one goes on")


@pytest.mark.slow
def test_a_park_needs_no_copy_of_the_guests_memory(own_unclone):
    box = own_unclone.api().create()
    box.sh("yes | head -c 200M > /dev/shm/a")
    daemon = own_unclone.daemon()
    before = memory_of(daemon, "VmHWM")
    box.do("park")
    assert memory_of(daemon, "VmHWM") < before + 150
    box.do("resume")
    assert box.sh("yes | head -c 200M | cmp - /dev/shm/a && echo same") == "same"
