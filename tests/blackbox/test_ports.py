"""Sandboxes' ports: the proxy, who gets through it, waking, and port-forward."""

import base64
import contextlib
import hashlib
import http.client
import json
import os
import select
import socket
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest
from harness import eventually, memory_of
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from api import Api, Sandbox, race

NOBODY = "sb_0123456789abcdef"
# The ports of programs/servers.py.
WEB, WEB6, WEB_OWN, ECHO, ENDS_FIRST, NEVER_ACCEPTS = 8000, 8001, 8002, 7000, 7001, 7002


class Site:
    """A sandbox's ports, as a client on TCP sees them."""

    def __init__(self, box, url):
        self.box = box
        self.url = url
        self.address = ("127.0.0.1", httpx.URL(url).port)
        self.token = box.record["access_token"]
        self.http = httpx.Client(timeout=90, trust_env=False)

    def host(self, port=WEB):
        return f"{port}-{self.box.id.replace('_', '-')}.localhost:{self.address[1]}"

    def visit(self, path="/", headers=None, port=WEB, method="GET", **options):
        """With no credential but what `headers` has."""
        self.http.cookies.clear()
        headers = {"Host": self.host(port)} | (headers or {})
        return self.http.request(method, self.url + path, headers=headers, **options)

    def ask(self, path="/", headers=None, **options):
        return self.visit(path, {"Unclone-Token": self.token} | (headers or {}), **options)

    def say(self, answer, times=1, **options):
        return self.ask("/say", {"Say": answer.hex(), "Times": str(times)}, **options)

    def notes(self):
        return self.ask().json()["notes"]

    def head(self, line, *more, port=WEB):
        lines = [line, f"Host: {self.host(port)}", f"Unclone-Token: {self.token}", *more]
        return "".join(f"{line}\r\n" for line in [*lines, ""]).encode()

    def dial(self, first=b""):
        peer = socket.create_connection(self.address, timeout=90)
        peer.sendall(first)
        return peer

    def talk(self, request):
        with self.dial(request) as peer:
            return rest_of(peer)

    def tunnel(self, port):
        line = f"GET /v1{self.box.path}/ports/{port}/tunnel HTTP/1.1"
        upgrade = "Connection: Upgrade\r\nUpgrade: tcp"
        peer = self.dial(f"{line}\r\nX-API-Key: {self.token}\r\n{upgrade}\r\n\r\n".encode())
        return peer, int(read_until(peer, b"\r\n\r\n").split()[1])

    def websocket(self, headers, **options):
        uri = f"ws://{self.host()}/socket"
        return connect(uri, sock=self.dial(), additional_headers=headers, **options)

    def allow(self, port=WEB, **rule):
        return self.box.api("PUT", f"{self.box.path}/ports/{port}", rule)


def rest_of(peer):
    with peer.makefile("rb") as stream:
        return stream.read()


def read_until(peer, end):
    data = b""
    while not data.endswith(end):
        byte = peer.recv(1)
        assert byte, data
        data += byte
    return data


def echoes(peer, data):
    peer.sendall(data)
    return read_until(peer, data) == data


def error_of(response):
    return f"{response.status_code} {response.json()['error']['message']}"


def headers_seen(response):
    return {name.lower(): value for name, value in response.json()["headers"]}


def listener_of(unclone):
    return [line.get("url") for line in unclone.log() if line["message"] == "serving"][-1]


@pytest.fixture(scope="module")
def keys(unclone):
    unclone.api(listen="0")
    return {name: unclone("key", "create", "--tenant", name) for name in ("ada", "bob")}


@pytest.fixture(scope="module")
def shared_site(unclone, keys):
    box = Api(unclone.home, key=keys["ada"]).create()
    box.write("/servers.py", (Path(__file__).parent / "programs" / "servers.py").read_bytes())
    with box.stream(["python3", "/servers.py"]) as lines:
        assert [next(lines)["type"] for _ in range(2)] == ["start", "stdout"]
    return Site(box, listener_of(unclone))


