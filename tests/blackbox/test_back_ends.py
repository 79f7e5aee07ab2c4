"""The choice of a VMM, the operator's own kernel, and what the doctor says of both.

Guests run on QEMU's emulator. The `firecracker` here is a script that only tells its versions.
"""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import back_end
import pytest
from harness import Unclone

RELEASES = "github.com/firecracker-microvm/firecracker/releases"
AUTO = {"UNCLONE_ACCEL": "auto"}
TRUSTED = {"UNCLONE_VMM": "firecracker", "UNCLONE_ACCEL": "kvm"}
RESEEDS = "dmesg | grep -c 'virtual machine fork' || true"

needs_kvm_device = pytest.mark.skipif(
    os.geteuid() != 0 or not os.access("/dev/kvm", os.W_OK),
    reason="no Firecracker is accepted without root and /dev/kvm",
)


@pytest.fixture
def bare(tmp_path):
    """An empty home and an empty cache, in which nothing boots unless a test names a kernel."""
    unclone = Unclone(tmp_path / "home")
    unclone.env["UNCLONE_CACHE"] = str(tmp_path / "cache")
    yield unclone
    unclone.close()


@pytest.fixture(scope="module")
def kernels(baked_home, tmp_path_factory):
    """Debian's kernel as an operator would have it, and copies that each lack something."""
    usual = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "unclone"
    cache = Path(os.environ.get("UNCLONE_CACHE", usual))
    entry = max(cache.glob("kernel-*/vmlinuz"), key=lambda path: path.stat().st_mtime).parent
    folder = tmp_path_factory.mktemp("kernels")
    shutil.copy(entry / "vmlinuz", folder / "bzImage")
    elf = (entry / "vmlinux").read_bytes()
    deaf = elf.replace(b"VM_GEN_COUNTER", b"NO_SUCH_DEVICE").replace(b"VMGENCTR", b"NOTHERE0")
    (folder / "no-vmgenid").write_bytes(deaf)
    (folder / "no-bss").write_bytes(elf.replace(b"Kernel bss", b"Kernel ???"))
    (folder / "modules").mkdir()
    for module in (entry / "modules").iterdir():
        shutil.copy(module, folder / "modules" / module.name.partition("-")[2])
    yield lambda name: {
        "UNCLONE_GUEST_KERNEL": str(folder / name),
        "UNCLONE_GUEST_MODULES": str(folder / "modules"),
    }
    shutil.rmtree(folder)


def firecracker(folder, version):
    program = folder / "firecracker"
    program.write_text(f'#!/bin/sh\necho "Firecracker v{version}"; echo v9.0.0\n')
    program.chmod(0o755)
    return {"UNCLONE_FIRECRACKER": str(program)}


def doctor(unclone, env=None):
    """Its checks by ID, and under "said" its progress."""
    done = unclone.attempt("doctor", "--json", env=env)
    checks = {check["id"]: check for check in json.loads(done.stdout)}
    missing = any(check["status"] == "missing" for check in checks.values())
    assert done.returncode == int(missing)
    return checks | {"said": done.stderr}


def finds(check, status, words):
    return check["status"] == status and words in check["detail"]


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        ({"UNCLONE_VMM": "xen"}, "none of qemu, firecracker, auto"),
        ({"UNCLONE_VMM": "firecracker"}, "Firecracker runs only on KVM"),
        ({"UNCLONE_GUEST_MODULES": "/lib/modules"}, "guest_modules needs the guest_kernel"),
        ({"UNCLONE_KVM_TRIAL_TIME": "0s"}, "from 1ms to 1h"),
    ],
)
def test_settings_that_no_host_could_meet_are_a_wrong_call(bare, env, cause):
    assert cause in bare.fails(2, "doctor", env=env)


def test_a_setting_that_the_vmm_cannot_honour_is_refused(bare):
    env = {"UNCLONE_ADVANCE_CLOCKS": "true"}
    refusal = "advance_clocks is set, but this host's VMM (QEMU"
    assert refusal in bare.fails(125, "run", "base", "--", "true", env=env)
    assert finds(doctor(bare, env)["vmm"], "missing", refusal)
    assert finds(doctor(bare)["vmm"], "ok", "as accel is set to tcg")


