"""Runs a command as root on an emulated host that has KVM and no network.

The command starts in this folder, with PATH, HOME, UNCLONE_CACHE and UNCLONE_TEST_* as they are
here. It sees this machine's files, and its changes to them are dropped. /scratch is an ext4 disk,
and holds TMPDIR. The exit status is the command's, or 125 if the host failed.
"""

import argparse
import os
import signal
import sys
import tempfile
from pathlib import Path

from .kernel import HostError, get_kernel
from .machine import Host, run

BUILD = Path(__file__).resolve().parents[3] / "build"


def absolute(text: str) -> Path:
    return Path(text).resolve()


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="emulated_host", description=__doc__)
    add = parser.add_argument
    add("--writable", type=absolute, action="append", default=[], help="keep changes to a folder")
    add("--scratch", type=absolute, help="keep the scratch disk in this file")
    add("--seconds", type=float, default=3600, help="stop the host after this long")
    add("--memory", type=int, default=4096, help="in MiB")
    add("command", nargs="+")
    return parser.parse_args()


def main() -> int:
    asked = parse_arguments()
    # A user's PATH may lack mkfs.ext4 and modprobe.
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    # Unwinding removes the scratch disk.
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        kernel = get_kernel(BUILD / "tools/host-kernel")
        with tempfile.TemporaryDirectory(prefix="emulated-host-", dir=BUILD) as job:
            scratch = asked.scratch or Path(job, "scratch")
            host = Host(kernel, scratch, asked.writable, asked.memory)
            return run(host, Path(job), asked.command, asked.seconds)
    except (HostError, OSError) as error:
        print(f"emulated host: {error}", file=sys.stderr)
        return 125


sys.exit(main())
