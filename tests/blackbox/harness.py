"""Running the program under test, and looking at what it leaves on the host."""

import contextlib
import ctypes
import json
import os
import re
import signal
import socket
import struct
import subprocess
import time
from pathlib import Path

import back_end
import pytest

from api import Api

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("UNCLONE_TEST_PROGRAM", ROOT / "build" / "unclone"))


def rounds(usually, in_a_soak):
    """How often a test that is marked `soak` repeats itself."""
    default = in_a_soak if os.environ.get("UNCLONE_TEST_SOAK") == "1" else usually
    return int(os.environ.get("UNCLONE_TEST_ROUNDS", default))


def eventually(condition, what, timeout=60):
    """Returns the first true value of `condition`, for things that announce no event."""
    deadline = time.monotonic() + timeout * back_end.SLOWNESS
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting until {what}"
        time.sleep(0.05 * back_end.SLOWNESS)
    return value


def some(things):
    """As a list, for a loop or check that would pass on nothing."""
    found = list(things)
    assert found, "there is nothing to check"
    return found


def data_of(path):
    """The content of a sparse file, without its holes."""
    pieces = []
    with path.open("rb") as file, contextlib.suppress(OSError):
        end = 0
        while True:
            start = os.lseek(file.fileno(), end, os.SEEK_DATA)
            end = os.lseek(file.fileno(), start, os.SEEK_HOLE)
            pieces.append(os.pread(file.fileno(), end - start, start))
    return b"".join(pieces)


def flip_a_byte(path):
    with path.open("r+b") as file:
        middle = path.stat().st_size // 2
        os.pwrite(file.fileno(), bytes([os.pread(file.fileno(), 1, middle)[0] ^ 1]), middle)


def memory_of(pid, field):
    """A field of /proc/PID/status, in MiB."""
    [line] = [
        x for x in Path(f"/proc/{pid}/status").read_text().splitlines() if x.startswith(field)
    ]
    return int(line.split()[1]) / 1024


@contextlib.contextmanager
def stalled(pid):
    """Its main thread stands still under a debugger, which no signal undoes."""
    attach, detach = 16, 17
    ptrace = ctypes.CDLL(None).ptrace
    if ptrace(attach, pid, None, None) != 0:
        pytest.skip("this process may not trace a VMM")
    os.waitpid(pid, 0)
    try:
        yield
    finally:
        ptrace(detach, pid, None, None)


def disk_server_of(vmm):
    """The PID of the process that serves that VMM's disk."""
    note = Path(f"/proc/{vmm}/cwd").readlink() / "deltas" / "process"
    if not os.access("/dev/fuse", os.R_OK | os.W_OK):
        pytest.skip("this host has no FUSE")
    return int(note.read_text().split()[0])


def is_vmm(process):
    """Firecracker's file may have any name, so it is known by an option."""
    arguments = (process / "cmdline").read_bytes().split(b"\0")
    return "qemu" in (process / "comm").read_text() or b"--api-sock" in arguments


@contextlib.contextmanager
def small_disk(folder, size):
    folder.mkdir(exist_ok=True)
    mount = ["mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", folder]
    if subprocess.run(mount, capture_output=True, check=False).returncode != 0:
        pytest.skip("a small file system can be mounted only by root")
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


