"""As busy.py, for PyTorch and ObjectId. One thread makes and frees generators among its data."""

import json
import mmap
import os
import sys
import threading
import time

import torch
from bson import ObjectId

KEPT = 20
SEVENS = torch.rand(700, generator=torch.Generator().manual_seed(7))


def churn():
    """A freed generator's memory goes to the next one, which is seeded, and to plain data."""
    own = torch.Generator()
    own.seed()
    value = torch.rand(1, dtype=torch.float64, generator=own).item()
    del own
    seeded, data = torch.Generator().manual_seed(7), bytearray(2600)
    if not torch.rand(700, generator=seeded).equal(SEVENS) or any(data):
        print("its data has changed", file=sys.stderr, flush=True)
        os._exit(1)
    return value


DRAWS = {
    "rand": lambda: torch.rand(500, dtype=torch.float64)[0].item(),
    "churn": churn,
    "object_id": lambda: ObjectId().binary[4:].hex(),
}
with open("/run/unclone/generation", "rb") as file:
    generation = mmap.mmap(file.fileno(), 32, access=mmap.ACCESS_READ)
first = {name: {} for name in DRAWS}


def draw_forever(name):
    while True:
        values = first[name].setdefault(generation[:], [])
        values += [DRAWS[name]()][: KEPT - len(values)]


for name in DRAWS:
    threading.Thread(target=draw_forever, args=[name], daemon=True).start()
while True:
    while any(len(values.get(generation[:], ())) < KEPT for values in first.values()):
        time.sleep(0.01)
    print(json.dumps({name: values[generation[:]] for name, values in first.items()}), flush=True)
    sys.stdin.readline()
