"""Which back end the tests run on, and how slow its host is.

UNCLONE_TEST_VMM is unset for QEMU in software emulation, `qemu-kvm`, or `firecracker` with the
program in UNCLONE_TEST_FIRECRACKER. UNCLONE_TEST_EMULATED_HOST=1 says that KVM itself is emulated.
"""

import functools
import os
import re
import shutil
import subprocess

import pytest

NAME = os.environ.get("UNCLONE_TEST_VMM", "")
IS_FIRECRACKER = NAME == "firecracker"
USES_KVM = NAME != ""
HOST_IS_EMULATED = os.environ.get("UNCLONE_TEST_EMULATED_HOST") == "1"
# The factor for every deadline.
SLOWNESS = 10 if HOST_IS_EMULATED else 1


def firecracker():
    found = shutil.which(os.environ.get("UNCLONE_TEST_FIRECRACKER", ""))
    if not found:
        raise pytest.UsageError("UNCLONE_TEST_FIRECRACKER must name the Firecracker program")
    return os.path.abspath(found)


@functools.cache
def is_firecracker_from(*version):
    """Asks the program itself, so that a test does not share a mistake with the product."""
    if not IS_FIRECRACKER:
        return False
    said = subprocess.check_output([firecracker(), "--version"], text=True)
    return tuple(map(int, re.search(r"v(\d+)\.(\d+)", said).groups())) >= version


def settings():
    """As environment variables."""
    if NAME == "":
        chosen = {"UNCLONE_ACCEL": "tcg"}
    elif NAME == "qemu-kvm":
        chosen = {"UNCLONE_VMM": "qemu", "UNCLONE_ACCEL": "kvm"}
    elif IS_FIRECRACKER:
        chosen = {"UNCLONE_VMM": "firecracker", "UNCLONE_FIRECRACKER": firecracker()}
    else:
        raise pytest.UsageError(f"UNCLONE_TEST_VMM is {NAME!r}, not qemu-kvm or firecracker")
    if HOST_IS_EMULATED:
        deadlines = {"RENEWAL_TIMEOUT": 20, "FREEZE_TIMEOUT": 10, "KVM_TRIAL_TIME": 8}
        chosen |= {f"UNCLONE_{name}": f"{s * SLOWNESS}s" for name, s in deadlines.items()}
    return chosen
