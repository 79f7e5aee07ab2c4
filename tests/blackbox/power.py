"""A home on a disk of its own, whose power can be cut."""

import contextlib
import fcntl
import os
import struct
import subprocess

import pytest
from harness import Unclone, eventually

EXT4_IOC_SHUTDOWN = 0x8004587D
# Neither the data nor the journal is flushed.
EXT4_GOING_FLAGS_NOLOGFLUSH = 2


class OwnDisk(Unclone):
    def __init__(self, folder):
        super().__init__(folder / "home")
        self.image = folder / "image"

    def mount(self):
        command = ["mount", "-o", "loop", self.image, self.home]
        return subprocess.run(command, capture_output=True, check=False).returncode == 0

    def unmount(self):
        subprocess.run(["umount", "--lazy", self.home], check=True)

    def cut_power(self):
        """Ends the daemon and its VMs, and drops every write that the host had not flushed."""
        self.close()
        root = os.open(self.home, os.O_RDONLY)
        fcntl.ioctl(root, EXT4_IOC_SHUTDOWN, struct.pack("I", EXT4_GOING_FLAGS_NOLOGFLUSH))
        os.close(root)
        eventually(lambda: not self.vmms(), "the VMMs are dead")
        self.unmount()
        # Another file, as any mount namespace that was made meanwhile still has the old one.
        before = self.image.rename(self.image.with_suffix(".old"))
        subprocess.run(["cp", "--sparse=always", before, self.image], check=True)
        before.unlink()
        assert self.mount()

    @contextlib.contextmanager
    def filled(self, leaving=0):
        """Another program takes all but that many bytes."""
        ballast = self.home / "ballast"
        ballast.touch()

        def top_up():
            space = os.statvfs(self.home)
            with ballast.open("r+b") as file, contextlib.suppress(OSError):
                wanted = space.f_bavail * space.f_frsize - leaving
                os.posix_fallocate(file.fileno(), ballast.stat().st_size, max(wanted, 1))

        top_up()
        try:
            yield top_up
        finally:
            ballast.unlink()


@contextlib.contextmanager
def own_disk(baked_home, folder, size="3G"):
    unclone = OwnDisk(folder)
    unclone.home.mkdir()
    subprocess.run(["mke2fs", "-q", "-t", "ext4", "-m", "0", unclone.image, size], check=True)
    if not unclone.mount():
        pytest.skip("only root, on a host with loop devices, can mount a disk of its own")
    try:
        subprocess.run(["cp", "-a", "--sparse=always", f"{baked_home}/.", unclone.home], check=True)
        subprocess.run(["sync", "--file-system", unclone.home], check=True)
        yield unclone
    finally:
        unclone.close()
        subprocess.run(["cp", unclone.home / "daemon.log", folder], check=False)
        unclone.unmount()
        unclone.image.unlink()
