"""The archive that the emulated host starts from."""

import shutil
import stat
from pathlib import Path

from .kernel import HostError, Kernel

# Those that mount the root, and those whose device files must exist. The rest load on demand.
MODULES = ["9p", "9pnet_virtio", "virtio_blk", "crc32c_generic", "ext4", "overlay"]
MODULES += ["kvm_amd", "tun", "fuse", "loop"]


def cpio_entry(name: str, mode: int, content: bytes = b"") -> bytes:
    """One member, in the "newc" format."""
    fields = [0, mode, 0, 0, 1, 0, len(content), 0, 0, 0, 0, len(name) + 1, 0]
    header = ("070701" + "".join(f"{field:08x}" for field in fields) + name + "\0").encode()
    return b"".join(part + bytes(-len(part) % 4) for part in (header, content))


def make_initramfs(kernel: Kernel) -> bytes:
    busybox = shutil.which("busybox")
    if busybox is None:
        raise HostError("there is no busybox; install busybox-static")
    files = {"init": Path(__file__).with_name("init.sh"), "busybox": Path(busybox)}
    for number, module in enumerate(kernel.in_load_order(MODULES)):
        files[f"modules/{number:02}-{module.name}"] = module
    entries = [cpio_entry("modules", stat.S_IFDIR | 0o755)]
    entries += [cpio_entry(name, stat.S_IFREG | 0o755, f.read_bytes()) for name, f in files.items()]
    return b"".join([*entries, cpio_entry("TRAILER!!!", 0)])
