"""The emulated host's kernel: Debian's, unpacked and never installed."""

import fcntl
import lzma
import re
import shutil
import struct
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

# Debian 12's name, then that of later releases. The cloud flavour has no 9p.
PACKAGES = ("linux-image-6.12-amd64", "linux-image-amd64")
# The rest is for hardware. kvm_amd links against ccp.
USEFUL_MODULES = re.compile(
    r"(arch|crypto|fs|lib|mm|net|virt|drivers/(block|crypto/ccp|vhost|virtio))/.*|drivers/net/[^/]*"
)


class HostError(Exception):
    """The host failed, as opposed to the command in it."""


@dataclass(frozen=True)
class Kernel:
    folder: Path

    @property
    def image(self) -> Path:
        return self.folder / "vmlinux"

    @property
    def modules(self) -> Path:
        return next((self.folder / "lib/modules").iterdir())

    def in_load_order(self, names: list[str]) -> list[Path]:
        """The files of these modules and of those they need. One that is built in has none."""
        asked = ["--dirname", str(self.folder), "--set-version", self.modules.name]
        lines = output_of("modprobe", *asked, "--config=/dev/null", "--show-depends", "-a", *names)
        return [Path(file) for file in dict.fromkeys(re.findall(r"insmod (.*\.ko)", lines))]


def output_of(*command: str | Path, folder: Path | None = None) -> str:
    done = subprocess.run(
        command, cwd=folder, capture_output=True, text=True, timeout=1800, check=False
    )
    if done.returncode != 0:
        raise HostError(f"{command[0]} failed: {done.stderr.strip()}")
    return done.stdout


def newest_package() -> str:
    for name in PACKAGES:
        shown = subprocess.run(
            ["apt-cache", "show", "--no-all-versions", name],
            capture_output=True,
            text=True,
            check=False,
        )
        if found := re.search(r"^Depends: (linux-image-\S+)", shown.stdout, re.MULTILINE):
            return found[1]
    raise HostError(f"apt has neither {' nor '.join(PACKAGES)}; try 'apt-get update'")


def uncompressed(bzimage: bytes) -> bytes:
    """The ELF kernel inside, which spares the emulator seconds of decompressing at each boot."""
    setup_sectors = bzimage[0x1F1]
    offset, length = struct.unpack_from("<II", bzimage, 0x248)
    payload = bzimage[(setup_sectors + 1) * 512 + offset :][:length]
    if payload.startswith(b"\xfd7zXZ"):
        return lzma.LZMADecompressor().decompress(payload)
    # The build appends the uncompressed size, which zstd would take for another frame.
    return subprocess.check_output(["zstd", "--decompress", "--stdout"], input=payload[:-4])


def unpack(work: Path) -> Path:
    package = newest_package()
    print(f"emulated host: downloading {package}", file=sys.stderr)
    output_of("apt-get", "download", package, folder=work)
    output_of("dpkg-deb", "--extract", next(work.glob("*.deb")), work / "package")

    kernel = Kernel(work / "kernel")
    packed = next((work / "package").glob("**/lib/modules/*"))
    modules = kernel.folder / "lib/modules" / packed.name
    modules.mkdir(parents=True)
    kernel.image.write_bytes(uncompressed(next(work.glob("package/boot/vmlinuz*")).read_bytes()))
    for index in packed.glob("modules.*"):
        shutil.copy(index, modules)
    for file in packed.glob("kernel/**/*.ko.xz"):
        if USEFUL_MODULES.fullmatch(str(file.relative_to(packed / "kernel"))):
            target = modules / file.relative_to(packed).with_suffix("")
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(lzma.decompress(file.read_bytes()))
    output_of("depmod", "--basedir", kernel.folder, packed.name)
    return kernel.folder


def get_kernel(folder: Path) -> Kernel:
    """The kernel in this folder, which appears whole or not at all."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=folder.parent) as work:
                unpack(Path(work)).rename(folder)
    return Kernel(folder)