@pytest.fixture
def site(shared_site):
    yield shared_site
    box = shared_site.box
    for rule in box.api("GET", f"{box.path}/ports")["items"]:
        box.api("DELETE", f"{box.path}/ports/{rule['port']}")


@contextlib.contextmanager
def forwarding(unclone, box, *ports, flags=(), **options):
    """Yields the local addresses."""
    arguments = [*flags, box.id, *(f"0:{port}" for port in ports)]
    with unclone.start("port-forward", *arguments, **options) as command:
        try:
            lines = [command.stdout.readline().decode().split() for _ in ports]
            assert [line[1:] for line in lines] == [["->", str(port)] for port in ports]
            assert all(line[0].startswith("127.0.0.1:") for line in lines)
            yield [("127.0.0.1", int(line[0].split(":")[1])) for line in lines]
        finally:
            command.terminate()
        assert command.wait(30) == 143


def test_a_port_is_reached_by_its_url_by_headers_and_on_the_unix_socket(unclone, site):
    url = unclone("port", site.box.id, WEB)
    assert url == f"http://{site.host()}"
    target = "/a/../%zz%00//b?x=%2F&x"
    curl = ["curl", "-sS", "--noproxy", "*", "--path-as-is", "-H", "@-", url + target]
    token = f"Unclone-Token: {site.token}".encode()
    seen = json.loads(subprocess.run(curl, input=token, capture_output=True, check=True).stdout)
    assert seen["line"] == f"GET {target} HTTP/1.1"

    for host in (site.host().upper(), site.host().split(":")[0]):
        assert site.ask("/v1/health", {"Host": host}).json()["line"] == "GET /v1/health HTTP/1.1"
    by_header = {"Unclone-Sandbox": site.box.id, "Unclone-Port": str(WEB)}
    response = site.ask("/", by_header | {"Host": "localhost"})
    assert response.json()["at"] == "127.0.0.1"
    assert response.headers["content-security-policy"] == "sandbox"
    assert "Unclone-Sandbox" in response.headers["vary"]
    assert Api(unclone.home).attempt("GET", "/x", headers=by_header).json()["at"] == "127.0.0.1"
    # A page cannot leave its own port by adding the headers.
    assert site.ask("/", by_header, port=WEB6).json()["at"] == "::1"
    assert site.ask(port=WEB_OWN).json()["at"] == "192.0.2.7"
    assert "Unclone-Sandbox" in error_of(site.ask("/", {"Host": "localhost", "Unclone-Port": "1"}))
    assert error_of(site.ask(port=65536)) == "400 a port is a number from 1 to 65535"


def test_a_port_is_private_until_its_tenant_makes_it_public(unclone, site, keys):
    for headers, status in [
        ({}, 401),
        ({"Unclone-Token": "x"}, 401),
        ({"Unclone-Token": keys["bob"]}, 404),
    ]:
        real = site.visit("/", headers)
        absent = site.visit("/", headers | {"Host": f"80-{NOBODY.replace('_', '-')}.localhost"})
        assert real.status_code == absent.status_code == status
        assert real.text.replace(site.box.id, NOBODY) == absent.text
    assert site.visit("/", {"Authorization": f"Bearer {keys['ada']}"}).status_code == 401
    assert site.visit("/", {"Unclone-Token": keys["ada"]}).status_code == 200

    holder = Api(url=site.url, key=site.token)
    path = f"{site.box.path}/ports/{WEB}"
    holder.refused("403 forbidden", "PUT", path, {"public": True})
    holder.refused("403 forbidden", "DELETE", path)
    assert not holder("GET", path)["public"]
    unclone("port", site.box.id, WEB, "--public")
    assert [(p["port"], p["public"], p["wake"]) for p in unclone.json("port", site.box.id)] == [
        (WEB, True, False)
    ]
    assert site.visit().status_code == 200
    assert site.visit(port=WEB6).status_code == 401
    Api(url=site.url).refused("401 unauthenticated", "GET", f"{path}/tunnel")
    unclone("port", site.box.id, WEB, "--private")
    assert site.visit().status_code == 401
    assert unclone.json("port", site.box.id) == []


