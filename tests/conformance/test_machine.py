"""The channel, the devices and the clocks that a guest sees."""

import random
import time
from pathlib import Path

import back_end
import pytest
from harness import eventually

RESEED = "crng reseeded due to virtual machine fork"


@pytest.fixture(scope="module")
def box(unclone):
    """One sandbox for the whole file."""
    return unclone.api().create()


def test_a_command_has_its_streams_and_its_status(unclone, box):
    data = random.Random(1).randbytes(3 << 20)
    command = ["sh", "-c", "tee /dev/stderr; exit 7"]
    done = unclone.attempt("exec", box.id, "--", *command, stdin=data, binary=True)
    assert done.returncode == 7
    assert done.stdout == done.stderr == data


def test_a_file_comes_back_from_the_disk_as_it_went_in(box):
    data = random.Random(2).randbytes((3 << 20) + 1)
    box.write("/srv/data", data)
    box.sh("sync; echo 1 >/proc/sys/vm/drop_caches")
    assert box.read("/srv/data") == data


def test_the_hardware_generator_is_virtio_rng_and_serves_a_clone(box):
    script = "cat /sys/class/misc/hw_random/rng_current; od -An -N16 -tx8 /dev/hwrng | tr -d ' '"
    name, drawn = box.sh(script).split()
    assert name.startswith("virtio_rng")
    assert len(drawn) == 32
    assert int(drawn, 16) != 0


@pytest.mark.skipif(not back_end.USES_KVM, reason="the emulator's snapshots hold a nested VM too")
def test_a_guest_is_offered_no_nested_virtualization(box):
    switches = Path("/sys/module").glob("kvm_*/parameters/nested")
    if not any(switch.read_text().strip() in ("1", "Y") for switch in switches):
        pytest.skip("this host's KVM offers none")
    flags = set(box.sh("grep -m1 ^flags /proc/cpuinfo").split())
    assert flags & {"hypervisor", "vmx", "svm"} == {"hypervisor"}


def test_acpi_is_on_and_has_given_the_kernel_vmgenid(unclone, box):
    arguments = box.read("/proc/cmdline").decode().split()
    assert not {"acpi=off", "noacpi"} & set(arguments)
    box.sh("test -s /sys/firmware/acpi/tables/DSDT; ls -d /sys/bus/*/drivers/vmgenid/*:*")
    assert unclone.doctor()["vmgenid"]["status"] == "ok"


def test_vmgenid_changes_in_a_fresh_clone_and_not_in_an_identical_one(box):
    def reseeds(sandbox):
        return sandbox.sh("dmesg").count(RESEED)

    eventually(lambda: reseeds(box) == 1, "the kernel has heard of its own restore")
    [twin], [child] = box.fork(identity="identical"), box.fork()
    eventually(lambda: reseeds(child) == 2, "the child's kernel has heard")
    assert reseeds(twin) == reseeds(box) == 1
    twin.remove()
    child.remove()


def test_only_identical_clones_draw_the_same_from_the_kernel(box):
    def draw_alike(identity):
        # Each read takes the generator one step on, so a few other draws only shift the series.
        script = "dd if=/dev/urandom bs=16 count=500 status=none | od -An -tx8"
        clones = box.fork(2, identity=identity)
        first, second = ({*clone.sh(script).splitlines()} for clone in clones)
        for clone in clones:
            clone.remove()
        return bool(first & second)

    # The kernel also reseeds by a timer, which may run out between a fork and the draws.
    assert any(draw_alike("identical") for _ in range(4))
    assert not draw_alike("fresh")


@pytest.mark.parametrize("identity", ["fresh", "identical"])
def test_the_wall_clock_is_set_unless_the_clone_is_identical(box, identity):
    # Setting the guest's clock back makes its snapshot three days old.
    box.sh("date -s '3 days ago'")
    [child] = box.fork(identity=identity)
    before, told, after = time.time(), float(child.sh("date +%s.%N")), time.time()
    child.remove()
    slack = 2 * back_end.SLOWNESS
    assert (before - slack < told < after + slack) == (identity == "fresh")


def clocks_over_a_park(api):
    """How far the monotonic and the boot clock moved, the seconds parked, and those in all."""

    def clocks():
        script = "grep -m1 '^now at' /proc/timer_list; cat /proc/uptime"
        _, _, nanoseconds, _, uptime, _ = box.sh(script).split()
        return int(nanoseconds) / 1e9, float(uptime)

    begun = time.monotonic()
    box = api.create()
    first = time.monotonic()
    before = clocks()
    box.do("park")
    parked = time.monotonic()
    # Long enough to be told from the time that a park and a resume take.
    time.sleep(parked - begun + 2)
    resumed = time.monotonic()
    box.do("resume")
    moved = [now - then for now, then in zip(clocks(), before, strict=True)]
    whole = time.monotonic() - first
    box.remove()
    return moved, resumed - parked, whole


def test_the_monotonic_and_boot_clocks_stand_still_in_a_snapshot(box):
    moved, parked, whole = clocks_over_a_park(box.api)
    assert all(0 < seconds < whole - parked + 0.1 for seconds in moved), (moved, parked, whole)


def test_advance_clocks_moves_them_on_or_is_refused(unclone):
    if not back_end.is_firecracker_from(1, 16):
        unclone.refuses_setting("advance_clocks", "true")
        return
    moved, parked, whole = clocks_over_a_park(unclone.api(advance_clocks="true"))
    assert all(parked < seconds < whole + 1 for seconds in moved), (moved, parked, whole)
