"""The audit's probe for bson's ObjectId, without the time that it starts with."""

import importlib
import sys

bson = importlib.import_module("bson")


def report() -> None:
    print(f"python_object_id={bson.ObjectId().binary[4:].hex()}", flush=True)


report()
for _request in sys.stdin:
    report()
