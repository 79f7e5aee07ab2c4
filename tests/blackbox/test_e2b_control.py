"""E2B's control API and port URLs, through its real SDKs. What happened is checked through /v1."""

import asyncio
import os
import re
import subprocess
import sys
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

import e2b
import e2b_server
import httpx
import pytest
from e2b import AsyncSandbox, Sandbox, SandboxQuery, SandboxState
from harness import eventually
from lab import ONE, ONE6, TWO, Lab, reached

import api as v1

PROGRAMS = Path(__file__).parent / "programs"
WEB, INTERPRETER = 8000, 49999
MIB = 1 << 20
BOOT_ID = "cat /proc/sys/kernel/random/boot_id"


@pytest.fixture(scope="module", autouse=True)
def variables(unclone):
    with e2b_server.serving(unclone, tenant="ada") as served:
        # On a busy host the tenant's bake would take longer than an SDK is made to wait.
        v1.Api(unclone.home, key=served["E2B_API_KEY"]).create().remove()
        yield served


@pytest.fixture(scope="module")
def inside(unclone, variables):
    """The same sandbox, as its host's owner sees it."""
    owner = v1.Api(unclone.home)
    return lambda box: v1.Sandbox(owner, owner("GET", f"/sandboxes/{box.sandbox_id}"))


@pytest.fixture(scope="module")
def http(variables):
    headers = {"X-API-Key": variables["E2B_API_KEY"]}
    with httpx.Client(base_url=variables["E2B_API_URL"], headers=headers, timeout=90) as client:
        yield client


@pytest.fixture(scope="module")
def shared(inside):
    """It has a web server, which tells what it was sent."""
    box = Sandbox.create(timeout=3600, metadata={"role": "shared"}, envs={"COLOUR": "red 'wine'"})
    inside(box).write("/servers.py", (PROGRAMS / "servers.py").read_bytes())
    with inside(box).stream(["python3", "/servers.py"]) as lines:
        assert [next(lines)["type"] for _ in range(2)] == ["start", "stdout"]
    return box


@pytest.fixture(scope="module")
def snapshot(shared):
    return shared.create_snapshot("web")


@pytest.fixture(autouse=True)
def only_the_shared_sandbox_stays(variables):
    yield
    for info in all_of(Sandbox.list()):
        if info.metadata != {"role": "shared"}:
            Sandbox.kill(info.sandbox_id)


def all_of(pages):
    items = []
    while pages.has_next:
        items += pages.next_items()
    return items


def ids(order=None, **query):
    pages = Sandbox.list(SandboxQuery(**query), limit=1, order=order)
    return [info.sandbox_id for info in all_of(pages)]


def seconds_left(box):
    return (box.get_info().end_at - datetime.now(UTC)).total_seconds()


def visit(box, headers=None, port=WEB):
    headers = {"Host": box.get_host(port)} | (headers or {})
    return httpx.get(os.environ["E2B_API_URL"], headers=headers, timeout=90)


def test_a_sandbox_is_as_it_was_asked_for(shared, inside):
    assert inside(shared).record["tenant"] == "ada"
    assert inside(shared).sh("echo $COLOUR") == "red 'wine'"
    info = asyncio.run(AsyncSandbox.get_info(shared.sandbox_id))
    assert (info.template_id, info.state) == ("base", SandboxState.RUNNING)
    assert (info.cpu_count, info.memory_mb, info.metadata) == (1, 512, {"role": "shared"})
    assert 3600 <= (info.end_at - info.started_at).total_seconds() < 3700
    assert info.allow_internet_access is False, "the host's default"
    assert re.fullmatch(r"80-[a-z0-9-]+\.localhost:\d+", shared.get_host(80))


def test_the_javascript_sdk():
    assert e2b_server.node(PROGRAMS / "e2b_control.js") == "done\n"


