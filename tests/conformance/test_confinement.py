"""What a VMM that its guest has taken over could reach, looked at and tried from the host."""

import contextlib
import ctypes
import errno
import hashlib
import json
import mmap
import os
import re
import signal
import stat
import subprocess
import threading
import time
from pathlib import Path

import back_end
import pytest
from harness import PROGRAM, eventually, some

from api import Api

CLAIMS = Path("/run/unclone/cells")
NAMESPACES = ("ipc", "uts", "net", "cgroup", "pid", "mnt")
MEMORY_IMAGE = "/proc/1/fd/6"
MIB = 1 << 20


@pytest.fixture(scope="module", autouse=True)
def _can_isolate():
    trial = ["unshare", "--mount", "--pid", "--fork", "--mount-proc", "true"]
    if os.geteuid() != 0 or subprocess.run(trial, capture_output=True, check=False).returncode:
        pytest.skip("only root with all its capabilities can give VMMs users and namespaces")


class Vmm:
    """Creates a sandbox, and looks at its process."""

    def __init__(self, unclone, api):
        others = set(unclone.vms())
        self.box = api.create()
        [self.pid] = set(unclone.vms()) - others
        self.proc = Path(f"/proc/{self.pid}")
        self.folder = (self.proc / "cwd").readlink()
        self.user = int(status_of(self.proc)["Uid"][0])
        self.claim = CLAIMS / str(self.user)
        self.is_served = (self.folder / "deltas").exists()
        self.cgroups = [Path(line) for line in self.claim.read_text().splitlines()[1:]]

    def disk_files(self):
        served = self.folder.glob("deltas/dl_*")
        return some(served if self.is_served else [self.folder / "disk"])

    def disk_size(self):
        return self.box.inspect()["disk_mib"] * MIB

    def threads(self):
        """The status of each, but for the workers that KVM adds, which run only in the kernel."""
        found = []
        for thread in (self.proc / "task").iterdir():
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                found.append(status_of(thread))
        return some(status for status in found if not status["Name"][0].startswith("kvm-"))

    def remains(self):
        return [path for path in (self.claim, *self.cgroups) if path.exists()]

    def control(self, *names):
        """The first of these files that one of its cgroups has."""
        controller = names[0].split(".")[0]
        if not host_offers(controller):
            pytest.skip(f"this host lets no {controller} cgroup be made")
        files = [cgroup / name for name in names for cgroup in self.cgroups]
        found = [file for file in files if file.exists()]
        assert found, names
        return found[0]

    def as_its_user(self, attempts, namespaces=NAMESPACES):
        """The outcomes of the attempts, in a process that is like the VMM but has no seccomp."""

        def enter():
            files = [os.open(self.proc / "ns" / name, os.O_RDONLY) for name in namespaces]
            assert all(ctypes.CDLL(None).setns(file, 0) == 0 for file in files)
            os.setgroups([])
            os.setgid(self.user)
            os.setuid(self.user)
            return in_child(lambda: outcomes(attempts))

        return in_child(enter)


def host_offers(controller):
    top = Path("/sys/fs/cgroup")
    if not (top / "cgroup.controllers").exists():
        return os.access(top / {"io": "blkio"}.get(controller, controller), os.W_OK)
    offered = set((top / "cgroup.controllers").read_text().split())
    # Only the real root, which has no type, can both hold processes and hand controllers down.
    is_occupied = (top / "cgroup.type").exists() and (top / "cgroup.procs").read_text()
    return {"memory", controller} <= offered and os.access(top, os.W_OK) and not is_occupied


def status_of(process):
    lines = (process / "status").read_text().splitlines()
    return {name: value.split() for name, value in (line.split(":", 1) for line in lines)}


def in_child(job):
    ours, theirs = os.pipe()
    if (pid := os.fork()) == 0:
        try:
            os.write(theirs, json.dumps(job()).encode())
        finally:
            os._exit(0)
    os.close(theirs)
    with os.fdopen(ours) as answer:
        text = answer.read()
    os.waitpid(pid, 0)
    return json.loads(text)


def outcomes(attempts):
    def outcome(attempt):
        try:
            attempt()
        except OSError as error:
            return errno.errorcode[error.errno]
        return "done"

    return {name: outcome(attempt) for name, attempt in attempts.items()}


