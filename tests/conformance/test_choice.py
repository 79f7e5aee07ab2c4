"""What Unclone picks on a host with KVM, and a kernel that the operator picks."""

import os
import shutil
from pathlib import Path

import back_end
import pytest

pytestmark = pytest.mark.skipif(
    not back_end.USES_KVM, reason="in software emulation, test_back_ends does this"
)


def test_with_no_setting_the_best_back_end_is_picked_and_named(unclone):
    if not back_end.IS_FIRECRACKER and shutil.which("firecracker"):
        pytest.skip("Firecracker is on PATH, so QEMU is not the best here")
    expected = "Firecracker" if back_end.IS_FIRECRACKER else "QEMU"
    auto = {"UNCLONE_VMM": "auto", "UNCLONE_ACCEL": "auto"}
    assert unclone.doctor(env=auto)["vmm"]["detail"].startswith(expected)
    box = unclone.json("create", "base", env=auto)
    [said] = [line["message"] for line in unclone.log() if line["message"].startswith("using ")]
    assert said.startswith(f"using {expected} ")
    assert ", KVM, as " in said
    # Another back end could not have used the bake that was there.
    [bake] = unclone.json("snapshot", "ls")
    assert box["snapshot"] == bake["id"]
    assert bake["captured_on"]["vmm"].startswith(expected)
    unclone("rm", box["id"])


def test_the_operators_elf_kernel_boots_with_its_modules(unclone, tmp_path):
    usual = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "unclone"
    cache = Path(os.environ.get("UNCLONE_CACHE", usual))
    entry = max(cache.glob("kernel-*/vmlinuz"), key=lambda path: path.stat().st_mtime).parent
    # The mark tells it from the cached kernel.
    marked = (entry / "vmlinux").read_bytes().replace(b"debian-kernel@", b"operators-own@")
    (tmp_path / "vmlinux").write_bytes(marked)
    (tmp_path / "modules").mkdir()
    for module in (entry / "modules").iterdir():
        shutil.copy(module, tmp_path / "modules" / module.name.partition("-")[2])

    api = unclone.api(guest_kernel=f"{tmp_path}/vmlinux", guest_modules=f"{tmp_path}/modules")
    assert b"operators-own@" in api.create(memory_mib=128).read("/proc/version")