def test_timeouts_pauses_and_kills(inside):
    box = Sandbox.create(timeout=1000, idempotency_key="once")
    assert Sandbox.create(timeout=1000, idempotency_key="once").sandbox_id == box.sandbox_id
    inside(box).sh("echo kept >/dev/shm/note")
    box.connect(timeout=10)
    assert 900 < seconds_left(box) <= 1000
    box.connect(timeout=2000)
    assert 1900 < seconds_left(box) <= 2000

    assert (box.pause(), box.pause()) == (True, False)
    assert box.get_info().state == SandboxState.PAUSED
    assert inside(box).record["expires_at"] is None
    assert ids(state=[SandboxState.PAUSED]) == [box.sandbox_id]
    assert box.sandbox_id not in ids(state=[SandboxState.RUNNING])
    with pytest.raises(e2b.SandboxNotFoundException):
        box.set_timeout(1)
    v1.race(3, lambda: Sandbox.connect(box.sandbox_id, timeout=200))
    assert inside(box).sh("cat /dev/shm/note") == "kept"
    assert 100 < seconds_left(box) <= 200

    box.set_timeout(1)
    eventually(lambda: box.sandbox_id not in ids(), "its time is up")
    assert box.kill() is False
    for call in (box.get_info, box.connect, box.pause, box.fork, box.get_metrics):
        with pytest.raises(e2b.SandboxNotFoundException):
            call()


def test_auto_pause_and_auto_resume(shared, snapshot):
    boxes = [
        Sandbox.create("web", timeout=1, lifecycle={"on_timeout": "pause", "auto_resume": resumes})
        for resumes in (True, False)
    ]
    eventually(lambda: len(ids(state=[SandboxState.PAUSED])) == 2, "both are paused")
    assert [visit(box).status_code for box in boxes] == [200, 409]
    assert 200 < seconds_left(boxes[0]) <= 300
    token = {"E2B-Traffic-Access-Token": boxes[1].traffic_access_token}
    assert visit(boxes[1], token).json()["code"] == 502
    boxes[1].connect(timeout=100)
    assert visit(boxes[1]).status_code == 200
    assert 0 < seconds_left(boxes[1]) <= 100


def test_forks_and_lists(shared, inside):
    metadata = {"a b&c": "d=e +%41/é", "unclone.identity": "replay"}
    since = datetime.now(timezone(timedelta(hours=-3.5)))
    box = Sandbox.create("base:default", metadata=metadata)
    inside(box).sh("echo parent >/dev/shm/note")
    children = box.fork(count=2, timeout=100)
    assert [inside(child).sh("cat /dev/shm/note") for child in children] == ["parent"] * 2
    assert len({inside(one).sh(BOOT_ID) for one in (box, *children)}) == 3
    assert inside(children[0]).record["identity"] == "replay"
    assert 0 < seconds_left(children[0]) <= 100

    family = ids(metadata=metadata)
    assert sorted(family[:2]) == sorted(child.sandbox_id for child in children)
    assert family[2:] == [box.sandbox_id]
    assert ids(started_after=since) == family
    assert ids(template="base") == ids() == [*family, shared.sandbox_id]
    assert ids(order="asc") == ids()[::-1]
    assert ids(metadata=metadata | {"role": "shared"}) == ids(template="other") == []


def test_snapshots(shared, snapshot, inside):
    assert snapshot.names == ["web"]
    fresh = Sandbox.create(snapshot.snapshot_id)
    same = Sandbox.create("web:default", metadata={"unclone.identity": "identical"})
    assert inside(same).sh(BOOT_ID) == inside(shared).sh(BOOT_ID) != inside(fresh).sh(BOOT_ID)

    first, second = (fresh.create_snapshot("moving").snapshot_id for _ in range(2))
    listed = [(one.snapshot_id, one.names) for one in all_of(Sandbox.list_snapshots(limit=1))]
    assert listed == [(second, ["moving"]), (first, []), (snapshot.snapshot_id, ["web"])]
    assert (
        all_of(shared.list_snapshots()) == all_of(Sandbox.list_snapshots(name="web")) == [snapshot]
    )
    assert [e2b.Template.exists(name) for name in ("moving", "base", "no")] == [True, True, False]
    deleted = [Sandbox.delete_snapshot(name) for name in ("moving", second, first, first)]
    assert deleted == [True, False, True, False]
    for gone in ("moving", first):
        with pytest.raises(e2b.SandboxException, match="404"):
            Sandbox.create(gone)
    with pytest.raises(e2b.SandboxException, match="a template's name"):
        fresh.create_snapshot("base")