def opening(path, flags=os.O_RDONLY):
    return lambda: os.close(os.open(path, flags))


def changes_to(image):
    return {
        "write": lambda: os.pwrite(os.open(image, os.O_RDWR), b"x", 0),
        "truncate": lambda: os.truncate(image, 4096),
        "share": lambda: mmap.mmap(os.open(image, os.O_RDWR), 4096, mmap.MAP_SHARED),
    }


def assert_image_is_safe(vmm, tmp_path):
    (tmp_path / "plain").write_bytes(bytes(8192))
    assert set(outcomes(changes_to(tmp_path / "plain")).values()) == {"done"}
    tried = vmm.as_its_user(changes_to(MEMORY_IMAGE) | {"open": opening(MEMORY_IMAGE, os.O_RDWR)})
    assert [name for name, outcome in tried.items() if outcome == "done"] == ["open"]


@pytest.fixture(scope="module")
def pair(unclone):
    api = unclone.api(disk_rate="200MiB")
    yield Vmm(unclone, api), Vmm(unclone, api)
    api.remove_all()


@pytest.fixture
def vmm(pair):
    return pair[0]


def test_each_vmm_has_a_user_of_its_own_and_no_privilege(pair):
    assert len({0, *(vmm.user for vmm in pair)}) == 3
    for vmm in pair:
        assert (vmm.proc / "environ").read_bytes() == b""
        for status in vmm.threads():
            assert status["Uid"] == status["Gid"] == [str(vmm.user)] * 4
            assert status["Groups"] == []
            assert {int(value[0], 16) for name, value in status.items() if name[:3] == "Cap"} == {0}
            assert status["NoNewPrivs"] == ["1"]


def test_every_thread_is_under_our_seccomp_filters_and_the_vmms_own(vmm):
    # Ours are the allow list, and the mapper's or else QEMU's for holes. Firecracker also has one
    # for captures, and the gate for its memory. There the mapper's thread has its own too.
    has_mapper = (vmm.folder / "mapper.sock").exists()
    ours = 3 + has_mapper if back_end.IS_FIRECRACKER else 2
    inherited = int(status_of(Path("/proc/self"))["Seccomp_filters"][0])
    counts = {int(status["Seccomp_filters"][0]) for status in vmm.threads()}
    assert counts == {inherited + ours + 1}


def test_each_vmm_has_namespaces_of_its_own(pair):
    for name in NAMESPACES:
        processes = [Path("/proc/self"), *(vmm.proc for vmm in pair)]
        assert len({(process / "ns" / name).readlink() for process in processes}) == 3, name


def layers_of(vmm, unclone):
    """Where it sees the image and the modules. Firecracker saves paths, so has its own."""
    if back_end.IS_FIRECRACKER:
        return [vmm.folder / "layer-1", vmm.folder / "layer-2"]
    return [*unclone.home.glob("layers/*")]


def test_its_root_holds_only_its_own_files(vmm, unclone):
    root = vmm.proc / "root"
    assert [path.name for path in (root / "proc").glob("[0-9]*")] == ["1"]
    files = set()
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if Path(folder, name) != root / "proc"]
        files |= {Path("/", folder, name).relative_to(root) for name in names}
    files = {Path("/", file) for file in files}
    installed = r".*\.so[.\w]*|ld\.so\.cache|qemu-system-x86_64|.*\.bin"
    others = {file for file in files if not re.fullmatch(installed, file.name)}
    # A served disk is a link to a descriptor.
    writable = set() if vmm.is_served else {vmm.folder / "disk"}
    expected = {"/dev/null", "/dev/urandom", vmm.folder / "disk", *layers_of(vmm, unclone)}
    if back_end.USES_KVM:
        expected.add("/dev/kvm")
    if back_end.IS_FIRECRACKER:
        expected |= {os.path.realpath(back_end.firecracker()), "/dev/net/tun"}
        expected |= {file for file in others if (root / file.relative_to("/")).is_socket()}
        writable.add(vmm.folder / "sockets")
    assert others == set(map(Path, expected))

    mounts = [line.split() for line in (vmm.proc / "mountinfo").read_text().splitlines()]
    assert {Path(m[4]) for m in mounts if "ro" not in m[5].split(",")} == writable
    for descriptor in some((vmm.proc / "fd").iterdir()):
        with contextlib.suppress(FileNotFoundError):
            assert not stat.S_ISDIR(descriptor.stat().st_mode), descriptor.readlink()


