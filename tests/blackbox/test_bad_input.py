"""Wrong requests, slow clients and guests that misbehave."""

import contextlib
import os
import resource
import signal
import socket

import pytest
from harness import eventually
from openapi_spec_validator import validate
from prometheus_client.parser import text_string_to_metric_families

from api import SPEC


def connect(unclone):
    client = socket.socket(socket.AF_UNIX)
    client.settimeout(30)
    client.connect(str(unclone.home / "unclone.sock"))
    return client


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (
            b'{"template": "base", "tll_seconds": 1}',
            "unknown field 'tll_seconds'; did you mean 'ttl_seconds'?",
        ),
        (b'{"template": "base"', "not valid JSON"),
        (b'{"template": "\xff"}', "not valid JSON"),
        (b"[]", "must be a JSON object"),
        (b"[" * 100_000, "nests deeper"),
        (b"{}", "either template or snapshot"),
        (b'{"template": 7}', "template must be a string"),
        (b'{"template": "base", "ttl_seconds": 1e999}', "too large"),
        (b'{"template": "base", "ttl_seconds": -1}', "ttl_seconds must be"),
        (b'{"template": "base", "cpus": 1.5}', "cpus must be a whole number"),
        (b'{"template": "base", "identity": "same"}', "none of fresh, replay, identical"),
        (b'{"template": "base", "env": {"A=B": "c"}}', "a variable's name"),
        (b'{"template": "base", "labels": {"a": 1}}', "labels must be an object"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_create_is_refused_with_its_cause(api, body, expected):
    assert expected in api.refused("400 invalid_request", "POST", "/sandboxes", content=body)
    assert api.ids() == []


def test_other_wrong_requests_have_stable_codes(api, box):
    api.refused("413 too_large", "POST", "/sandboxes", content=b" " * (2 << 20))
    api.refused("413 too_large", "POST", "/sandboxes", content=iter([b" " * (1 << 20)] * 2))
    api.refused("413 too_large", "GET", "/health", headers={"X": "x" * 40_000})
    api.refused("404 not_found", "GET", "/sandboxes/sb_0123456789abcdef")
    api.refused("404 not_found", "GET", "/sandboxes/..%2Fkeys")
    api.refused("404 not_found", "GET", "/nothing")
    api.refused("404 not_found", "GET", f"{box.path}/processes/99/output")
    api.refused("405 method_not_allowed", "PUT", "/sandboxes")
    api.refused("400 invalid_request", "GET", "/sandboxes", params={"colour": "red"})
    api.refused("400 invalid_request", "GET", "/sandboxes", params={"limit": 0})
    box.refuses("409 conflict", "resume")
    assert "unknown field 'memory'" in box.refuses("400 invalid_request", "park", memory=False)
    box.refuses("400 invalid_request", "fork", count=100_000)
    box.refuses("400 invalid_request", "exec", command=[])


@pytest.mark.parametrize("request_text", [b"\0\1\2\r\n\r\n", b"GET /v1/%zz HTTP/1.1\r\n\r\n"])
@pytest.mark.usefixtures("api")
def test_what_is_not_http_gets_a_400(unclone, request_text):
    with connect(unclone) as client:
        client.sendall(request_text)
        assert client.recv(4096).startswith(b"HTTP/1.1 400 ")


def test_slow_clients_hold_up_nobody(unclone, box):
    idlers = [connect(unclone) for _ in range(200)]
    for client in idlers:
        client.sendall(b"POST /v1/sandboxes HTTP/1.1\r\nContent-Length: 100\r\n\r\n{")
    with box.stream("yes"):
        assert box.fork()[0].sh("echo served") == box.sh("echo served")
    for client in idlers:
        client.close()


def test_connections_stop_at_a_quarter_of_the_open_files(own_unclone):
    def is_served(client):
        with contextlib.suppress(ConnectionError):
            client.sendall(b"GET /v1/sandboxes HTTP/1.1\r\n\r\n")
            return client.recv(4096).startswith(b"HTTP/1.1 200")
        return False

    unclone, files = own_unclone, resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    if files < 18_000:
        pytest.skip("this needs a limit of 18,000 open files")
    resource.setrlimit(resource.RLIMIT_NOFILE, (files, files))
    unclone.command = ["prlimit", "--nofile=18000", *unclone.command]
    unclone("ls")
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(connect(unclone)) for _ in range(4501)]
        assert [is_served(clients[at]) for at in (4500, 4490)] == [False, True]
    eventually(lambda: unclone.attempt("ls").returncode == 0, "they have closed")