def test_metrics_follow_the_load(inside):
    box = Sandbox.create()
    [idle, *_] = eventually(box.get_metrics, "there is a sample")
    assert 400 * MIB < idle.mem_total < 512 * MIB
    assert idle.disk_total == 8192 * MIB
    fill = "head -c 64M /dev/zero >/dev/shm/x; yes | head -c 8M >/x; sync /x"
    inside(box).start(["sh", "-c", f"{fill}; while :; do :; done"])

    def shows_it():
        last = box.get_metrics()[-1]
        grown = (
            last.mem_used - idle.mem_used > 32 * MIB and last.disk_used - idle.disk_used > 6 * MIB
        )
        return grown and last.cpu_used_pct > 80

    eventually(shows_it, "a sample shows the load")
    assert idle.cpu_used_pct < 80
    assert box.get_metrics(end=idle.timestamp) == [idle]
    assert idle not in box.get_metrics(start=idle.timestamp + timedelta(seconds=1))


def test_ports_are_public_unless_asked_otherwise(shared, snapshot, http, inside):
    private = Sandbox.create("web", network={"allow_public_traffic": False})
    [child] = private.fork()
    token = {"E2B-Traffic-Access-Token": private.traffic_access_token}
    assert [visit(box).status_code for box in (shared, private, child)] == [200, 403, 403]
    assert [visit(box, token).status_code for box in (private, child)] == [200, 403]
    key = {"X-API-Key": private.traffic_access_token}
    assert http.get(f"/v1{inside(private).path}", headers=key).status_code == 401

    named = {"E2b-Sandbox-Id": private.sandbox_id, "E2b-Sandbox-Port": str(WEB)}
    access = {"X-Access-Token": inside(private).record["access_token"]}
    for credential in (token, access, token | access):
        seen = http.get("/sandboxes", headers=named | credential)
        assert seen.json()["line"] == "GET /sandboxes HTTP/1.1"
        assert not re.search("e2b|token|api-key", str(seen.json()["headers"]), re.IGNORECASE)
    assert ["X-Access-Token", "mine"] in visit(shared, {"X-Access-Token": "mine"}).json()["headers"]
    assert http.get("/", headers=named | {"X-Access-Token": "wrong"}).json()["code"] == 403
    private.kill()
    assert visit(private, token).json()["code"] == 502


def test_servers_see_the_masked_host_also_in_a_fork(snapshot):
    masked = Sandbox.create("web", network={"mask_request_host": "app.test:${PORT}"})
    for box in (masked, *masked.fork()):
        seen = dict(visit(box).json()["headers"])
        assert (seen["Host"], seen["X-Forwarded-Host"]) == (f"app.test:{WEB}", box.get_host(WEB))
    with pytest.raises(e2b.SandboxException, match="maskRequestHost must be"):
        Sandbox.create(network={"mask_request_host": "a\r\nX-Other: b"})


def test_the_mcp_gateway_is_the_templates_affair():
    before = ids()
    with pytest.raises(e2b.SandboxException, match="mcp-gateway: command not found"):
        Sandbox.create("base", mcp={"exa": {}})
    assert ids() == before


def test_the_sdk_forks_20_at_most_and_the_route_256(shared, http):
    with pytest.raises(e2b.InvalidArgumentException, match="between 1 and 20"):
        shared.fork(count=21)
    refused = http.post(f"/sandboxes/{shared.sandbox_id}/fork", json={"count": 257})
    assert "from 1 to 256" in refused.json()["message"]


def test_the_interpreters_port_and_one_that_was_closed_stay_private(shared, inside, unclone):
    inside(shared).api("DELETE", f"{inside(shared).path}/ports/8001")
    assert "not listed is public" in unclone.attempt("port", shared.sandbox_id).stderr
    [child] = shared.fork()
    for box in (shared, child):
        assert [visit(box, port=port).status_code for port in (WEB, 8001, INTERPRETER)] == [
            200,
            403,
            403,
        ]
    assert visit(child, {"E2B-Traffic-Access-Token": child.traffic_access_token}, 8001).is_success
    child.kill()