@pytest.mark.parametrize("vmm", ["auto", "firecracker"])
def test_a_firecracker_that_is_asked_for_and_missing_is_not_replaced(bare, vmm):
    env = AUTO | {"UNCLONE_VMM": vmm, "UNCLONE_FIRECRACKER": "/no/firecracker"}
    message = bare.fails(125, "run", "base", "--", "true", env=env)
    assert "/no/firecracker" in message
    assert RELEASES in message
    checks = doctor(bare, env)
    assert [checks[name]["status"] for name in ("vmm", "firecracker")] == ["missing", "missing"]
    assert RELEASES in checks["firecracker"]["fix"]


def test_the_doctor_downloads_no_kernel_to_try(bare):
    checks = doctor(bare, AUTO)
    assert finds(checks["guest_kernel"], "weak", "first use")
    assert finds(checks["vmgenid"], "weak", "not tried")
    assert checks["kvm"]["status"] == "weak"
    assert not Path(bare.env["UNCLONE_CACHE"]).exists()


@needs_kvm_device
@pytest.mark.parametrize(
    ("version", "lacks"),
    [("1.7.0", 3), ("1.8.0", 2), ("1.13.1", 2), ("1.14.0", 1), ("1.16.0", 0)],
)
def test_the_doctor_says_what_an_old_firecracker_lacks(bare, tmp_path, version, lacks):
    check = doctor(bare, firecracker(tmp_path, version))["firecracker"]
    assert finds(check, "weak" if lacks else "ok", version)
    features = ["advance_clocks", "free-page reporting", "vmgenid"]
    assert [feature for feature in features if feature in check["detail"]] == features[:lacks]


@needs_kvm_device
def test_a_host_with_firecracker_needs_no_qemu(bare, tmp_path):
    firecracker(tmp_path, "1.16.1")
    checks = doctor(bare, AUTO | {"PATH": str(tmp_path)})
    assert finds(checks["vmm"], "weak", "Firecracker 1.16.1")
    assert finds(checks["qemu"], "ok", "not needed")


@needs_kvm_device
def test_what_boots_no_kernel_is_passed_over_until_it_is_given_more_time(bare, kernels, tmp_path):
    bare.env |= AUTO | kernels("bzImage") | firecracker(tmp_path, "1.16.1")
    # This is refused once the choice is made, which spares the test a download and a bake.
    bare.env["UNCLONE_ADVANCE_CLOCKS"] = "true"

    def trials(time):
        env = {"UNCLONE_KVM_TRIAL_TIME": time}
        message = bare.fails(125, "audit", env=env)
        assert "software emulation) cannot" in message
        return message.count("to try KVM")

    # QEMU's hang is remembered. The script ends at once, so it is tried each time.
    assert [trials("1ms"), trials("1ms"), trials("2ms")] == [2, 1, 2]


@pytest.mark.slow
def test_the_doctor_proves_vmgenid_in_a_guest_and_remembers(bare, kernels):
    first, again = (doctor(bare, kernels("bzImage")) for _ in range(2))
    assert first["vmgenid"]["status"] == again["vmgenid"]["status"] == "ok"
    assert ("try vmgenid" in first["said"], again["said"]) == (True, "")
    elf = doctor(bare, kernels("no-vmgenid") | {"UNCLONE_KVM_TRIAL_TIME": "2s"})
    assert finds(elf["vmgenid"], "weak", "did not reseed after a restore; renewal does not depend")
    assert first["guest_kernel"]["status"] == "ok"
    assert finds(elf["guest_kernel"], "weak", "its layout is the same in every bake")


def test_a_file_that_is_no_kernel_is_named(bare):
    check = doctor(bare, {"UNCLONE_GUEST_KERNEL": __file__})["guest_kernel"]
    assert finds(check, "missing", "test_back_ends.py: it is neither an ELF file nor a bzImage")


@pytest.mark.slow
def test_a_kernel_whose_boot_id_cannot_be_found_is_refused(own_unclone, kernels):
    message = own_unclone.fails(125, "run", "base", "--", "true", env=kernels("no-bss"))
    assert "cannot find the guest kernel's boot ID" in message
    assert "/proc/iomem" in message


