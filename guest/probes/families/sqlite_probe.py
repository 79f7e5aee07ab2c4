"""SQLite's generator, through Python's module."""

import sqlite3
import sys

database = sqlite3.connect(":memory:")

while True:
    number, blob = database.execute("select random(), hex(randomblob(16))").fetchone()
    print(f"sqlite_random={number}\tsqlite_randomblob={blob}", flush=True)
    if not sys.stdin.readline():
        break