def test_the_guest_learns_who_asks_and_gets_none_of_our_credentials(unclone, site, keys):
    own = {"Authorization": "Bearer the-apps-own", "Cookie": "a=1; unclone-port=1.2; b=2"}
    lies = {"X-Forwarded-For": "lie", "X_Forwarded_For": "lie", "Forwarded": "for=lie"}
    local = {"Connection": "X-Hop, X-Forwarded-For, Upgrade", "X-Hop": "lie", "Upgrade": "h2c"}
    response = site.ask("/private-path", own | lies | local | {"X-API-Key": keys["ada"]})
    seen = headers_seen(response)
    assert seen["authorization"] == "Bearer the-apps-own"
    assert seen["cookie"] == "a=1; b=2"
    assert [seen[f"x-forwarded-{x}"] for x in ("for", "host", "proto")] == [
        "127.0.0.1",
        site.host(),
        "http",
    ]
    for text in ("lie", "h2c", site.token, keys["ada"]):
        assert text not in str(seen)
    assert "authorization" not in headers_seen(
        site.ask("/", {"Authorization": f"Bearer {site.token}"})
    )
    log = unclone.log()
    assert (log[-1]["route"], log[-1]["sandbox"], log[-1]["port"]) == ("port", site.box.id, WEB)
    assert not any(text in str(log) for text in ("private-path", site.token, keys["ada"]))


