"""What Unclone picks on a host with KVM, and a kernel that the operator picks."""

import os
import shutil
import struct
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
    # As a kernel's build leaves it, it ends with the section headers and has no relocations.
    headers, size, count = struct.unpack_from("<Q10xHH", marked, 40)
    (tmp_path / "vmlinux").write_bytes(marked[: headers + size * count])
    (tmp_path / "modules").mkdir()
    for module in (entry / "modules").iterdir():
        shutil.copy(module, tmp_path / "modules" / module.name.partition("-")[2])

    api = unclone.api(guest_kernel=f"{tmp_path}/vmlinux", guest_modules=f"{tmp_path}/modules")
    box = api.create(memory_mib=128)
    assert b"operators-own@" in box.read("/proc/version")
    assert box.sh("grep -m1 ' _text$' /proc/kallsyms").startswith("ffffffff81000000")
    assert "same in every bake" in unclone.doctor()["guest_kernel"]["detail"]
