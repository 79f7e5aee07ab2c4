"""Web sites on a lab's internet, and proxies to reach them by."""

import base64
import contextlib
import json
import os
import select
import socket
import subprocess
import threading

from harness import ROOT
from lab import NAMES, ONE
from talking import PROGRAMS

#: Their certificate is for these, and www.one.test is not among them.
CERTIFIED = ["DNS:one.test", "DNS:two.test", "DNS:hidden.test", f"IP:{ONE}"]
#: A guest's curl is quick with one of these, where the whole store takes it seconds to read.
UNCLONES = "--cacert /usr/local/share/ca-certificates/unclone.crt"
SITES_OWN = "--cacert /srv/site.crt"


class Sites(contextlib.ExitStack):
    """See programs/sites.js. They listen on every address of the internet."""

    def __init__(self, lab, folder):
        super().__init__()
        self.folder = folder
        self.certificate = folder / "site.crt"
        (folder / "files").mkdir()
        (folder / "files/note").write_text("a private note")
        (folder / "keys").write_text("")
        script = f"""
            openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=sites \
              -addext subjectAltName={",".join(CERTIFIED)} -keyout site.key -out site.crt
            git init -q files; git -C files add note
            git -C files -c user.name=test -c user.email=test@one.test commit -qm note
            git clone -q --bare files repo.git"""
        subprocess.run(["sh", "-ec", script], cwd=folder, check=True, capture_output=True)
        modules = {"NODE_PATH": str(ROOT / "build/tools/node_modules")}
        command = [*lab.internet.prefix, "node", PROGRAMS / "sites.js", folder]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        server = self.enter_context(subprocess.Popen(command, env=os.environ | modules, **pipes))
        assert server.stdout.readline() == b"ready\n"

    def accept(self, *keys):
        (self.folder / "keys").write_text("\n".join(keys))

    def heard(self):
        return [json.loads(line) for line in (self.folder / "heard").read_text().splitlines()]

    def last_token(self):
        return self.heard()[-1]["headers"].get("authorization", "").removeprefix("Bearer ")

    def introduce(self, box):
        box.write("/srv/site.crt", self.certificate.read_bytes())
        return box


def curl(box, arguments, trust=UNCLONES):
    """Its output with its errors."""
    return box.sh(f"curl -sS -m 120 {trust} {arguments} || :")


def refusals(box):
    return [event["detail"] for event in box.api.events(sandbox=box.id, type="egress")]


class Proxy:
    """HTTP's and SOCKS5's on one port of the lab's internet. Only it knows hidden.test."""

    USER, PASSWORD, PORT = "clerk", "open:sesame-4711", 3128

    def __init__(self, lab):
        self.lab = lab
        self.asked = []
        self.listener = lab.internet.call(lambda: socket.create_server(("", self.PORT)))
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                client = self.listener.accept()[0]
                threading.Thread(target=self.serve, args=[client], daemon=True).start()

    def connect(self, how, host, port):
        self.asked.append(f"{how} {host}:{port}")
        address = ({"hidden.test": ONE} | NAMES).get(host, host)
        return self.lab.internet.call(lambda: socket.create_connection((address, int(port))))

    def by_socks(self, client):
        client.sendall(b"\5\2")
        expected = b"".join(bytes([len(x)]) + x.encode() for x in (self.USER, self.PASSWORD))
        if client.recv(600) != b"\1" + expected:
            raise PermissionError
        client.sendall(b"\1\0")
        order = client.recv(600)
        host = order[5:-2].decode() if order[3] == 3 else socket.inet_ntoa(order[4:8])
        server = self.connect("SOCKS", host, int.from_bytes(order[-2:]))
        client.sendall(b"\5\0\0\1" + bytes(6))
        return server

    def by_http(self, client, head):
        if base64.b64encode(f"{self.USER}:{self.PASSWORD}".encode()) not in head:
            client.sendall(b"HTTP/1.1 407 Who?\r\n\r\n")
            raise PermissionError
        method, target, rest = head.decode().split(" ", 2)
        place, _, path = target.removeprefix("http://").partition("/")
        server = self.connect(method, *place.rsplit(":", 1))
        if method == "CONNECT":
            client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        else:
            server.sendall(f"{method} /{path} {rest}".encode())
        return server

    def serve(self, client):
        with client, contextlib.suppress(OSError):
            first = client.recv(9999)
            with (
                self.by_socks(client)
                if first[:1] == b"\5"
                else self.by_http(client, first) as server
            ):
                other = {client: server, server: client}
                while data := (source := select.select(other, [], [])[0][0]).recv(65536):
                    other[source].sendall(data)

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()
