"""What a child gets from its parent, and what the parent keeps."""

import base64
import contextlib
import os
import socket
from concurrent.futures import ThreadPoolExecutor

from back_end import SLOWNESS

from api import output_of

MACHINE = """
    hostname; cat /etc/machine-id /proc/sys/kernel/random/boot_id /etc/ssh/ssh_host_ed25519_key.pub
    cat /proc/sys/net/ipv4/tcp_fastopen_key /run/unclone/generation /proc/sys/kernel/random/uuid"""
ECHO = """
import socket
server = socket.create_server(("127.0.0.1", 7000))
print("ready", flush=True)
peer = server.accept()[0]
while data := peer.recv(1 << 16):
    peer.sendall(data)"""


def test_memory_processes_and_disk_are_from_one_instant(box):
    # The counter is always on the disk before it is in memory, and never more than one ahead.
    program = """
import os, select, sys
n, fd = 0, os.open('/srv/count', os.O_WRONLY | os.O_CREAT | os.O_APPEND | os.O_DSYNC)
print('ready', flush=True)
while not select.select([0], [], [], 0)[0]:
    os.write(fd, b'x'); n += 1
os.system('echo 3 > /proc/sys/vm/drop_caches')
print(n > 0, open('/srv/count').read() == 'x' * n)"""
    process = box.start(["python3", "-c", program], stdin=True)
    box.sh("until [ -s /srv/count ]; do sleep 0.1; done")
    for sandbox in [*box.fork(2), box]:
        sandbox.send(process, b"\n")
        with sandbox.attach(process) as lines:
            assert output_of(lines)[0] == b"ready\nTrue True\n"


def test_children_are_machines_of_their_own_and_the_parent_keeps_its_identity(box):
    before = box.sh(MACHINE).splitlines()
    children = box.fork(2) + box.fork(identity="replay")
    after = box.sh(MACHINE).splitlines()
    assert len(after) == len(before) == 7
    assert after[:4] == before[:4]
    for values in zip(after, *(child.sh(MACHINE).splitlines() for child in children), strict=True):
        assert len(set(values)) == 4
    assert not set(after[4:]) & set(before[4:])
    assert children[0].sh("hostname") == children[0].id.replace("_", "-")
    assert len({sandbox.record["access_token"] for sandbox in [box, *children]}) == 4


def test_identical_children_share_everything_and_it_is_logged(box):
    identity = MACHINE.removesuffix(" /proc/sys/kernel/random/uuid")
    before = box.sh(identity)
    children = box.fork(2, identity="identical")
    assert [child.sh(identity) for child in children] == [before, before]
    assert children[0].record["renewal"]["steps"] == []
    [event] = box.api.events(type="restore", sandbox=children[0].id)
    assert "identical" in event["detail"]


def test_a_family_diverges_and_keeps_its_ancestors_state(box):
    def note(sandbox, word):
        sandbox.sh(f"echo {word} | tee -a /srv/disk >>/run/memory; sync")

    def notes(sandbox):
        return sandbox.sh(
            "echo 1 >/proc/sys/vm/drop_caches; cmp /srv/disk /run/memory; cat /srv/disk"
        ).split()

    last = box
    for depth in range(4):
        note(last, depth)
        parent, [last] = last, last.fork()
        if parent is not box:
            parent.remove()
    note(box, "parent")
    [sibling] = box.fork()
    note(sibling, "sibling")
    last.do("park")
    last.do("resume")
    assert notes(last) == ["0", "1", "2", "3"]
    assert notes(box) == ["0", "parent"]
    assert notes(sibling) == ["0", "parent", "sibling"]
    assert [step["kind"] for step in last.inspect()["lineage"]] == ["fork"] * 4 + ["template"]


@contextlib.contextmanager
def echo_port(unclone, box):
    """Yields a function that sends new bytes to a server in the guest, and expects them back."""
    with box.stream(["python3", "-S", "-c", ECHO]) as lines:
        assert [next(lines)["type"] for _ in range(2)] == ["start", "stdout"]
    with socket.socket(socket.AF_UNIX) as peer, peer.makefile("rb") as answers:
        peer.settimeout(90 * SLOWNESS)
        peer.connect(str(unclone.home / "unclone.sock"))
        head = "Host: unclone\r\nConnection: Upgrade\r\nUpgrade: tcp"
        peer.sendall(f"GET /v1{box.path}/ports/7000/tunnel HTTP/1.1\r\n{head}\r\n\r\n".encode())
        assert answers.readline().split()[1] == b"101"
        while answers.readline().strip():
            pass

        def exchange():
            data = os.urandom(20_000)
            peer.sendall(data)
            assert answers.read(len(data)) == data

        yield exchange


def test_the_parents_open_streams_lose_and_repeat_nothing(unclone, box):
    expected = b"".join(b"%d\n" % number for number in range(1, 500_001))
    received = bytearray()
    forks = 0
    with (
        echo_port(unclone, box) as exchange,
        box.api.lines("GET", f"{box.path}/files/watch", params={"path": "/srv"}) as changes,
        box.stream("seq 500000; cat", stdin=True) as lines,
        ThreadPoolExecutor(1) as thread,
    ):
        assert next(changes) == {"type": "start"}
        process = next(lines)["process"]["id"]
        while len(received) < len(expected):
            received += base64.b64decode(next(lines)["data"])
            if len(received) > forks * 1_000_000:
                forking = thread.submit(box.fork)
                while not forking.done():
                    exchange()
                forking.result()[0].remove()
                box.files("POST", "/link", path=f"/srv/{forks}", target="x")
                forks += 1
        exchange()
        box.send(process, b"input too", close=True)
        received += output_of(lines)[0]
        box.files("POST", "/link", path="/srv/end", target="x")
        created = []
        while "/srv/end" not in created:
            if (change := next(changes))["type"] == "created":
                created.append(change["path"])
    assert forks == 4
    assert received == expected + b"input too"
    # A link is made under another name first.
    assert [path for path in created if "/." not in path] == [
        f"/srv/{n}" for n in [*range(4), "end"]
    ]


def test_a_guest_that_floods_its_console_is_captured_cleanly(box):
    flood = box.start("exec yes chatter > /dev/ttyS0")
    [child] = box.fork()
    child.do(f"processes/{flood}/signal", signal="KILL")
    child.sh("echo still alive > /dev/ttyS0; stty -F /dev/ttyS0 drain")
    assert b"still alive" in child.api("GET", f"{child.path}/logs")
    assert len(box.api("GET", f"{box.path}/logs")) <= 64 << 10
