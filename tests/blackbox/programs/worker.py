"""Draws in a worker of gunicorn, in the way of draws.py."""

import json
import random
import socket
import subprocess
import sys
import urllib.request


def application(_environment, start_response):
    start_response("200 OK", [])
    return [json.dumps({"unseeded_random": random.random()}).encode()]


if __name__ == "__main__":
    listener = socket.create_server(("127.0.0.1", 0))
    options = ["--timeout=0", f"--bind=fd://{listener.fileno()}", f"--pythonpath={sys.path[0]}"]
    subprocess.Popen(
        [sys.executable, "-m", "gunicorn", *options, "worker:application"],
        pass_fds=[listener.fileno()],
    )
    while True:
        with urllib.request.urlopen(f"http://127.0.0.1:{listener.getsockname()[1]}") as reply:
            print(reply.read().decode(), flush=True)
        if not sys.stdin.readline():
            break
