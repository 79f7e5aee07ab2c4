"""Changes /data without rest until /run/stop appears, in ways that show a call lost or repeated."""

import os
import sys
from pathlib import Path

name = sys.argv[1]
log = os.open("/data/log", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
folder = Path("/data", name)
count = 0
while not Path("/run/stop").exists():
    folder.mkdir()
    os.close(os.open(folder / "a", os.O_CREAT | os.O_EXCL))
    (folder / "a").rename(folder / "b")
    (folder / "b").unlink()
    folder.rmdir()
    os.write(log, f"{name} {count} {'x' * 3000}\n".encode())
    count += 1
print(count)
