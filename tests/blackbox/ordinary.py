"""An ordinary user, on hosts that allow more or less."""

import contextlib
import ctypes
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from harness import PROGRAM, Unclone

ID = 65534
AS_USER = ["setpriv", f"--reuid={ID}", f"--regid={ID}", "--clear-groups"]

# In a mount namespace of its own, the host gets the devices that udev gives most hosts.
USUAL_HOST = """mount -t tmpfs devices "$0/dev"; mknod -m 666 "$0/dev/tun" c 10 200
    mknod -m 666 "$0/dev/fuse" c 10 229; [ ! -e /dev/fuse ] || mount --bind "$0/dev/fuse" /dev/fuse
    mount --bind "$0/dev/tun" /dev/net/tun; cd /; exec "$@" """
# In a user namespace whose limit on further ones is 0, and with no capabilities left.
NO_USER_NAMESPACES = [
    *("unshare", "--map-current-user", "--keep-caps", "sh", "-ec"),
    """echo 0 >/proc/sys/user/max_user_namespaces
    exec setpriv --inh-caps=-all --ambient-caps=-all "$@" """,
    "-",
]
LANDLOCK_CREATE_RULESET = "444"
# Under a seccomp filter for which the system call of that number fails, as on an older kernel.
WITHOUT_CALL = """import ctypes, os, struct, sys
call = int(sys.argv.pop(1))
steps = [(0x20, 0, 0, 0), (0x15, 0, 1, call), (6, 0, 0, 0x50000 | 38), (6, 0, 0, 0x7FFF0000)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
assert ctypes.CDLL(None).prctl(22, 2, struct.pack("HP", 4, ctypes.addressof(code))) == 0
os.execvp(sys.argv[1], sys.argv[1:])"""


class OrdinaryUser(Unclone):
    def __init__(self, folder, network):
        super().__init__(folder / "home")
        self.folder = folder
        self.network = network
        self.env |= {"HOME": str(folder), "UNCLONE_CACHE": str(folder / "cache")}
        self.move_to_host()

    def move_to_host(self, user_namespaces=True, landlock=True):
        """Its next daemon runs on a host with or without those."""
        if self.daemon():
            self("shutdown")
        self.prefix = [
            *self.network,
            *("unshare", "--mount", "sh", "-ec", USUAL_HOST, self.folder),
            *([] if landlock else [sys.executable, "-c", WITHOUT_CALL, LANDLOCK_CREATE_RULESET]),
            *AS_USER,
            *([] if user_namespaces else NO_USER_NAMESPACES),
        ]
        self.command = [*self.prefix, self.folder / PROGRAM.name]


@contextlib.contextmanager
def ordinary_user(home=None, network=()):
    """With a copy of that home, or none yet. `network` is a command that enters a namespace."""
    if os.geteuid() != 0:
        pytest.skip("only root can become another user")
    # The tests' own folders are closed to it.
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "dev").mkdir()
        shutil.copy(PROGRAM, folder)
        if home:
            subprocess.run(["cp", "-a", "--sparse=always", home, folder / "home"], check=True)
        subprocess.run(["chown", "-R", f"{ID}:{ID}", folder], check=True)
        with contextlib.closing(OrdinaryUser(folder, network)) as user:
            yield user


def require_landlock():
    if ctypes.CDLL(None).syscall(444, 0, 0, 1) < 1:
        pytest.skip("this kernel has no Landlock")