def test_a_tenant_sees_only_its_own(unclone, shared, snapshot, http, inside):
    bob = {"api_key": e2b_server.environment(unclone, "bob")["E2B_API_KEY"]}
    assert all_of(Sandbox.list(**bob)) == all_of(Sandbox.list_snapshots(**bob)) == []
    path = f"/sandboxes/{shared.sandbox_id}"
    calls = [
        *(("GET", path + rest, None) for rest in ("", "/metrics")),
        *(("POST", f"{path}/{rest}", {}) for rest in ("connect", "pause", "fork", "snapshots")),
        ("POST", f"{path}/timeout", {"timeout": 1}),
        ("PUT", f"{path}/network", {}),
        ("PUT", f"{path}/paused-retention", {}),
        ("DELETE", path, None),
    ]
    for name in ("web", snapshot.snapshot_id):
        assert all_of(Sandbox.list_snapshots(name=name, **bob)) == []
        calls.append(("POST", "/v2/sandboxes", {"templateID": name}))
        calls += [
            ("GET", f"/templates/aliases/{name}", None),
            ("DELETE", f"/templates/{name}", None),
        ]
    callers = {bob["api_key"]: 404, inside(shared).record["access_token"]: 403, "e2b_00": 401}
    for key, status in callers.items():
        for method, target, body in calls:
            answer = http.request(method, target, json=body, headers={"X-API-Key": key})
            assert answer.status_code == answer.json()["code"] == status, (method, target)
    assert all_of(shared.list_snapshots()) == [snapshot]


def test_what_is_not_supported_is_refused(shared):
    before = ids()
    pausing = {"on_timeout": "pause"}
    refusals = {
        "httpsPorts": lambda: Sandbox.create(network={"https_ports": [443]}),
        "exposeLocalhost": lambda: Sandbox.create(network={"expose_localhost_ports": False}),
        "dnsServers": lambda: shared.update_network({"dns_servers": []}),
        "pausedRetention": lambda: Sandbox.create(lifecycle=pausing | {"paused_retention": 3600}),
        "deleting paused": lambda: shared.set_paused_retention(3600),
    }
    for cause, call in refusals.items():
        with pytest.raises(Exception, match=f"Unclone does not support .*{cause}"):
            call()
    assert ids(state=[SandboxState.RUNNING]) == before


@pytest.mark.slow
def test_a_pause_or_snapshot_without_memory_keeps_the_files(inside):
    keeping_files = {"on_timeout": {"action": "pause", "mode": "filesystem"}}
    box = Sandbox.create(envs={"COLOUR": "red"}, lifecycle=keeping_files)
    assert inside(box).record["on_expiry"] == "park-cold"
    box.commands.run("echo kept > /tmp/a; echo gone > /dev/shm/a")
    snapshot = box.create_snapshot(mode="filesystem").snapshot_id
    box.pause(mode="filesystem")
    assert inside(box).record["cold"]
    for booted in box.connect(), Sandbox.create(snapshot):
        assert booted.commands.run("cat /tmp/a; ls /dev/shm; echo $COLOUR").stdout == "kept\nred\n"
        booted.kill()
    Sandbox.delete_snapshot(snapshot)


@pytest.mark.slow
def test_a_connect_can_give_up_the_memory(inside):
    box = Sandbox.create()
    boot = box.commands.run(BOOT_ID).stdout
    box.pause()
    assert box.connect(on_resume="reboot").commands.run(BOOT_ID).stdout != boot
    box.kill()