class Unclone:
    """The command line, on a home of its own."""

    def __init__(self, home):
        self.home = home
        self.command = [PROGRAM]
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("UNCLONE_")}
        self.env = inherited | {"UNCLONE_HOME": str(home)} | back_end.settings()
        # Only the tests that make a network of their own let a guest's packets out.
        self.env["UNCLONE_EGRESS"] = "off"
        if cache := os.environ.get("UNCLONE_CACHE"):
            self.env["UNCLONE_CACHE"] = cache

    def start(self, *arguments, env=None, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        command = [*self.command, *map(str, arguments)]
        return subprocess.Popen(command, env=self.env | (env or {}), **(pipes | options))

    def attempt(self, *arguments, stdin=b"", timeout=300, binary=False, **options):
        with self.start(*arguments, stdin=subprocess.PIPE, **options) as process:
            try:
                out, err = process.communicate(stdin, timeout * back_end.SLOWNESS)
            finally:
                process.kill()
        return subprocess.CompletedProcess(
            arguments, process.returncode, out, err if binary else err.decode()
        )

    def __call__(self, *arguments, **options):
        """Requires success, and returns the output."""
        done = self.attempt(*arguments, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode().strip()

    def fails(self, status, *arguments, **options):
        """Requires that exit status, and returns the message."""
        done = self.attempt(*arguments, **options)
        assert done.returncode == status, done.stderr
        return done.stderr

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options))

    def doctor(self, **options):
        """Its checks, by their IDs."""
        checks = json.loads(self.attempt("doctor", "--json", **options).stdout)
        return {check["id"]: check for check in checks}

    def refuses_setting(self, name, value):
        """Requires that no sandbox starts with it, and that the message names it."""
        self("shutdown")
        done = self.attempt("create", "base", env={f"UNCLONE_{name.upper()}": value})
        self("shutdown")
        assert done.returncode != 0
        assert name in done.stderr

    def recipe(self, text):
        path = self.home.parent / "template.toml"
        path.write_text(text)
        return path

    def vmms(self):
        """The folder of each VMM that works in this home, by its PID."""
        found = {}
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                folder = (process / "cwd").readlink()
                if folder.is_relative_to(self.home) and is_vmm(process):
                    found[int(process.name)] = folder
        return found

    def stands_by(self, folder):
        """Without a daemon, a standby is a leftover like any other."""
        return (folder / "standby").exists() and self.daemon() is not None

    def standbys(self):
        return [pid for pid, folder in self.vmms().items() if self.stands_by(folder)]

    def vm_folders(self):
        return [folder for folder in self.home.glob("vms/*") if not self.stands_by(folder)]

    def vms(self):
        """The PIDs of the VMMs that have a guest."""
        return [pid for pid, folder in self.vmms().items() if not self.stands_by(folder)]

    def has_deltas(self, folder):
        """A daemon names the deltas of what it has loaded, such as a template, in one folder."""
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            names = [path.name for path in folder.iterdir()]
            are_deltas = names and all(re.fullmatch("[0-9a-f]{16}", name) for name in names)
            return are_deltas and self.daemon() is not None
        return False

    def leftovers(self):
        """VMs, mounts, and files of work in progress."""
        files = [
            *(folder for folder in self.home.glob("work/*") if not self.has_deltas(folder)),
            *self.vm_folders(),
            *self.home.glob("store/work/*"),
        ]
        mounts = Path("/proc/mounts").read_text().splitlines()
        # A test may put vms/ itself on a disk of its own.
        ours = [x for x in mounts if f"{self.home}/" in x and f" {self.home}/vms " not in x]
        return [*self.vms(), *files, *ours]

    def stored(self):
        return {*self.home.glob("store/manifests/*"), *self.packs(), *self.home.glob("layers/*")}

    def packs(self):
        return [*self.home.glob("store/packs/*/*")]

    def api(self, **settings):
        """The owner's client. With settings, the daemon is started anew with them."""
        if settings:
            self("shutdown")
            for name in settings:
                self.env.pop(f"UNCLONE_{name.upper()}", None)  # It would override the file.
            (self.home / "config.toml").write_text(
                "".join(f"{k} = {v!r}\n" for k, v in settings.items())
            )
        self("ls")
        return Api(self.home)

    def daemon(self):
        """Its PID, or None."""
        with socket.socket(socket.AF_UNIX) as peer, contextlib.suppress(OSError):
            peer.connect(str(self.home / "unclone.sock"))
            return struct.unpack("iii", peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[
                0
            ]
        return None

    def kill_daemon(self):
        if pid := self.daemon():
            os.kill(pid, signal.SIGKILL)
            eventually(lambda: not self.daemon(), "the daemon is dead")

    def log(self):
        return [json.loads(line) for line in (self.home / "daemon.log").read_text().splitlines()]

    def close(self):
        self.kill_daemon()
        for pid in self.vmms():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