def test_a_browser_gets_a_cookie_for_one_port_that_other_origins_cannot_use(unclone, site):
    link = unclone("port", site.box.id, WEB, "--login").removeprefix(f"http://{site.host()}")
    assert site.token.split(".")[1] not in link
    assert site.visit(link, port=WEB6).status_code == 401
    assert site.visit(link.replace("pass=1", "pass=2")).status_code == 401
    followed = site.visit(link)
    assert (followed.status_code, followed.headers["location"]) == (303, "/")
    cookie, *attributes = followed.headers["set-cookie"].split("; ")
    assert set(attributes) == {"Path=/", "Max-Age=43200", "HttpOnly", "SameSite=Lax"}
    jar = {"Cookie": f"unclone-port=planted; {cookie}"}
    page = site.visit("/", jar)
    assert "cookie" not in headers_seen(page)
    assert page.headers["cross-origin-resource-policy"] == "same-origin"
    assert site.visit("/", jar, port=WEB6).status_code == 401
    assert site.visit("/", {"Cookie": f"unclone-port={link.split('=')[1]}"}).status_code == 401
    assert site.visit(f"/v1{site.box.path}", jar | {"Host": "localhost"}).status_code == 401

    own, sibling = f"http://{site.host()}", f"http://{site.host(WEB6)}"
    for method, headers, status in [
        ("POST", {"Origin": own, "Sec-Fetch-Site": "same-origin"}, 200),
        ("GET", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 200),
        ("POST", {"Origin": sibling}, 403),
        ("POST", {"Origin": "null"}, 403),
        ("GET", {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "script"}, 403),
        ("GET", {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"}, 403),
    ]:
        assert site.visit("/", jar | headers, method=method).status_code == status, headers
    with site.websocket(jar, origin=own) as websocket:
        assert websocket.recv(60) == "hello"
    with pytest.raises(InvalidStatus, match="403"):
        site.websocket(jar, origin=sibling)

    cookies = ["a=1; Domain=localhost; Secure", "unclone-port=x", "domain=2;Path=/"]
    head = "".join(f"Set-Cookie: {line}\r\n" for line in cookies)
    answer = site.say(f'HTTP/1.1 200 OK\r\n{head}Clear-Site-Data: "*"\r\n\r\n'.encode())
    assert answer.headers.get_list("set-cookie") == ["a=1; Secure", "domain=2;Path=/"]
    assert "clear-site-data" not in answer.headers


def test_websockets_events_and_bodies_flow_at_once(site):
    with site.websocket({"Unclone-Token": site.token}) as websocket:
        assert websocket.recv(60) == "hello"
        for message in ("text", b"\0\xff"):
            websocket.send(message)
            assert websocket.recv(60) == message
    assert websocket.close_code == 1000

    with site.dial(site.head("GET /events HTTP/1.1")) as peer:
        read_until(peer, b"data: first\n\n")
        assert "events" not in site.notes()
    eventually(lambda: "events" in site.notes(), "the server sees that the client has left")

    # More than all the buffers on the way hold, so it passes only if both directions run together.
    data = os.urandom(6 << 20)
    with (
        site.dial(site.head("POST /echo HTTP/1.1", "Transfer-Encoding: chunked")) as peer,
        ThreadPoolExecutor() as pool,
    ):
        peer.sendall(b"4\r\nping\r\n")
        response = http.client.HTTPResponse(peer)
        response.begin()
        assert response.read(4) == b"ping"
        sent = pool.submit(peer.sendall, b"%x\r\n%s\r\n0\r\n\r\n" % (len(data), data))
        assert response.read() == data
        sent.result()


def test_node_takes_what_the_proxy_sends(site):
    server = "http.createServer((q, a) => q.pipe(a)).listen(3000, 'localhost', () => console.log())"
    with site.box.stream(["node", "-e", server]) as lines:
        process = next(lines)["process"]["pid"]
        assert next(lines)["type"] == "stdout"
    data = os.urandom(100_000)
    for content in (data, iter([data[:10], data[10:]])):
        assert site.ask(port=3000, method="POST", content=content).content == data
    assert site.ask(port=3000, method="HEAD").status_code == 200
    site.box.sh(f"kill {process}")


def test_each_kind_of_response_is_framed_rightly_on_one_connection(site):
    def ask(method, answer, *more):
        return site.head(f"{method} /say HTTP/1.1", f"Say: {answer.hex()}", *more)

    ok, five = b"HTTP/1.1 200 OK\r\n", b"Content-Length: 5\r\n\r\n"
    chunked, extra = b"Transfer-Encoding: chunked\r\n\r\n", b"HTTP/1.1 200 Smuggled\r\n\r\n"
    hint = b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n"
    repeated = b"HTTP/1.1 299 Odd\r\nSet-Cookie: a=1\r\nSet-Cookie: b=2\r\n"
    with site.dial() as peer:
        for method, answer, expected in [
            ("HEAD", ok + five + b"hello", ok + five),
            ("GET", b"HTTP/1.1 204 None\r\n" + five + b"hello", b"HTTP/1.1 204 None\r\n\r\n"),
            ("GET", b"HTTP/1.1 304 Same\r\n" + five + extra, b"HTTP/1.1 304 Same\r\n" + five),
            ("GET", hint + ok + five + b"hello" + extra, hint + ok + five + b"hello"),
            ("GET", b"HTTP/1.0 200 OK\r\n\r\nhi", ok + chunked + b"2\r\nhi\r\n0\r\n\r\n"),
            (
                "GET",
                repeated + chunked + b"2;x=y\r\nhi\r\n0\r\nA: b\r\n\r\n" + extra,
                repeated + chunked + b"2\r\nhi\r\n0\r\n\r\n",
            ),
        ]:
            peer.sendall(ask(method, answer))
            assert read_until(peer, expected[-7:]) == expected
        peer.sendall(site.head("POST / HTTP/1.1", "Expect: 100-continue", "Content-Length: 2"))
        assert read_until(peer, b"\r\n\r\n") == b"HTTP/1.1 100 Continue\r\n\r\n"
        # Requests that follow a good one are checked and routed on their own.
        stranger = f"GET / HTTP/1.1\r\nHost: {site.host()}\r\n\r\n".encode()
        peer.sendall(b"hi" + stranger + b"GET /v1/health HTTP/1.1\r\nConnection: close\r\n\r\n")
        _, first, second, third = rest_of(peer).split(b"HTTP/1.1 ")
        assert b'"body": "hi"' in first
        assert second.startswith(b"401")
        assert b'"status":"ok"' in third

    answer = hint + ok + chunked + b"2\r\nhi\r\n0\r\n\r\n"
    old = site.talk(site.head("GET /say HTTP/1.0", f"Say: {answer.hex()}"))
    assert old == ok + b"Connection: close\r\n\r\nhi"


def test_a_request_whose_end_is_in_doubt_is_refused(site):
    chunked = "Transfer-Encoding: chunked"
    for line, *more in [
        ("POST / HTTP/1.1", "Content-Length: 5", chunked),
        ("POST / HTTP/1.1", "Content-Length: 5", "Content-Length: 6"),
        ("POST / HTTP/1.1", "Transfer-Encoding: gzip"),
        ("POST / HTTP/1.1", "Transfer-Encoding: x", "Content-Length: 5"),
        ("POST / HTTP/1.1", "Transfer-Encoding : chunked"),
        ("POST / HTTP/1.0", chunked),
        ("GET / HTTP/1.1", "Host: localhost"),
        ("GET / HTTP/1.1", "A: b\nC: d"),
    ]:
        answer = site.talk(site.head(line, *more) + b"0\r\n\r\nGET /v1/health HTTP/1.1\r\n\r\n")
        assert answer.startswith(b"HTTP/1.1 400 "), more
        assert answer.count(b"\r\n\r\n") == 1
    assert site.talk(site.head("POST / HTTP/1.1", chunked) + b"zz\r\n\r\n").startswith(
        b"HTTP/1.1 400 "
    )
    assert site.talk(site.head("GET / HTTP/1.1", *["A: b"] * 8000)).startswith(b"HTTP/1.1 413 ")
    framing = {"Connection": "Content-Length"}
    assert site.ask("/", framing, method="POST", content=b"kept").json()["body"] == "kept"


def test_a_server_that_fails_gives_a_clear_error(site):
    assert error_of(site.ask(port=9)) == "502 nothing listens on port 9"
    assert error_of(site.ask("/deaf", {"Unclone-Timeout": "1"})).startswith(
        "504 the server did not answer within 1"
    )
    ok = b"HTTP/1.1 200 OK\r\n"
    for answer, times, cause in [
        (b"x", 0, "without an answer"),
        (b"SSH-2.0-OpenSSH\r\n", 1, "not valid HTTP"),
        (ok + b"Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n", 1, "not valid HTTP"),
        (b"HTTP/1.1 200 O", 3000, "larger than"),
        (b"HTTP/1.1 101 Switching\r\nUpgrade: x\r\n\r\n", 1, "unasked"),
        (b"HTTP/1.1 102 Processing\r\n\r\n", 200, "interim"),
    ]:
        received = site.talk(
            site.head(
                "GET /say HTTP/1.1", f"Say: {answer.hex()}", f"Times: {times}", "Connection: close"
            )
        )
        assert b"HTTP/1.1 502 " in received
        assert cause.encode() in received
    for cut in (
        b"Content-Length: 9\r\n\r\nhalf",
        b"Transfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n",
    ):
        with pytest.raises(httpx.RemoteProtocolError):
            site.say(ok + cut)


def test_a_side_that_never_reads_stops_the_other_and_nothing_else(unclone, site):
    before = memory_of(unclone.daemon(), "RssAnon")
    with (
        site.dial(site.head("POST /deaf HTTP/1.1", f"Content-Length: {1 << 40}")) as writer,
        site.dial(site.head("GET /flood HTTP/1.1")),
    ):
        sent = 0
        while select.select([], [writer], [], 1)[1]:
            sent += writer.send(bytes(65536))
            assert sent < 32 << 20
        counts = []

        def flood_has_stopped():
            counts.append(site.notes().get("flood"))
            return len(counts) > 3 and counts[-1] and counts[-1] == counts[-4]

        eventually(flood_has_stopped, "the server has to wait")
        assert counts[-1] < 32 << 20
        assert memory_of(unclone.daemon(), "RssAnon") - before < 16
        assert site.box.sh("echo alive") == "alive"


def test_connections_are_limited_and_leave_room_for_commands(site):
    with contextlib.ExitStack() as peers:
        statuses = []
        for _ in range(260):
            peer, status = site.tunnel(NEVER_ACCEPTS)
            peers.enter_context(peer)
            statuses.append(status)
            # An orderly end would leave it half open, for the server to end.
            peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, b"\1" + bytes(7))
        assert set(statuses) == {101, 429}
        assert 250 <= statuses.count(101) <= 256
        assert site.box.sh("echo alive") == "alive"
    eventually(lambda: site.ask().status_code == 200, "there is room again")


def check_forwarding(unclone, site, name, **options):
    with forwarding(unclone, site.box, ECHO, ENDS_FIRST, 9, **options) as (echo, ends, nothing):

        def converse(size=1000):
            data = b"anything" + os.urandom(size)
            with socket.create_connection(echo, 90) as peer, ThreadPoolExecutor() as pool:
                answer = pool.submit(rest_of, peer)
                peer.sendall(data)
                peer.shutdown(socket.SHUT_WR)
                return answer.result() == data + b"bye"

        with socket.create_connection(echo, 90) as idle:
            assert all(race(12, converse))
            assert converse(1 << 20)
            assert echoes(idle, b"still here")
        eventually(lambda: site.notes().get("still he") == "ended", "the server sees an end")
        with socket.create_connection(ends, 90) as peer:
            assert rest_of(peer) == b"that is all"
            peer.sendall(name.encode())
        eventually(lambda: name in site.notes(), "the server hears what came after its own end")
        with pytest.raises(ConnectionResetError), socket.create_connection(nothing, 90) as peer:
            peer.recv(1)


def test_port_forward_carries_many_connections_and_their_half_closes(unclone, site, keys):
    check_forwarding(unclone, site, "local")
    assert "[LOCAL:]REMOTE" in unclone.fails(2, "port-forward", site.box.id, "80:0")
    assert "in use" in unclone.attempt("port-forward", site.box.id, f"{site.address[1]}:80").stderr
    stranger = {"UNCLONE_URL": site.url, "UNCLONE_API_KEY": keys["bob"]}
    assert "no sandbox" in unclone.fails(2, "port-forward", site.box.id, "0:80", env=stranger)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can connect as another user")
def test_a_forwarded_port_is_closed_to_the_machines_other_users(unclone, site):
    def served(user, *flags, **options):
        with forwarding(unclone, site.box, ENDS_FIRST, flags=flags, **options) as [(host, port)]:
            read = ["bash", "-c", 'cat <"/dev/tcp/$0/$1"', host, str(port)]
            done = subprocess.run(read, user=user, capture_output=True, timeout=90, check=False)
        return done.stdout == b"that is all"

    assert served(0)
    assert not served(65534)
    assert served(65534, env={"SUDO_UID": "65534"})
    assert served(65534, "--any-user")


def log_in(site, link):
    """The header with the cookie that it sets, or None if it is refused."""
    cookie = site.visit(link.split(site.host())[1]).headers.get("set-cookie")
    return cookie and {"Cookie": cookie.split(";")[0]}


def open_stream(site, target, headers, until=b"\r\n\r\n"):
    lines = [f"GET {target} HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items())]
    peer = site.dial("\r\n".join([*lines, "", ""]).encode())
    assert read_until(peer, until).split()[1] in (b"200", b"101")
    return peer


def follow_site(site, headers):
    return open_stream(site, "/events", {"Host": site.host()} | headers, b"first\n\n")


def ends(peer, patience):
    """Whether the daemon ends the connection before it has been quiet for that many seconds."""
    peer.settimeout(patience)
    try:
        while peer.recv(65536):
            pass
    except (TimeoutError, ConnectionResetError) as error:
        return isinstance(error, ConnectionResetError)
    return True


class Holder:
    """Has a key of its own, and uses all that the key gets it."""

    def __init__(self, unclone, site, process):
        made = unclone.json("key", "create", "--tenant", "ada")
        self.site, self.id, self.key = site, made["id"], made["key"]
        api, path = Api(url=site.url, key=self.key), site.box.path
        # Each is got with the one before.
        first = api("GET", path)["access_token"]
        by_token = Api(url=site.url, key=first)
        self.token = by_token("GET", path)["access_token"]
        self.link = by_token("POST", f"{path}/ports/{WEB}/login")["url"]
        self.cookie = log_in(site, self.link)
        e2b = api.http.post(f"{site.url}{path}/connect", json={"timeout": 3600}).json()
        self.traffic = {"E2B-Traffic-Access-Token": e2b["trafficAccessToken"]}
        self.envd = {"X-Access-Token": e2b["envdAccessToken"]}
        digest = hashlib.sha256(f"/servers.py:read::{e2b['envdAccessToken']}".encode()).digest()
        self.signed = {
            "path": "/servers.py",
            "signature": "v1_" + base64.b64encode(digest).decode().rstrip("="),
        }

        by_key, upgrade = {"X-API-Key": self.key}, {"Connection": "Upgrade", "Upgrade": "tcp"}
        output = f"/v1{path}/processes/{process}/output"
        self.streams = {
            "events": open_stream(site, "/v1/events", by_key),
            "output": open_stream(site, output, {"X-API-Key": self.token}),
            "tunnel": open_stream(site, f"/v1{path}/ports/{ECHO}/tunnel", by_key | upgrade),
            "port by key": follow_site(site, {"Unclone-Token": self.key}),
            "port by cookie": follow_site(site, self.cookie),
            "port by traffic token": follow_site(site, self.traffic),
        }

    def statuses(self):
        site = self.site
        return {
            "token": Api(url=site.url, key=self.token).attempt("GET", site.box.path).status_code,
            "port": site.visit("/", {"Unclone-Token": self.token}).status_code,
            "link": 200 if log_in(site, self.link) else 401,
            "cookie": site.visit("/", self.cookie).status_code,
            "traffic": site.visit("/", self.traffic).status_code,
            "envd": site.visit("/files?path=/servers.py", self.envd, port=49983).status_code,
            "signed": site.visit("/files", port=49983, params=self.signed).status_code,
            "signed, no name": site.http.get(f"{site.url}/files", params=self.signed).status_code,
        }


def test_all_that_a_key_was_given_or_has_open_ends_with_it(unclone, site):
    process = site.box.start("sleep 600")
    removed, kept = (Holder(unclone, site, process) for _ in range(2))
    assert set(removed.statuses().values()) == {200}
    unclone("key", "rm", removed.id)
    assert {name for name, status in removed.statuses().items() if status != 401} == set()
    for name, peer in removed.streams.items():
        with peer:
            assert ends(peer, 15), name

    assert set(kept.statuses().values()) == {200}
    assert echoes(kept.streams["tunnel"], b"still open")
    for name, peer in kept.streams.items():
        with peer:
            assert not ends(peer, 0.2), name
    unclone("key", "rm", kept.id)
    posing = removed.token.replace(removed.id, "owner")
    assert site.visit("/", {"Unclone-Token": posing}).status_code == 401


def test_logins_can_be_revoked(unclone, site):
    link = unclone("port", site.box.id, WEB, "--login")
    cookie = log_in(site, link)
    with follow_site(site, cookie) as page, follow_site(site, {"Unclone-Token": site.token}) as own:
        unclone("port", site.box.id, WEB6, "--logout")
        assert site.visit("/", cookie).status_code == 200
        unclone("port", site.box.id, WEB, "--logout")
        assert site.visit("/", cookie).status_code == 401
        assert not log_in(site, link)
        assert ends(page, 15)
        assert not ends(own, 0.2)
    fresh = log_in(site, unclone("port", site.box.id, WEB, "--login"))
    both = {"Cookie": f"{cookie['Cookie']}; {fresh['Cookie']}"}
    assert site.visit("/", both).status_code == 200
    unclone("port", site.box.id, WEB, "--logout")
    assert site.visit("/", both).status_code == 401


def test_strangers_are_cut_off_when_a_port_is_made_private(site):
    site.allow(public=True)
    with follow_site(site, {}) as stranger:
        assert not ends(stranger, 2)
        site.allow(public=False)
        assert ends(stranger, 15)


def test_a_parent_keeps_its_connections_and_a_restored_sandbox_does_not(site):
    site.allow(public=True)
    peer, _ = site.tunnel(ECHO)
    with peer, ThreadPoolExecutor() as pool:
        assert echoes(peer, b"session1")
        forking = pool.submit(site.box.fork)
        while not forking.done():
            assert echoes(peer, os.urandom(16))
        child = Site(forking.result()[0], site.url)
        assert eventually(lambda: child.notes().get("session1"), "the clone notices") == "reset"
        assert child.visit().status_code == 401
        assert child.visit("/", {"Unclone-Token": site.token}).status_code == 404
        child.box.remove()

        mark = site.box.checkpoint()
        assert echoes(peer, b"still the parent's")
        assert "session1" not in site.notes()
        site.box.do("rollback", snapshot=mark)
        with pytest.raises(ConnectionResetError):
            peer.recv(1)
    assert eventually(lambda: site.notes().get("session1"), "the server notices") == "reset"
    assert site.visit().status_code == 200


def test_requests_wake_a_parked_sandbox_once_and_only_where_allowed(unclone, site):
    box = site.box
    box.do("park")
    assert "is parked" in error_of(site.ask())
    unclone("port", box.id, WEB, "--wake")
    assert site.visit().status_code == 401
    assert site.ask(port=WEB6).status_code == 409
    assert box.inspect()["state"] == "parked"

    def visit():
        return site.talk(site.head("GET / HTTP/1.0"))[:12]

    # More than may wait for a sandbox's turn.
    assert set(race(70, visit)) == {b"HTTP/1.1 200"}
    assert len(box.api.events(type="restore", sandbox=box.id, detail="resume")) == 1


def test_ports_work_without_a_listener_and_over_tls(unclone, site, keys):
    """It restarts the daemon, so it comes last."""
    box = Sandbox(unclone.api(scrub_interval="1d"), site.box.record)
    assert "serve --listen" in unclone.fails(2, "port", box.id, WEB)
    assert unclone.json("port", box.id, WEB)["url"] is None

    cert, key = (unclone.home.parent / name for name in ("cert.pem", "key.pem"))
    request = (
        "openssl req -x509 -newkey ed25519 -nodes -subj /CN=t -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run(
        [*request.split(), "-out", cert, "-keyout", key], check=True, capture_output=True
    )
    unclone.api(listen="0", tls_cert=str(cert), tls_key=str(key), port_domain="boxes.test")
    secure = Site(box, listener_of(unclone))
    secure.http = httpx.Client(trust_env=False, verify=ssl.create_default_context(cafile=cert))
    secure.host = lambda port=WEB: Site.host(secure, port).replace("localhost", "boxes.test")
    link = unclone("port", box.id, WEB, "--login")
    assert link.startswith(f"https://{secure.host()}/")
    cookie = secure.visit(link.split(secure.host())[1]).headers["set-cookie"]
    assert cookie.startswith("__Host-")
    assert cookie.endswith("; Secure")
    page = secure.visit("/", {"Cookie": cookie.split(";")[0]})
    assert headers_seen(page)["x-forwarded-proto"] == "https"
    remote = {
        "UNCLONE_URL": secure.url,
        "UNCLONE_API_KEY": keys["ada"],
        "UNCLONE_CA_CERT": str(cert),
    }
    check_forwarding(unclone, secure, "remote", env=remote)

    unclone.api(listen="0", tls_proxy_port=443)
    behind = Site(box, listener_of(unclone))
    behind.host = lambda port=WEB: Site.host(behind, port).split(":")[0]
    link = unclone("port", box.id, WEB, "--login")
    assert link.startswith(f"https://{behind.host()}/")
    cookie = log_in(behind, link)
    assert cookie["Cookie"].startswith("__Host-")
    assert headers_seen(behind.visit("/", cookie))["x-forwarded-proto"] == "https"