def test_bad_input_names_its_cause(shared, http):
    path = f"/sandboxes/{shared.sandbox_id}"
    creates = {
        "templateID": {"templateID": None},
        "did you mean 'timeout'": {"timeut": 1},
        "timeout must be": {"timeout": -1},
        "secure": {"secure": False},
        "iam": {"iam": {"tokens": {"a": {}}}},
        "egressProxy": {"network": {"egressProxy": {"address": "a.test"}}},
        "rules": {"network": {"rules": {"a.test": {}}}},
        "not a destination": {"network": {"allowOut": ["http://a.test"]}},
        "up to 256 bytes": {"metadata": {"a": "b" * 257}},
        "fresh": {"metadata": {"unclone.identity": "new"}},
        "did you mean 'unclone.identity'": {"metadata": {"unclone.identiy": "fresh"}},
        "is allow": {"metadata": {"unclone.uncovered": "yes"}},
        "envVars": {"envVars": {"A=": "b"}},
        "memoryMB": {"memoryMB": 1},
    }
    cases = [
        *(
            (why, "POST", "/sandboxes", {"templateID": "base"} | body)
            for why, body in creates.items()
        ),
        ("JSON object", "POST", "/v2/sandboxes", []),
        ("count", "POST", f"{path}/fork", {"count": 257}),
        ("give timeout", "POST", f"{path}/timeout", {}),
        ("cpuCount", "POST", f"{path}/connect", {"cpuCount": 2}),
        ("name of a snapshot", "POST", f"{path}/snapshots", {"name": "../x"}),
        ("after end", "GET", f"{path}/metrics?start=2&end=1", None),
        ("teams", "GET", "/teams", None),
        ("this call", "GET", f"/v2{path}/logs", None),
    ]
    queries = "limit=0 state=lost order=up nextToken=x metadata=a%3D%25 startedAfter=2030 x="
    for query in queries.split():
        cases.append((query.partition("=")[0], "GET", f"/v2/sandboxes?{query}", None))
    for why, method, target, body in cases:
        answer = http.request(method, target, json=body)
        assert (answer.status_code, answer.headers["should-retry"]) == (400, "false"), why
        assert why in answer.json()["message"]
    assert http.post("/sandboxes", json={"templateID": "a" * MIB}).json()["code"] == 413


def test_env_prints_what_a_shell_can_take(unclone, variables):
    url, key = variables["E2B_API_URL"], variables["E2B_API_KEY"]
    assert re.fullmatch("e2b_[0-9a-f]+", key)
    count = len(unclone.json("key", "ls"))
    remote = {"UNCLONE_URL": url.replace("//", "//it's;$(x):y@"), "UNCLONE_API_KEY": key}
    script = unclone("env", env=remote) + '\necho "$E2B_API_URL $E2B_API_KEY"'
    echoed = subprocess.check_output(["sh", "-ec", script], env={}, text=True)
    assert echoed.split() == [remote["UNCLONE_URL"], key]
    assert len(unclone.json("key", "ls")) == count
    assert "UNCLONE_API_KEY" in unclone.fails(2, "env", "--tenant", "bob", env=remote)
    assert key[4:] not in (unclone.home / "daemon.log").read_text()


def test_env_needs_a_listener(own_unclone):
    assert "unclone serve --listen" in own_unclone.fails(2, "env")
    assert own_unclone.json("key", "ls") == []


def test_allow_and_deny_lists_hold_on_a_real_network(own_unclone, tmp_path):
    # The SDK must run on the lab's host too, to reach the daemon's loopback.
    program = """if True:
        import sys
        from e2b import Sandbox
        box = Sandbox.create(network=eval(input()))
        print(box.sandbox_id, flush=True)
        for line in sys.stdin:
            print(box.update_network(eval(line)), flush=True)"""
    with Lab(tmp_path) as lab:
        lab.take_in(own_unclone)
        owner = own_unclone.api(listen="0")
        with subprocess.Popen(
            [*lab.host.prefix, sys.executable, "-c", program],
            env=os.environ | e2b_server.environment(own_unclone),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as sdk:

            def apply(**rules):
                print(rules, file=sdk.stdin, flush=True)
                return sdk.stdout.readline().strip()

            box = v1.Sandbox(owner, {"id": apply(allow_out=[ONE], deny_out=["203.0.113.0/24"])})
            assert reached(box, ONE, TWO, ONE6) == [ONE, ONE6]
            apply(allow_out=["two.test"], deny_out=[e2b.ALL_TRAFFIC])
            assert reached(box, ONE, "two.test", ONE6) == ["two.test"]
            apply(allow_internet_access=False)
            assert reached(box, ONE, TWO, ONE6) == []
            apply()
            assert reached(box, ONE, TWO, ONE6) == [ONE, TWO, ONE6]


def test_a_pause_stops_the_timeout_of_a_sandbox_that_the_host_has_parked(own_unclone):
    with e2b_server.serving(own_unclone, memory_limit="2GiB", high_watermark=1):
        box = Sandbox.create(timeout=1000)
        eventually(lambda: box.get_info().state == SandboxState.PAUSED, "memory is short")
        assert seconds_left(box) <= 1000
        assert box.pause() is False
        assert box.get_info().end_at.year == 9999