def test_the_key_and_the_neighbour_are_out_of_reach(pair, unclone):
    vmm, neighbour = pair
    attempts = {
        "key": opening(unclone.home / "master.key"),
        "disk": opening(neighbour.disk_files()[0]),
        "disk by its process": opening(
            neighbour.proc / ("fd/24" if neighbour.is_served else "cwd/disk")
        ),
        "memory": opening(neighbour.proc / "mem"),
        "signal": lambda: os.kill(neighbour.pid, 0),
        "daemon's memory": opening(f"/proc/{unclone.daemon()}/mem"),
    }
    assert set(outcomes(attempts).values()) == {"done"}
    assert set(vmm.as_its_user(attempts).values()) == {"ENOENT", "ESRCH"}
    # Its user alone is enough, should it get out of its namespaces.
    assert set(vmm.as_its_user(attempts, namespaces=()).values()) <= {"EACCES", "EPERM", "ENOENT"}


def test_it_can_change_its_own_disk_and_nothing_else(vmm, unclone, tmp_path):
    layer = layers_of(vmm, unclone)[0]
    tried = vmm.as_its_user(
        {
            "write the disk": opening(
                "/proc/1/fd/24" if vmm.is_served else vmm.folder / "disk", os.O_RDWR
            ),
            "read a layer": opening(layer),
            "write a layer": opening(layer, os.O_RDWR),
            "remove the disk": (vmm.folder / "disk").unlink,
            "plant a link": lambda: (vmm.folder / "qmp.sock").symlink_to("/etc/passwd"),
            "rewrite its claim": opening("/proc/1/fd/31", os.O_RDWR),
        }
    )
    done = [name for name, outcome in tried.items() if outcome == "done"]
    assert done == ["write the disk", "read a layer"]
    assert_image_is_safe(vmm, tmp_path)


def test_its_limits_follow_the_size_of_its_machine(vmm):
    memory = int(vmm.control("memory.max", "memory.limit_in_bytes").read_text())
    assert memory >= (2 * 512 + 8 + 384) * MIB
    assert memory <= (2 * 512 + 8 + 384) * MIB + vmm.disk_size()
    cpu = vmm.control("cpu.max", "cpu.cfs_quota_us")
    assert cpu.read_text().split()[0] == "150000"
    assert cpu.parent.parent.name.startswith("unclone-tenant-")
    for cgroup in some(vmm.cgroups):
        assert (cgroup / "cgroup.procs").read_text().split() == [str(vmm.pid)]
    limit = re.search(r"Max file size +(\d+)", (vmm.proc / "limits").read_text())
    assert int(limit[1]) == vmm.disk_size()


@pytest.mark.slow
def test_a_vmm_is_in_its_tenants_cgroup_even_where_another_left_a_standby(own_unclone):
    unclone = own_unclone
    (unclone.home / "config.toml").write_text("bake_per_tenant = false")
    for tenant in ("one", "one", "other"):
        vmm = Vmm(unclone, Api(unclone.home, key=unclone("key", "create", "--tenant", tenant)))
        above = vmm.control("cpu.max", "cpu.cfs_quota_us").parent.parent
        assert above.name == f"unclone-tenant-{hashlib.sha256(tenant.encode()).hexdigest()[:16]}"
        eventually(unclone.standbys, "a standby waits")


def test_the_daemon_has_short_time_slices_and_a_vmm_has_not(vmm, unclone):
    def slices(process):
        tables = [thread / "sched" for thread in Path(f"/proc/{process}/task").iterdir()]
        found = set()
        for table in tables:
            with contextlib.suppress(OSError):
                found.update(re.findall(r"se\.slice +: +(\d+)", table.read_text()))
        return found

    if [*map(int, re.findall(r"\d+", os.uname().release))] < [6, 12] or not slices("self"):
        pytest.skip("this needs Linux 6.12 or later, and its tables of the scheduler")
    assert slices(unclone.daemon()) == {"200000"}
    assert slices(vmm.pid) == slices("self") != {"200000"}


def test_the_disk_rate_is_set(vmm):
    if os.major(vmm.folder.stat().st_dev) == 0:
        pytest.skip("the home is on no single disk")
    assert str(200 * MIB) in vmm.control("io.max", "blkio.throttle.read_bps_device").read_text()


