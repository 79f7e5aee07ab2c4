"""Holds files of /data in every way, and says what it sees whenever it is asked."""

import fcntl
import json
import mmap
import os
from pathlib import Path

os.chdir("/data/work")
files = {name: os.open(name, os.O_RDWR) for name in ("changed", "renamed", "unlinked", "locked")}
mapped = mmap.mmap(files["changed"], 4)
fcntl.flock(files["locked"], fcntl.LOCK_EX)
Path("unlinked").unlink()
while True:
    order = Path("/run/asked").read_text().strip()
    if order == "scribble":
        mapped[:] = b"mine"
    seen = {name: os.pread(file, 100, 0).decode() for name, file in files.items()}
    seen |= {"mapped": mapped[:].decode(), "here": Path("renamed").exists()}
    Path("/run/answered").write_text(
        json.dumps(seen | {"size": os.fstat(files["changed"]).st_size})
    )
