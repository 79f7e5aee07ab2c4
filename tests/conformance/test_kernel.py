"""What the guest's kernel holds: its boot ID, VMClock's counter and its own addresses."""

import base64
import contextlib
import os
import shutil
import sqlite3
import struct
import uuid
from pathlib import Path

import back_end
import pytest
from harness import PROGRAM

from api import Api, Sandbox

BOOT_ID = "cat /proc/sys/kernel/random/boot_id"
# As a container without root does it. The kernel refuses if anything is mounted over its /proc.
BOOT_ID_IN_A_CONTAINER = f"unshare -Urpf --mount-proc {BOOT_ID}"
# It maps the page once, as a library does, and prints what it holds for each line of input.
VMCLOCK_READER = """
import mmap, os, sys
page = mmap.mmap(os.open("/dev/vmclock0", os.O_RDONLY), 4096, prot=mmap.PROT_READ)
print("ready", flush=True)
for line in sys.stdin:
    print(line.strip(), page[:112].hex(), flush=True)"""


def boot_id(box):
    outside, inside = box.sh(f"{BOOT_ID}; {BOOT_ID_IN_A_CONTAINER}", user="user").split()
    assert inside == outside
    assert uuid.UUID(inside).version == 4
    return inside


def start_vmclock_reader(box):
    """Returns a function that asks the reader in a sandbox for the generation counter."""
    command = ["python3", "-S", "-c", VMCLOCK_READER]
    process = box.start(command, stdin=True, user="user")

    def line_of(sandbox, start):
        said = ""
        with sandbox.attach(process) as lines:
            for line in lines:
                assert line["type"] in ("start", "stdout"), line
                said += base64.b64decode(line.get("data", "")).decode()
                if start in said and said.endswith("\n"):
                    return said.split()[-1]
        raise AssertionError(said)

    def counter(sandbox):
        question = uuid.uuid4().hex
        sandbox.send(process, f"{question}\n".encode())
        page = bytes.fromhex(line_of(sandbox, question))
        magic, size, version, sequence, flags, generation = struct.unpack("<4sIH2xI8xQ72xQ", page)
        assert (magic, size, version, sequence % 2) == (b"VCLK", 4096, 1, 0)
        assert flags & 1 << 8
        return generation

    line_of(box, "ready")
    return counter


def check_a_family(box):
    counter = start_vmclock_reader(box)
    first, at_first = boot_id(box), counter(box)
    [same] = box.fork(identity="identical")
    assert (boot_id(same), counter(same)) == (first, at_first)
    same.remove()

    before = counter(box)
    [child] = box.fork()
    in_child = counter(child)
    [grandchild] = child.fork(identity="replay")
    assert before < in_child < counter(grandchild)
    own = boot_id(grandchild)
    assert len({first, boot_id(child), own}) == 3
    assert boot_id(box) == first

    before = counter(grandchild)
    grandchild.do("rollback", snapshot=grandchild.checkpoint())
    assert counter(grandchild) > before
    assert boot_id(grandchild) == own


def test_each_clone_has_its_own_boot_id_even_in_a_container_and_vmclock_tells_of_each_restore(box):
    check_a_family(box)
    box.sh("! echo >/dev/vmclock0", user="user")


def test_vmclock_changes_even_if_a_daemon_died_before_it_recorded_a_renewal(unclone, box):
    def counter(sandbox):
        return int(sandbox.sh("od -An -tu8 -j104 -N8 /dev/vmclock0"))

    def in_catalog(statement, *values):
        with contextlib.closing(sqlite3.connect(unclone.home / "catalog.db")) as catalog, catalog:
            return catalog.execute(statement, values).fetchone()

    [details] = in_catalog("SELECT details FROM sandboxes WHERE id = ?", box.id)
    box.fork()[0].remove()
    before = counter(box)
    unclone.kill_daemon()
    in_catalog("UPDATE sandboxes SET details = ? WHERE id = ?", details, box.id)
    unclone("ls")
    assert box.inspect()["renewal"]["generation"] == before - 1
    [child] = box.fork()
    assert counter(child) == counter(box) == before + 1


def layout(box):
    """The addresses of the kernel's code, of a module, and of its map of all memory."""
    script = """
        grep -m1 ' _text$' /proc/kallsyms; grep ^virtio_blk /proc/modules | grep -o '0x[0-9a-f]*'
        head -c 1024 /proc/kcore | base64 -w0"""
    text, module, core = box.sh(script).splitlines()
    head = base64.b64decode(core)
    [count] = struct.unpack_from("<H", head, 56)
    # All are loaded but the first, which holds notes. The lowest is the map of all memory.
    direct = min(struct.unpack_from("<Q", head, 64 + 56 * at + 16)[0] for at in range(1, count))
    box.remove()
    return {"text": text, "module": module, "direct map": direct}


@pytest.mark.slow
def test_two_bakes_have_their_kernels_at_different_addresses(api):
    shared = layout(api.create())
    assert layout(api.create()) == shared
    # Each size is another bake. Two have their code in one place once in 480 times.
    for memory_mib in 128, 160, 192:
        shared = dict(shared.items() & layout(api.create(memory_mib=memory_mib)).items())
        if not shared:
            break
    assert shared == {}


@pytest.fixture
def newer_kernel():
    """As settings. Its copy leaves the cache afterwards, where other tests look for Debian's."""
    folder = os.environ.get("UNCLONE_TEST_NEWER_KERNEL")
    if not folder:
        pytest.skip("UNCLONE_TEST_NEWER_KERNEL names no kernel with ptp_vmclock")
    if back_end.HOST_IS_EMULATED:
        pytest.skip("newer kernels panic at the emulated host's XSAVE")
    yield {"guest_kernel": f"{folder}/vmlinuz", "guest_modules": folder}
    usual = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "unclone"
    cache = Path(os.environ.get("UNCLONE_CACHE", usual))
    for driver in list(cache.glob("kernel-*/modules/*-ptp_vmclock.ko")):
        shutil.rmtree(driver.parents[1])


def test_a_newer_kernel_is_relocated_and_gets_the_vmms_own_vmclock(own_unclone, newer_kernel):
    api = own_unclone.api(**newer_kernel)
    box = api.create(memory_mib=256)
    kind = "character special file" if back_end.is_firecracker_from(1, 15) else "regular file"
    assert box.sh("test -d /sys/module/ptp_vmclock; stat -c %F /dev/vmclock0") == kind
    check_a_family(box)
    found = layout(box)
    if back_end.IS_FIRECRACKER:  # A decompressor may pick the linked address.
        assert not found["text"].startswith("ffffffff81000000")
    assert found["direct map"] != 0xFFFF_8880_0000_0000


def test_forks_of_an_earlier_releases_sandbox_still_get_boot_ids(earlier):
    box = Sandbox(Api(earlier.home), {"id": earlier("create", "base")})
    first = box.sh(BOOT_ID)
    earlier("shutdown", "--park")
    earlier.command = [PROGRAM]
    earlier("resume", box.id)
    assert box.sh(BOOT_ID) == first
    assert len({first, *(child.sh(BOOT_ID) for child in box.fork(2))}) == 3
