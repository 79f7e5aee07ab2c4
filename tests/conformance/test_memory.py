"""A guest's memory: what is shared, what goes back to the host, and machines of other sizes."""

from pathlib import Path

import back_end
import pytest
from harness import eventually

from api import output_of, race

pytestmark = pytest.mark.slow

MIB = 1 << 20
# Past 3.25 GiB, every back end continues a guest's memory at the address 4 GiB.
LARGE_MIB = 3584

# The kernel zeroes a page when it is freed, and trusts that it still is zero when it is handed out.
COUNT_DIRTY_MEGABYTES = """
import mmap
free = int(open("/proc/meminfo").read().split()[4]) // 1024 - 32
memory = mmap.mmap(-1, free << 20, mmap.MAP_PRIVATE | mmap.MAP_POPULATE)
memory[-1] = 1  # The control.
zeros = bytes(1 << 20)
print(free, sum(memory.read(1 << 20) != zeros for _ in range(free)))"""

# Keeps random bytes in pages above 4 GiB, and says after each line of input whether they are whole.
HOLD_HIGH_MEMORY = """
import ctypes, mmap, os, struct, sys, zlib
memory = mmap.mmap(-1, 4 << 20, mmap.MAP_PRIVATE)
memory.write(os.urandom(len(memory)))
digest, start = zlib.crc32(memory), ctypes.addressof(ctypes.c_char.from_buffer(memory))
entries = os.pread(os.open("/proc/self/pagemap", os.O_RDONLY), 8 * 1024, start // 512)
print(sum(entry % (1 << 55) >= 1 << 20 for [entry] in struct.iter_unpack("Q", entries)), flush=True)
for line in sys.stdin:
    print(zlib.crc32(memory) == digest, flush=True)"""


def private_mib(box):
    return box.inspect()["private_memory_bytes"] / MIB


@pytest.fixture(scope="module")
def family(unclone):
    """Children of a parent that holds so much that it has become an image of its own."""
    api = unclone.api()
    parent = api.create()
    digest = parent.sh("yes 0123456789 | head -c 96M >/dev/shm/data; md5sum /dev/shm/data")
    children = parent.fork(4)
    parent.remove()
    yield children, digest
    api.remove_all()


def test_many_children_of_a_large_parent_share_its_pages(family):
    children, digest = family
    children[1].do("park")
    children[1].do("resume")
    assert children[1].sh("md5sum /dev/shm/data") == digest
    assert max(map(private_mib, children)) < 80
    for child in children[1:]:
        child.remove()


def test_freed_pages_go_back_to_the_host_and_read_as_zeros_in_a_later_child(family):
    if back_end.IS_FIRECRACKER and not back_end.is_firecracker_from(1, 14):
        pytest.skip("Firecracker takes reports of free pages from 1.14 on")
    [box, *_], _ = family
    kept = box.sh("head -c 1M /dev/urandom >/run/kept; md5sum /run/kept")
    box.sh("yes | head -c 64M >/dev/shm/more")
    # A VMM that merely drops its copy of one of these pages brings back what the image has there.
    box.sh("rm /dev/shm/data")
    full = private_mib(box)
    box.sh("rm /dev/shm/more")
    eventually(lambda: private_mib(box) < full - 48, "the host has them back")

    [child] = box.fork()
    for sandbox in (child, box):
        checked, dirty = map(int, sandbox.sh(f"python3 -S -c '{COUNT_DIRTY_MEGABYTES}'").split())
        assert checked > 300
        assert dirty == 1
        assert sandbox.sh("md5sum /run/kept") == kept


def why_not_large():
    if back_end.HOST_IS_EMULATED:
        return "a boot zeroes all memory, which takes too long on an emulated host"
    available = int(Path("/proc/meminfo").read_text().split("MemAvailable:")[1].split()[0]) >> 10
    return "a bake needs twice the guest's memory" if available < 2.5 * LARGE_MIB else None


@pytest.fixture(scope="module")
def other_size(unclone):
    """Two sandboxes, from creates that raced for a size that was not baked."""
    api = unclone.api()
    size = {"cpus": 2, "memory_mib": 256 if why_not_large() else LARGE_MIB}
    body = {"template": "base"} | size
    api.refused("409 not_baked", "POST", "/sandboxes", body, params={"only_if_baked": True})
    yield race(2, lambda: api.create(**size))
    api.remove_all()


def test_another_size_is_baked_once_and_a_child_runs_on_both_its_cpus(other_size):
    first, second = other_size
    assert first.record["snapshot"] == second.record["snapshot"]
    assert first.record["snapshot"] != first.api.create().record["snapshot"]
    script = """
        for cpu in 0 1; do taskset -c $cpu cut -d' ' -f39 /proc/self/stat; done
        grep MemTotal /proc/meminfo"""
    *cpus, _, kilobytes, _ = first.fork()[0].sh(script).split()
    assert cpus == ["0", "1"]
    assert 0.7 < int(kilobytes) / 1024 / first.record["memory_mib"] < 1


def test_memory_above_the_gap_survives_a_fork_and_a_park(other_size):
    box = other_size[1]
    if box.record["memory_mib"] != LARGE_MIB:
        pytest.skip(why_not_large() or "there was too little memory for the bake")
    process = box.start(["python3", "-S", "-c", HOLD_HIGH_MEMORY], stdin=True)
    with box.attach(process) as lines:
        assert [next(lines)["type"] for _ in range(2)] == ["start", "stdout"]
    [child] = box.fork()
    child.do("park")
    child.do("resume")
    child.send(process, b"\n", close=True)
    with child.attach(process) as lines:
        high_pages, is_whole = output_of(lines)[0].split()
    assert int(high_pages) > 0
    assert is_whole == b"True"
