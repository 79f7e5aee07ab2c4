"""What guests say of themselves, over their own network, and a checker for it.

A lineage is a snapshot that allows one live descendant. Each restore and capture gives a guest
another generation, so two of a lineage's generations at one time are two descendants.
"""

import collections
import contextlib
import socket
import threading
import time

from cluster import RECORDER

PORT = 7000
WITNESS = f"""
import itertools, os, socket, sys, time
for number in itertools.count():
    generation = open("/run/unclone/generation").read().split()
    lineage = "-" if os.path.exists("/run/secrets/is_a_fork") else sys.argv[1]
    after = open("/run/unclone/generation").read().split()
    try:
        with socket.socket(type=socket.SOCK_DGRAM) as line:
            if generation == after:
                text = f"{{lineage}} {{'-'.join(generation)}} {{number}}"
                line.sendto(text.encode(), ("{RECORDER}", {PORT}))
    except OSError:
        pass
    time.sleep(0.2)
"""
NETWORK = {"allow": [RECORDER]}


class Ledger:
    def __init__(self, hub):
        self.socket = hub.call(lambda: socket.socket(type=socket.SOCK_DGRAM))
        self.socket.bind((RECORDER, PORT))
        self.socket.settimeout(0.2)
        self.lock = threading.Lock()
        # By lineage and generation: when each of its numbers first arrived.
        self.heard = collections.defaultdict(lambda: collections.defaultdict(dict))
        self.listening = True
        self.thread = threading.Thread(target=self.listen, daemon=True)
        self.thread.start()

    def listen(self):
        while self.listening:
            with contextlib.suppress(TimeoutError):
                lineage, generation, number = self.socket.recv(1000).decode().split()
                with self.lock:
                    self.heard[lineage][generation].setdefault(number, time.monotonic())

    def close(self):
        self.listening = False
        self.thread.join()
        self.socket.close()

    def lives(self, lineage):
        """When each generation was first and last heard, in order."""
        with self.lock:
            # A capture may have held its last word back, for its successor to send.
            times = [sorted(words.values())[:-1] for words in self.heard[lineage].values()]
        return sorted((words[0], words[-1]) for words in times if words)

    def last_heard(self, lineage):
        return max((end for _, end in self.lives(lineage)), default=0)

    def overlaps(self, lineage):
        """For each generation that began before an earlier one had ended, by how many seconds."""
        found, latest = [], 0
        for start, end in self.lives(lineage):
            if start < latest:
                found.append(min(latest, end) - start)
            latest = max(latest, end)
        return found
