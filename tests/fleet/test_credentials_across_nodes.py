"""A credential follows its sandbox to another node, and a change on any node holds on all."""

import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from cluster import SERVICES
from sites import curl

PORT = 8443


@pytest.fixture
def heard(fleet, tmp_path):
    """The keys that a server beside the database has got. Each node trusts it."""
    keys = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            keys.append(self.headers["X-Key"])
            self.send_response(204)
            self.end_headers()

    request = "openssl req -x509 -nodes -subj /CN=a -keyout key -out crt"
    request += f" -addext subjectAltName=IP:{SERVICES}"
    subprocess.run(request.split(), cwd=tmp_path, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "crt", tmp_path / "key")
    with fleet.hub.call(lambda: ThreadingHTTPServer((SERVICES, PORT), Handler)) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for node in fleet.nodes:
            node.api(egress_ca=str(tmp_path / "crt"))
        fleet.settle()
        yield keys
        server.shutdown()


def test_it_works_on_each_node_and_a_rotation_reaches_them_all(fleet, heard):
    def key_from(box):
        assert curl(box, f"https://{SERVICES}:{PORT}") == ""
        return heard[-1]

    binding = {"hosts": [f"{SERVICES}:{PORT}"], "header": "X-Key"}
    fleet.a.owner("PUT", "/credentials/api", {"value": "the-first-value"} | binding)
    box = fleet.b.create(credentials=[{"name": "api", "budget": 9}], network={"allow": [SERVICES]})
    assert key_from(box) == "the-first-value"
    fleet.c.owner("PUT", "/credentials/api", {"value": "the-second-value"})
    assert key_from(box) == "the-second-value"
    box.do("park")
    fleet.a("resume", box.id, "--node", "c")
    assert (fleet.node_of(box), key_from(box)) == (fleet.c, "the-second-value")
    [use] = fleet.a.json("credential", "ls", "--sandbox", box.id)
    assert (use["requests"], use["budget"]) == (3, 6)
    fleet.b("credential", "rm", "api")
    assert key_from(box) is None
