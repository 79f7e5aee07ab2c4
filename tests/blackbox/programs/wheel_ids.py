"""Answers each line with IDs that a wheel written in Rust has made on two threads."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor

import uuid_utils

other = ThreadPoolExecutor(1)
while True:
    ids = {"main": uuid_utils.uuid4(), "other": other.submit(uuid_utils.uuid4).result()}
    print(json.dumps(ids, default=str), flush=True)
    sys.stdin.readline()
