"""Boots the emulated host for one command.

They talk through a shared folder, the job: `script` goes in, and `stdout`, `stderr` and `status`
come out. Unlike a serial port, a file loses nothing when the power goes.
"""

import os
import re
import shlex
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from .initramfs import make_initramfs
from .kernel import HostError, Kernel, output_of

SCRATCH_BYTES = 32 << 30
# A boot takes a tenth of this. One that hangs is made again.
BOOT_SECONDS = 120
BOOTS = 3
PROCESSOR = ",".join(
    [
        # Five-level paging and "rep movsb" are fast on silicon and slow in the emulator.
        "max,la57=off,erms=off,fsrm=off",
        # QEMU 7.2 does not show a nested guest's XSETBV to KVM, so that guest cannot use these.
        "avx=off,avx2=off,fma=off,f16c=off,vaes=off",
    ]
)
KERNEL_ARGUMENTS = [
    "console=ttyS0 quiet panic=-1 nr_cpus=1",
    # KVM gives guests the real time only if the host's clock is the TSC.
    "tsc=reliable clocksource=tsc",
    # While it runs a nested guest, QEMU 7.2 can miss an interrupt until the next one comes. With a
    # timer that is set anew for each tick, none may ever come.
    "nohz=off highres=off",
    # These guard or watch a real host, and cost much in emulation.
    "mitigations=off init_on_alloc=0 nowatchdog audit=0 cryptomgr.notests",
    "transparent_hugepage=always",
]
# The script is a file, so the rest of the environment, which may hold secrets, stays out of it.
INHERITED = re.compile(r"PATH|HOME|LANG|XDG_CACHE_HOME|UNCLONE_CACHE|UNCLONE_TEST_\w+")
ENVIRONMENT = {
    "TMPDIR": "/scratch/tmp",
    # Hides SSSE3. The emulator hashes three times as fast with plain integers.
    "OPENSSL_ia32cap": "~0x20000000000:~0",
}


@dataclass(frozen=True)
class Host:
    kernel: Kernel
    scratch: Path
    writable: list[Path]
    memory_mib: int


def job_script(host: Host, command: list[str]) -> str:
    """What the first process runs once the machine's files are its root."""
    modules = host.kernel.modules
    inherited = {name: value for name, value in os.environ.items() if INHERITED.fullmatch(name)}
    environment = [f"{name}={value}" for name, value in (inherited | ENVIRONMENT).items()]
    steps = [
        ["mkdir", "-p", "/lib/modules"],
        ["rm", "-rf", f"/lib/modules/{modules.name}"],
        ["ln", "-s", str(modules), "/lib/modules/"],
        *(
            ["mount", "-t", "9p", "-o", "trans=virtio,msize=512000", f"writable{n}", str(folder)]
            for n, folder in enumerate(host.writable)
        ),
        ["cd", str(Path.cwd())],
    ]
    run = shlex.join(["/usr/bin/env", "-i", *environment, *command])
    return "\n".join(
        [
            "set -e",
            *map(shlex.join, steps),
            "set +e",
            ": >/dev/job/booted",
            f"{run} >>/dev/job/stdout 2>>/dev/job/stderr",
            "echo $? >/dev/job/status",
            "poweroff -f\n",
        ]
    )


def escaped(path: Path) -> str:
    """In QEMU's options a comma ends a value, unless it is doubled."""
    return str(path).replace(",", ",,")


def share(tag: str, folder: Path, *options: str) -> tuple[str, str]:
    fixed = f"local,mount_tag={tag},path={escaped(folder)},security_model=none,multidevs=remap"
    return "-virtfs", ",".join([fixed, *options])


def emulator_command(host: Host, job: Path) -> list[str]:
    options = [
        ("-machine", "q35,sata=off,smbus=off,smm=off,i8042=off,vmport=off"),
        ("-accel", "tcg,tb-size=1024"),
        ("-cpu", PROCESSOR),
        # With two, under QEMU 7.2, the kernel can panic while it patches its own code.
        # With no room for a second, a locked instruction is no barrier, which virtio's queues need.
        ("-smp", "1,maxcpus=2"),
        ("-m", str(host.memory_mib)),
        ("-display", "none"),
        ("-nic", "none"),
        ("-serial", f"file:{job / 'console'}"),
        ("-kernel", str(host.kernel.image)),
        ("-initrd", str(job / "initramfs")),
        ("-append", " ".join(KERNEL_ARGUMENTS)),
        ("-drive", f"file={escaped(host.scratch)},format=raw,if=virtio,cache=unsafe,discard=on"),
        share("machine", Path("/"), "readonly=on"),
        share("job", job),
        *(share(f"writable{n}", folder) for n, folder in enumerate(host.writable)),
    ]
    # The emulator ends with this program, however that ends.
    command = ["setpriv", "--pdeathsig", "KILL", "qemu-system-x86_64", "-nodefaults", "-no-reboot"]
    return command + [word for option in options for word in option]


def make_scratch(disk: Path) -> None:
    unfinished = disk.with_name(disk.name + ".new")
    with unfinished.open("wb") as file:
        file.truncate(SCRATCH_BYTES)
    output_of("mkfs.ext4", "-q", "-E", "assume_storage_prezeroed=1", unfinished)
    unfinished.rename(disk)


def relay_output(emulator: subprocess.Popen[bytes], job: Path, seconds: float) -> bool:
    """Copies the command's output until the emulator ends. False if the time ran out first."""
    start = time.monotonic()
    with (job / "stdout").open("rb") as stdout, (job / "stderr").open("rb") as stderr:
        while True:
            ended = emulator.poll() is not None
            for source, sink in ((stdout, sys.stdout), (stderr, sys.stderr)):
                sink.buffer.write(source.read())
                sink.buffer.flush()
            allowed = seconds if (job / "booted").exists() else min(seconds, BOOT_SECONDS)
            if ended or time.monotonic() > start + allowed:
                return ended
            time.sleep(0.1)


def run(host: Host, job: Path, command: list[str], seconds: float) -> int:
    """The command's exit status. `job` is an empty folder."""
    if not host.scratch.exists():
        make_scratch(host.scratch)
    (job / "initramfs").write_bytes(make_initramfs(host.kernel))
    (job / "script").write_bytes(os.fsencode(job_script(host, command)))
    for name in ("stdout", "stderr", "status", "console"):
        (job / name).touch()

    for _ in range(BOOTS):
        with subprocess.Popen(emulator_command(host, job), stdin=subprocess.DEVNULL) as emulator:
            try:
                ended = relay_output(emulator, job, seconds)
            finally:
                emulator.kill()
        if ended or (job / "booted").exists():
            break
    if status := (job / "status").read_text():
        return int(status)
    cause = "it stopped before the command ended" if ended else f"stopped after {seconds:g} s"
    if not (job / "booted").exists():
        cause = "it did not boot"
    console = (job / "console").read_text(errors="replace").splitlines()[-60:]
    if console:
        cause = "\n  ".join([f"{cause}; its console ends with:", *console])
    raise HostError(cause)
