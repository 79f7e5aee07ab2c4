"""The process that serves a sandbox's disk: what it shares, what it may do, and how it ends."""

import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import pytest
from harness import PROGRAM, disk_server_of, eventually, memory_of, stalled

MIB = 1 << 20
# It has so much new memory that a fork copies that while it runs.
READER = """
import mmap, os
ballast, buffer = b"b" * (24 << 20), mmap.mmap(-1, 256 << 10)
file = os.open("/srv/a", os.O_RDONLY | os.O_DIRECT)
open("/run/go").read()
os.preadv(file, [buffer], 0)
open("/run/go").read()
open("/run/seen", "wb").write(buffer)
"""

pytestmark = pytest.mark.single_host


def runs(pid):
    try:
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return False


def space_of(folders):
    files = [file.lstat() for folder in folders for file in folder.rglob("*")]
    return sum({file.st_ino: file.st_blocks * 512 for file in files}.values())


def test_forks_share_their_parents_disk_also_after_a_restart_of_the_daemon(unclone, box):
    [vmm] = unclone.vms()
    disk_server_of(vmm)
    box.sh("yes | dd of=/srv/a bs=1M count=24 iflag=fullblock conv=fsync")
    alone = space_of(unclone.vm_folders())
    assert alone > 24 * MIB
    [first] = box.fork()
    first.sh("echo first | dd of=/srv/a conv=notrunc,fsync")
    unclone.kill_daemon()
    unclone("ls")
    [second] = first.fork()
    assert space_of(unclone.vm_folders()) < alone + 8 * MIB
    script = "echo 1 >/proc/sys/vm/drop_caches; uniq /srv/a"
    assert [one.sh(script) for one in (box, first, second)] == ["y", "first\ny", "first\ny"]
    servers = [disk_server_of(pid) for pid in unclone.vms()]
    eventually(lambda: max(memory_of(pid, "RssAnon") for pid in servers) < 1, "the servers rest")
    unclone.api().remove_all(but=box)
    eventually(lambda: sum(map(runs, servers)) == 1, "the forks' servers have ended")


def test_a_fork_has_what_a_read_of_the_disk_brings_while_memory_is_copied(unclone, box):
    [vmm] = unclone.vms()
    server = disk_server_of(vmm)
    box.write("/srv/a", b"a" * MIB)
    box.write("/run/reader.py", READER.encode())
    box.start("mkfifo /run/go /run/seen; python3 /run/reader.py")
    box.sh("sync")
    holder = box.start(
        "until [ -p /run/go ]; do sleep 0.1; done; { touch /run/ready; read _; } >/run/go",
        stdin=True,
    )
    box.sh("until [ -e /run/ready ]; do sleep 0.1; done; sync")

    def workers():
        return {int(task.name) for task in Path(f"/proc/{server}/task").iterdir()} - {server}

    def waits_for_disk():
        return "request_wait" in "".join(
            x.read_text() for x in Path(f"/proc/{vmm}/task").glob("*/wchan")
        )

    [worker] = eventually(lambda: len(idle := workers()) == 1 and idle, "the server rests")
    with ThreadPoolExecutor() as pool:
        with stalled(worker):
            box.send(holder, b"\n")
            eventually(waits_for_disk, "the read has begun")
            forking = pool.submit(box.fork)
            assert not wait([forking], 3).done
        [child] = forking.result()
    assert child.sh(": >/run/go; tr -d a </run/seen | wc -c") == "0"


def test_a_server_can_write_to_nothing_but_its_top(unclone, box):
    box.sh("echo a >/srv/a; sync")
    box.checkpoint()
    [vmm] = unclone.vms()
    server = Path(f"/proc/{disk_server_of(vmm)}")
    files = [link for link in (server / "fd").iterdir() if link.is_file()]
    # Such a link has the rights that its file was opened with.
    writable = [link.readlink() for link in files if link.lstat().st_mode & 0o200]
    assert len(files) > 2
    assert [file.stat().st_nlink for file in writable] == [1]
    assert (server / "environ").read_bytes() == b""
    status = dict(line.split(":\t") for line in (server / "status").read_text().splitlines())
    assert (status["Seccomp"], int(status["CapPrm"], 16)) == ("2", 0)
    if unclone.doctor()["confinement"]["status"] == "ok":
        assert int(status["Uid"].split()[0]) not in (0, Path(f"/proc/{vmm}").stat().st_uid)
        assert list((server / "root" / unclone.home.relative_to("/")).rglob("*.*")) == []


@pytest.mark.parametrize("with_daemon", [True, pytest.param(False, marks=pytest.mark.slow)])
@pytest.mark.slow
def test_a_vm_ends_with_its_server_and_keeps_its_files(unclone, box, with_daemon):
    [vmm] = unclone.vms()
    server = disk_server_of(vmm)
    box.sh("echo kept >/srv/a; sync")
    if not with_daemon:
        unclone.kill_daemon()
    os.kill(server, signal.SIGKILL)
    eventually(lambda: not runs(vmm), "the VMM has ended")
    eventually(lambda: unclone.json("inspect", box.id)["state"] == "lost", "it is lost")
    assert ("its disk was killed" if with_daemon else "no daemon ran") in box.inspect()["reason"]
    assert box.do("resume")["cold"]
    assert box.read("/srv/a") == b"kept\n"


def test_a_sandbox_whose_server_is_stopped_holds_up_nothing(unclone):
    box = unclone.api().create()
    [vmm] = unclone.vms()
    server = disk_server_of(vmm)
    box.start("while :; do yes | dd of=/srv/a bs=1M count=8 iflag=fullblock conv=fsync; done")
    eventually(lambda: box.inspect()["disk_bytes"] > 4 * MIB, "it writes")
    os.kill(server, signal.SIGSTOP)
    assert box.id in unclone("ls", timeout=30)
    unclone("rm", box.id, timeout=30)
    eventually(lambda: not runs(vmm) and not runs(server), "both have ended")


def test_without_fuse_disks_are_copied_and_the_doctor_says_so(own_unclone):
    unclone = own_unclone
    if os.access("/dev/fuse", os.R_OK | os.W_OK):
        assert unclone.doctor()["disks"]["status"] == "ok"
        hide = ["unshare", "--mount", "sh", "-ec", 'mount --bind /dev/null /dev/fuse; exec "$@"']
        if subprocess.run([*hide, "-", "true"], capture_output=True, check=False).returncode:
            pytest.skip("only root can hide /dev/fuse")
        unclone.command = [*hide, "-", PROGRAM]
    check = unclone.doctor()["disks"]
    assert check["status"] == "weak"
    assert "copies all that a sandbox has written" in check["detail"]
    box = unclone.api().create()
    box.write("/srv/a", b"copied")
    [child] = box.fork()
    assert child.read_from_disk("/srv/a") == b"copied"
    assert [(folder / "disk").is_file() for folder in unclone.vm_folders()] == [True, True]
