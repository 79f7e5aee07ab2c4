"""A relay from loopback to a daemon's Unix socket, which spoils the requests that it is told to.

`GET /plan/A,B` names the faults of the next requests, and returns the requests since the last plan.
After a fault that ends in `+quit`, nothing listens any more.
"""

import contextlib
import json
import socket
import socketserver
import threading
import time


def answer(status, body, *headers):
    head = [f"HTTP/1.1 {status} X", f"Content-Length: {len(body)}", "Connection: close", *headers]
    return "\r\n".join([*head, "", body]).encode()


def refusal(code, seconds):
    body = json.dumps({"error": {"code": code, "message": "injected"}})
    return answer(429, body, f"Retry-After: {seconds}")


# The daemon never sees these requests.
REFUSALS = {"busy": refusal("busy", 1), "full": refusal("over_quota", 3600)}
# The daemon does the work, and the client gets this in place of the answer.
SUBSTITUTES = {"lose": b"", "gateway": answer(502, "<h1>Bad Gateway</h1>")}
SUBSTITUTES |= {"foreign": answer(200, '{"items": 1}')}
# A command's stream is ended that many seconds after its first line.
SILENCES = {"drop": 0, "idle": 1.3}


class Relay(socketserver.StreamRequestHandler):
    def handle(self):
        head = list(iter(lambda: self.rfile.readline().rstrip(b"\r\n"), b""))
        if not head:
            return
        method, target, _ = head[0].decode().split(" ")
        proxy = self.server
        if target.startswith("/plan/"):
            seen, proxy.seen = proxy.seen, []
            proxy.faults = target.removeprefix("/plan/").split(",")
            self.wfile.write(answer(200, json.dumps(seen)))
            return
        proxy.seen.append(f"{method} {target.partition('?')[0].rpartition('/')[2]}")
        fault = proxy.faults.pop(0) if proxy.faults else ""
        if fault.endswith("+quit"):
            fault = fault.removesuffix("+quit")
            proxy.shutdown()
            proxy.socket.close()
        with contextlib.suppress(OSError):
            if fault in REFUSALS:
                self.wfile.write(REFUSALS[fault])
                self.rfile.read()
            else:
                self.forward(head, fault)
        with contextlib.suppress(OSError):
            self.connection.shutdown(socket.SHUT_RDWR)

    def forward(self, head, fault):
        head = [line for line in head if not line.lower().startswith(b"connection:")]
        with socket.socket(socket.AF_UNIX) as daemon:
            daemon.connect(str(self.server.home / "unclone.sock"))
            daemon.sendall(b"\r\n".join([*head, b"Connection: close", b"", b""]))
            threading.Thread(target=self.pass_body, args=[daemon], daemon=True).start()
            passed = b""
            while piece := daemon.recv(4096):
                if fault not in SUBSTITUTES:
                    self.wfile.write(piece)
                if fault in SILENCES and b'"start"' in piece:
                    time.sleep(SILENCES[fault])
                    break
                # "cut" ends an answer after its first line of output, or a few KiB.
                passed += piece if fault == "cut" else b""
                if b'"}\n' in passed.partition(b'"stdout"')[2] or len(passed) > 4096:
                    break
            self.wfile.write(SUBSTITUTES.get(fault, b""))
            daemon.shutdown(socket.SHUT_RDWR)

    def pass_body(self, daemon):
        with contextlib.suppress(OSError, ValueError):
            while piece := self.rfile.read1():
                daemon.sendall(piece)


class FaultyProxy(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, home):
        super().__init__(("127.0.0.1", 0), Relay)
        self.home = home
        self.faults = []
        self.seen = []
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def server_close(self):
        self.shutdown()
        super().server_close()

    @contextlib.contextmanager
    def injecting(self, faults, expected):
        """Requires that the client makes just these requests meanwhile."""
        self.faults, self.seen = faults.split(","), []
        yield
        assert self.seen == expected
