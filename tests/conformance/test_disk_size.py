"""A disk has the size that was asked for, and grows without losing a file or a process."""

import pytest
from harness import PROGRAM

from api import Api, Sandbox

GIB = 1024


def size_in_guest(box):
    """In MiB. The file system keeps a few per cent for itself."""
    assert int(box.sh("cat /sys/block/vda/size")) // 2048 == box.inspect()["disk_mib"]
    return int(box.sh("df -m --output=size / | tail -1"))


def has_size(box, mib):
    return 0.8 * mib < size_in_guest(box) <= mib == box.inspect()["disk_mib"]


def put_file(box, name, mib):
    box.sh(f"head -c {mib}M /dev/urandom | tee /srv/{name} | cksum > /srv/{name}.sum; sync")


def is_whole(box, name):
    read = f"dd if=/srv/{name} iflag=direct bs=1M status=none | cksum"
    return box.sh(read) == box.sh(f"cat /srv/{name}.sum")


def test_a_larger_disk_needs_no_bake_and_next_to_no_space(unclone, api, box):
    assert has_size(box, 8 * GIB)
    large = Sandbox(api, {"id": unclone("create", "base", "--disk", "100GiB")})
    assert large.inspect()["snapshot"] == box.record["snapshot"]
    assert has_size(large, 100 * GIB)
    # More than the template's disk could hold, and then a file beyond it.
    large.sh("fallocate -l 90G /srv/room")
    put_file(large, "far", 2)
    assert large.inspect()["disk_bytes"] < 32 << 20
    assert "noinit_itable" in large.sh("cat /proc/fs/ext4/vda/options")
    [child] = large.fork()
    assert has_size(child, 100 * GIB)
    assert is_whole(child, "far")


def test_a_full_disk_grows_under_its_processes_and_a_rollback_undoes_that(unclone, api, box):
    put_file(box, "kept", 2)
    box.sh("echo in memory > /dev/shm/note")
    box.start("sleep 1000")
    sleeper = box.sh("pgrep -x sleep")
    mark = box.checkpoint(max_live=None)
    box.sh("fallocate -l 9G /srv/room || true; ! head -c 20M /dev/urandom > /srv/more")
    unclone("park", box.id)
    assert "cannot shrink" in box.refuses("400 invalid_request", "resume", disk_mib=GIB)
    assert box.inspect()["state"] == "parked"

    unclone("resume", box.id, "--disk", "10GiB")
    assert has_size(box, 10 * GIB)
    put_file(box, "more", 4)
    box.do("park")
    box.do("resume")
    assert has_size(box, 10 * GIB)
    assert is_whole(box, "kept")
    assert is_whole(box, "more")
    assert box.sh("pgrep -x sleep; cat /dev/shm/note") == f"{sleeper}\nin memory"

    box.do("rollback", snapshot=mark)
    assert has_size(box, 8 * GIB)
    box.do("rollback", snapshot=mark, disk_mib=8 * GIB + 1)
    assert box.inspect()["disk_mib"] == 8 * GIB + 1
    copy = api.create(snapshot=mark, disk_mib=12 * GIB)
    assert has_size(copy, 12 * GIB)
    assert is_whole(copy, "kept")


def test_bad_sizes_are_refused(unclone, api):
    assert "from 64MiB to 1TiB" in unclone.fails(2, "create", "base", "--disk", "1MiB")
    for size in 63, GIB * GIB + 1, "8GiB":
        body = {"template": "base", "disk_mib": size}
        assert "disk_mib" in api.refused("400 invalid_request", "POST", "/sandboxes", body)
    tenant = Api(unclone.home, key=unclone("key", "create", "--tenant", "ada"))
    body = {"template": "base", "disk_mib": 17 * GIB}
    assert "a tenant's may be" in tenant.refused("400 invalid_request", "POST", "/sandboxes", body)


@pytest.mark.slow
def test_smaller_disks_share_a_bake_and_grow_a_thousandfold_also_by_a_boot(api):
    small, other = api.create(disk_mib=64), api.create(disk_mib=100)
    assert small.record["snapshot"] == other.record["snapshot"]
    assert has_size(small, 64)
    assert has_size(other, 100)
    put_file(small, "kept", 8)
    assert "No space left" in small.sh("head -c 64M /dev/zero > /srv/more || true")
    for options in {"disk_mib": 64 * GIB}, {"disk_mib": 200 * GIB, "cold": True}:
        small.do("park")
        small.do("resume", **options)
        assert has_size(small, options["disk_mib"])
        assert is_whole(small, "kept")
    small.do("park")
    small.do("resume", disk_mib=GIB * GIB)
    assert has_size(small, GIB * GIB)
    assert is_whole(small, "kept")
    assert small.inspect()["disk_bytes"] < 128 << 20


def test_the_disk_of_an_earlier_release_grows_by_a_boot(earlier):
    box = Sandbox(Api(earlier.home), {"id": earlier("create", "base")})
    earlier("exec", box.id, "--", "sh", "-c", "seq 99999 | tee /srv/a | cksum > /srv/a.sum; sync")
    earlier("park", box.id)
    earlier("shutdown")
    earlier.command = [PROGRAM]
    assert "--cold" in earlier.fails(2, "resume", box.id, "--disk", "20GiB")
    earlier("resume", box.id, "--disk", "20GiB", "--cold")
    assert has_size(box, 20 * GIB)
    assert is_whole(box, "a")
    # It has this release's agent now, and still its old file system.
    earlier("park", box.id)
    assert "--cold" in earlier.fails(2, "resume", box.id, "--disk", "30GiB")
    earlier("resume", box.id)
    assert is_whole(box, "a")
