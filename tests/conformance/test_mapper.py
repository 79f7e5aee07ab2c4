"""A parent that moves to its new image, and captures that read only what was written since."""

import contextlib
import ctypes
import os
import select
import socket
import struct
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import back_end
import pytest
from harness import eventually, memory_of, some
from ordinary import WITHOUT_CALL, ordinary_user, require_landlock

PTRACE, USERFAULTFD = 101, 323
DIGEST = "cat /dev/shm/* | cksum"

# The kernel zeroes a page when it is freed, and trusts that it still is zero when it is handed out.
COUNT_DIRTY_MEGABYTES = """
import mmap
free = int(open("/proc/meminfo").read().split()[4]) // 1024 - 32
memory = mmap.mmap(-1, free << 20, mmap.MAP_PRIVATE | mmap.MAP_POPULATE)
memory[-1] = 1  # The control.
zeros = bytes(1 << 20)
print(sum(memory.read(1 << 20) != zeros for _ in range(free)))"""


def images_of(pid):
    """The memory files that a VMM maps or has open."""
    process = Path(f"/proc/{pid}")
    lines = (process / "maps").read_text().splitlines()
    found = {int(line.split()[4]) for line in lines if "unclone-memory" in line}
    for descriptor in (process / "fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if "unclone-memory" in str(descriptor.readlink()):
                found.add(descriptor.stat().st_ino)
    return found


def protected_mib(pid):
    """How much of a VMM's mapping of its image is write-protected by a userfaultfd."""
    pages = 0
    with Path(f"/proc/{pid}/pagemap").open("rb", buffering=0) as page_map:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            if "unclone-memory" in line:
                start, end = (int(part, 16) // 512 for part in line.split()[0].split("-"))
                entries = os.pread(page_map.fileno(), end - start, start)
                pages += sum(entry >> 57 & 1 for [entry] in struct.iter_unpack("Q", entries))
    return pages / 256


@contextlib.contextmanager
def mapper_held_midway(pid, begin):
    """Stops it when it has moved the guest's pages aside, and has not yet mapped the new image."""
    seize, interrupt, until_call, detach, all_threads = 0x4206, 0x4207, 24, 17, 0x40000000
    mremap_to_a_fixed_address = ("25", "0x3")
    threads = Path(f"/proc/{pid}/task").iterdir()
    [thread] = [thread for thread in threads if (thread / "comm").read_text() == "mapper\n"]
    ptrace, tid = ctypes.CDLL(None).ptrace, int(thread.name)
    assert ptrace(seize, tid, None, ctypes.c_void_p(1)) == ptrace(interrupt, tid, None, None) == 0
    try:
        begin()
        while os.waitpid(tid, all_threads):
            call = (thread / "syscall").read_text().split()
            if (call[0], *call[4:5]) == mremap_to_a_fixed_address:
                break
            ptrace(until_call, tid, None, None)
        yield
    finally:
        ptrace(detach, tid, None, None)


def mapper_has_a_caller(pid):
    pidfd_getfd, its_listener = 438, 21
    process = os.pidfd_open(pid)
    copy = ctypes.CDLL(None).syscall(pidfd_getfd, process, its_listener, 0)
    os.close(process)
    with socket.socket(fileno=copy) as listener:
        return select.select([listener], [], [], 0)[0]


class Parent:
    def __init__(self, unclone):
        self.unclone = unclone
        self.box = unclone.api().create()
        [self.pid] = unclone.vms()

    def grow(self, name):
        """By so much that a fork of two makes a new image."""
        return self.box.sh(f"yes {name} | head -c 96M >/dev/shm/{name}; {DIGEST}")

    def own_mib(self):
        return memory_of(self.pid, "RssAnon")


@pytest.fixture(scope="module")
def parent(unclone):
    check = unclone.doctor()["memory"]
    if "cannot move" in check["detail"]:
        pytest.skip(check["detail"])
    made = Parent(unclone)
    made.is_tracked = check["status"] == "ok"
    yield made
    unclone.api().remove_all()


def test_a_parent_shares_its_new_image_with_its_children_and_lets_go_of_the_old_one(parent):
    [first_image] = images_of(parent.pid)
    digest = parent.grow("first")
    before = parent.own_mib()
    children = parent.box.fork(2)
    eventually(lambda: first_image not in images_of(parent.pid), "the old image is gone")
    assert len({*map(frozenset, map(images_of, some(parent.unclone.vms())))}) == 1
    assert parent.own_mib() < before - 64
    assert parent.box.sh(DIGEST) == children[0].sh(DIGEST) == digest
    for child in children:
        child.remove()


def test_a_capture_has_all_that_was_written_since_the_last_one(parent):
    box = parent.box
    box.sh("head -c 8M /dev/zero | tr '\\0' a >/dev/shm/small; cp /dev/shm/small /srv/small; sync")
    box.checkpoint()
    if parent.is_tracked:
        assert protected_mib(parent.pid) > 8
    # Over pages that are protected: by a vCPU, and by the VMM as it reads the disk.
    digest = box.sh(f"""
        dd if=/dev/urandom of=/dev/shm/small bs=4k count=256 conv=notrunc status=none
        dd if=/dev/urandom of=/srv/small bs=1M count=4 conv=notrunc,fsync status=none
        echo 1 >/proc/sys/vm/drop_caches
        cat /srv/small | cksum; {DIGEST}""")
    [child] = box.fork()
    assert child.sh(f"cat /srv/small | cksum; {DIGEST}") == digest
    child.remove()


def test_pages_freed_over_the_new_images_data_go_back_to_the_host_and_read_as_zeros(parent):
    if back_end.IS_FIRECRACKER and not back_end.is_firecracker_from(1, 14):
        pytest.skip("Firecracker takes reports of free pages from 1.14 on")
    box = parent.box
    box.sh("dd if=/dev/zero of=/dev/shm/first bs=1M count=96 conv=notrunc status=none")
    full = parent.own_mib()
    digest = box.sh(f"rm /dev/shm/first; {DIGEST}")
    eventually(lambda: parent.own_mib() < full - 64, "the host has them back")
    [child] = box.fork()
    for sandbox in (child, box):
        assert sandbox.sh(f"python3 -S -c '{COUNT_DIRTY_MEGABYTES}'") == "1"
        assert sandbox.sh(DIGEST) == digest
    child.remove()


def test_a_move_is_finished_when_the_daemon_is_killed_and_the_next_daemon_waits_for_it(parent):
    unclone, box = parent.unclone, parent.box
    digest = parent.grow("second")
    images = images_of(parent.pid)
    with ThreadPoolExecutor() as pool:
        with mapper_held_midway(parent.pid, lambda: pool.submit(box.fork, 2)):
            unclone.kill_daemon()
            assert not mapper_has_a_caller(parent.pid)
            answer = pool.submit(unclone, "exec", box.id, "--", "sh", "-c", DIGEST)
            eventually(lambda: mapper_has_a_caller(parent.pid), "the next daemon calls the mapper")
        assert answer.result() == digest
    assert images.isdisjoint(images_of(parent.pid))

    digest = box.sh(f"head -c 1M /dev/urandom >/dev/shm/last; {DIGEST}")
    [child] = box.fork()
    assert child.sh(DIGEST) == digest
    if parent.is_tracked:
        assert protected_mib(parent.pid) > 1


def fork_a_large_parent(unclone):
    """Returns whether the parent has moved. Either way no byte is wrong."""
    parent = Parent(unclone)
    images = images_of(parent.pid)
    digest = parent.grow("first")
    child, _ = parent.box.fork(2)
    assert parent.box.sh(DIGEST) == child.sh(DIGEST) == digest
    digest = parent.box.sh(f"head -c 1M /dev/urandom >/dev/shm/last; {DIGEST}")
    assert parent.box.fork()[0].sh(DIGEST) == digest
    return parent, images.isdisjoint(images_of(parent.pid))


@pytest.mark.slow
@pytest.mark.single_host
@pytest.mark.skipif(back_end.USES_KVM, reason="the tests' user may not open /dev/kvm")
@pytest.mark.parametrize("user_namespaces", [True, False])
def test_a_parent_moves_without_root(parent, baked_home, user_namespaces):
    if not user_namespaces:
        require_landlock()
    with ordinary_user(baked_home) as user:
        user.move_to_host(user_namespaces=user_namespaces)
        own, has_moved = fork_a_large_parent(user)
        assert has_moved
        assert (protected_mib(own.pid) > 1) == parent.is_tracked


@pytest.mark.slow
@pytest.mark.parametrize(("call", "moves"), [(PTRACE, False), (USERFAULTFD, True)])
def test_a_host_that_forbids_a_call_is_only_slower_and_the_doctor_says_so(own_unclone, call, moves):
    own_unclone.command = [sys.executable, "-c", WITHOUT_CALL, str(call), *own_unclone.command]
    check = own_unclone.doctor()["memory"]
    assert (check["status"], "cannot move" not in check["detail"]) == ("weak", moves)
    own, has_moved = fork_a_large_parent(own_unclone)
    assert (has_moved, protected_mib(own.pid)) == (moves, 0)