def test_one_sandbox_cannot_take_all_connections(unclone, api, box):
    process = box.start("sleep 600")
    clients = []
    while not clients or clients[-1].recv(12) == b"HTTP/1.1 200":
        clients.append(connect(unclone))
        clients[-1].sendall(
            f"GET /v1{box.path}/processes/{process}/output HTTP/1.1\r\n\r\n".encode()
        )
        assert len(clients) <= 257
    box.refuses("429 busy", "exec", command="true")
    for client in clients:
        client.close()
    eventually(
        lambda: api.attempt("POST", f"{box.path}/exec", {"command": "true"}).is_success,
        "they have closed",
    )


def test_a_stalled_guest_holds_up_no_other_and_can_be_removed(unclone, api, box):
    [stalled] = unclone.vms()
    other = api.create()
    os.kill(stalled, signal.SIGSTOP)
    waiting = [connect(unclone) for _ in range(100)]
    for client in waiting:
        client.sendall(f"GET /v1{box.path}/processes HTTP/1.1\r\n\r\n".encode())
    eventually(
        lambda: api.metric('unclone_http_requests_total{status="429"}') >= 36,
        "the rest are refused",
    )
    assert other.fork()[0].sh("echo served") == "served"
    box.remove()
    assert {client.recv(4096)[:12] for client in waiting} == {b"HTTP/1.1 404", b"HTTP/1.1 429"}
    assert stalled not in unclone.vms()


def test_a_guest_that_sends_garbage_loses_only_itself(api, box):
    other = api.create()
    # Root in the guest borrows the agent's descriptor of the port.
    program = """
import ctypes, glob, os
[fd] = [int(p.split('/')[-1]) for p in glob.glob('/proc/1/fd/*') if 'vport' in os.readlink(p)]
port = ctypes.CDLL(None).syscall(438, os.pidfd_open(1), fd, 0)
while True: os.write(port, b'garbage' * 1000)"""
    api.attempt("POST", f"{box.path}/processes", {"command": ["python3", "-c", program]})
    assert "broke the protocol" in eventually(lambda: box.inspect()["reason"], "it is lost")
    assert other.sh("echo fine") == "fine"


def test_the_daemon_serves_a_valid_description_of_itself(api):
    assert api("GET", "/openapi.json") == SPEC
    validate(SPEC)


@pytest.mark.single_host
def test_operations_show_in_events_metrics_and_the_log(unclone, api, box):
    last = api.events()[-1]["id"]
    with api.lines("GET", "/events", params={"after": last}) as events:
        [child] = box.fork()
        seen = [(event["type"], event["sandbox"]) for event in (next(events) for _ in range(5))]
    assert seen == [
        ("capture", box.id),
        ("renewal", box.id),
        ("policy", box.id),
        ("renewal", child.id),
        ("restore", child.id),
    ]
    families = text_string_to_metric_families(api.http.get("http://unclone/metrics").text)
    assert {"unclone_events", "unclone_event_seconds", "unclone_sandboxes"} <= {
        family.name for family in families
    }
    assert api.metric('unclone_sandboxes{state="running"}') == 2
    assert any(
        line.get("type") == "restore" and line["sandbox"] == child.id for line in unclone.log()
    )