def test_its_cgroup_refuses_threads_past_the_limit(vmm):
    def count_threads(cgroup):
        if cgroup:
            (cgroup / "cgroup.procs").write_text("0")
        for count in range(120):
            try:
                threading.Thread(target=threading.Event().wait, args=[60], daemon=True).start()
            except RuntimeError:
                return count
        return 120

    cgroup = vmm.control("pids.max").parent
    assert in_child(lambda: count_threads(None)) == 120
    # QEMU ends if it cannot start a thread, so it sits this out.
    os.kill(vmm.pid, signal.SIGSTOP)
    try:
        assert in_child(lambda: count_threads(cgroup)) < 97
    finally:
        os.kill(vmm.pid, signal.SIGCONT)
    assert vmm.box.sh("echo alive") == "alive"


def test_a_streamed_image_serves_the_vmms_user_and_refuses_its_changes(own_unclone, tmp_path):
    vmm = Vmm(own_unclone, own_unclone.api(stream="true"))
    if "memfd" in str((vmm.proc / "fd" / "6").readlink()):
        pytest.skip("this host has no FUSE")
    assert vmm.box.sh("echo alive") == "alive"
    assert_image_is_safe(vmm, tmp_path)
    vmm.box.remove()


def test_an_id_and_its_cgroups_last_as_long_as_the_vmm(own_unclone):
    api = own_unclone.api()
    removed, adopted, killed = (Vmm(own_unclone, api) for _ in range(3))
    assert removed.remains()
    removed.box.remove()
    eventually(lambda: not removed.remains(), "the removed one has left nothing")

    own_unclone.kill_daemon()
    os.kill(killed.pid, signal.SIGKILL)
    eventually(lambda: killed.pid not in own_unclone.vms(), "the VMM is dead")
    api = own_unclone.api()
    eventually(lambda: not killed.remains(), "the killed one is swept")
    assert adopted.remains() == [adopted.claim, *adopted.cgroups]
    assert own_unclone("exec", adopted.box.id, "--", "echo", "alive") == "alive"
    api.remove_all()
    eventually(lambda: not adopted.remains(), "the adopted one has left nothing")


@pytest.mark.slow
def test_disk_rate_slows_a_guest(own_unclone):
    api = own_unclone.api(disk_rate="2MiB")
    vmm = Vmm(own_unclone, api)
    if not back_end.IS_FIRECRACKER:
        if os.major(vmm.folder.stat().st_dev) == 0:
            pytest.skip("the home is on no single disk")
        vmm.control("io.max", "blkio.throttle.read_bps_device")

    def seconds_for(script):
        begun = time.monotonic()
        vmm.box.sh(script)
        return time.monotonic() - begun

    writing = seconds_for("yes | dd of=/srv/a bs=1M count=8 iflag=fullblock conv=fsync")
    # A cgroup counts only what does not come from the host's cache.
    for path in vmm.disk_files():
        with path.open("rb") as disk:
            os.fsync(disk.fileno())
            os.posix_fadvise(disk.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    # Each takes four seconds, of which a burst may save one, and the last request a half.
    assert seconds_for("dd if=/srv/a of=/dev/null bs=1M iflag=direct") > 2.4
    if back_end.IS_FIRECRACKER:
        assert writing > 2.4


@pytest.mark.skipif(back_end.IS_FIRECRACKER, reason="Firecracker runs only in a cell")
def test_without_the_power_to_isolate_a_vmm_still_runs_under_seccomp(own_unclone):
    # Streaming, where the host has it, needs more of the rules than a memory file does.
    (own_unclone.home / "config.toml").write_text("stream = true\n")
    weakened = ["setpriv", "--bounding-set=-sys_admin", PROGRAM, "create", "base"]
    created = subprocess.run(weakened, env=own_unclone.env, capture_output=True, check=True)
    assert own_unclone("exec", created.stdout.decode().strip(), "--", "echo", "alive") == "alive"
    [pid] = own_unclone.vms()
    status = status_of(Path(f"/proc/{pid}"))
    assert status["Uid"][0] == "0"
    assert int(status["CapPrm"][0], 16) == 0
    assert int(status["Seccomp_filters"][0]) >= 3