@pytest.mark.slow
def test_another_kernel_makes_new_bakes_and_leaves_snapshots_theirs(own_unclone, kernels):
    unclone = own_unclone
    [old_bake] = unclone.json("snapshot", "ls")
    parked = unclone("create", "base")
    unclone("park", parked)
    unclone("shutdown")
    unclone.env |= kernels("no-vmgenid")

    # Renewal is right without vmgenid.
    script = f"{RESEEDS}; python3 -c 'import os; print(os.urandom(16).hex())'"
    first, second = (unclone("run", "base", "--", "sh", "-c", script).split() for _ in range(2))
    assert first[0] == second[0] == "0"
    assert first[1] != second[1]
    assert old_bake["id"] not in {snapshot["id"] for snapshot in unclone.json("snapshot", "ls")}

    unclone("resume", parked)
    assert int(unclone("exec", parked, "--", "sh", "-c", RESEEDS)) > 0


@needs_kvm_device
def test_a_snapshot_of_another_back_end_says_what_brings_it_back(own_unclone, tmp_path):
    unclone = own_unclone
    parked = unclone("create", "base")
    unclone("park", parked)
    unclone("shutdown")

    env = TRUSTED | firecracker(tmp_path, "1.16.1")
    assert 'set vmm = "qemu" and accel = "tcg"' in unclone.fails(2, "resume", parked, env=env)
    # The template is baked anew, which this Firecracker is not up to.
    assert "baking base" in unclone.attempt("create", "base", env=env).stderr
    unclone("shutdown")

    unclone("resume", parked, env={"UNCLONE_VMM": "qemu"})
    assert unclone("exec", parked, "--", "echo", "back") == "back"


def renumbered_qemu(prefix, part):
    """The settings for a copy of QEMU in which that part of the version has another last digit."""
    program = Path(shutil.which("qemu-system-x86_64")).resolve()
    old = re.search(rb"version ([0-9.]+)", subprocess.check_output([program, "--version"]))[1]
    parts = old.split(b".")
    parts[part] = parts[part][:-1] + (b"8" if parts[part].endswith(b"9") else b"9")
    (prefix / "bin").mkdir(parents=True)
    for folder in ("lib", "share"):
        (prefix / folder).symlink_to(program.parents[1] / folder)
    copy = prefix / "bin" / "qemu-system-x86_64"
    copy.write_bytes(
        program.read_bytes().replace(b"version " + old, b"version " + b".".join(parts))
    )
    copy.chmod(0o755)
    return {"PATH": f"{copy.parent}:{os.environ['PATH']}"}


@pytest.mark.skipif(back_end.IS_FIRECRACKER, reason="it changes QEMU's version")
def test_a_snapshot_outlives_a_patch_of_the_vmm_and_names_any_other_version(own_unclone, tmp_path):
    unclone = own_unclone
    parked = unclone("create", "base")
    unclone("park", parked)
    unclone("shutdown")

    refusal = unclone.fails(2, "resume", parked, env=renumbered_qemu(tmp_path / "minor", 1))
    assert re.search(r"captured on qemu (\d+)\.\d+, and this host runs qemu \1\.\d+", refusal)
    assert unclone.vmms() == {}
    unclone("shutdown")

    unclone("resume", parked, env=renumbered_qemu(tmp_path / "patch", 2))
    assert unclone("exec", parked, "--", "echo", "back") == "back"


@pytest.mark.slow
@pytest.mark.skipif(back_end.IS_FIRECRACKER, reason="it changes QEMU's version")
def test_a_park_that_another_vmm_cannot_run_gives_its_files_back(own_unclone, tmp_path):
    unclone = own_unclone
    box = unclone.api().create()
    box.sh("echo unsynced > /srv/a")
    unclone("shutdown", "--park")
    unclone.env |= renumbered_qemu(tmp_path, 1)
    assert "--cold" in unclone.fails(2, "resume", box.id)
    unclone("resume", box.id, "--cold")
    # Its next daemon and its next snapshots know that it now runs on the new one.
    unclone.kill_daemon()
    unclone("park", box.id)
    unclone("resume", box.id)
    assert box.read("/srv/a") == b"unsynced\n"
