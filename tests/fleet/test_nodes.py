"""What a fleet does while all is well: placement, forwarding, drains, and what it refuses."""

import contextlib
import json
import os
import signal
import socket
import ssl
import subprocess

import pytest
from cluster import NODE_PORT
from harness import PROGRAM, ROOT, Unclone, eventually

from api import Api, Sandbox, race

MARK_AND_HOST = "cat /dev/shm/note /proc/sys/kernel/hostname"


def bakes(fleet, template):
    owners = [x for x in fleet.a.owner("GET", "/snapshots")["items"] if x["tenant"] == "default"]
    return [one for one in owners if (one["kind"], one["template"]) == ("template", template)]


@pytest.mark.short
def test_three_racing_first_creates_baked_base_once(fleet):
    """The fixture's first use of the fleet was that race."""
    assert len(bakes(fleet, "base")) == 1
    assert fleet.states(fleet.c) == {"a": "ready", "b": "ready", "c": "ready"}


def test_a_template_that_one_node_built_runs_on_another(fleet):
    fleet.b("template", "build", fleet.b.recipe('name = "web"\nrun = ["echo built >/srv/note"]\n'))
    assert fleet.c.create(template="web").sh("cat /srv/note") == "built"
    assert len(bakes(fleet, "web")) == 1


def test_one_nodes_sweeps_run_beside_anothers_build_and_spare_its_bakes(fleet):
    recipe, sweeps = fleet.b.recipe('name = "two"\nbakes = 2\nrun = ["echo built >/srv/a"]\n'), 0
    with fleet.b.start("template", "build", recipe) as build:
        while build.poll() is None:
            sweeps += fleet.a.owner.attempt("POST", "/gc").is_success
            with contextlib.suppress(subprocess.TimeoutExpired):
                build.wait(2)
        assert build.returncode == 0, build.stderr.read()
    assert sweeps > 2
    assert {result["ok"] for result in fleet.c.json("snapshot", "verify")} == {True}
    # A size that is not baked yet, which the command waits for on the node that it chose.
    box = fleet.a("create", "two", "--memory", "256MiB", "--node", fleet.c.name)
    assert fleet.a("exec", box, "--", "cat", "/srv/a") == "built"
    eventually(lambda: len(bakes(fleet, "two")) == 4, "the second of that size is baked too")


@pytest.mark.short
def test_a_sandbox_is_served_by_every_node_and_resumes_on_any(fleet):
    box = fleet.a.create(secrets={"key": {"value": "of-this-sandbox-alone"}})
    data = os.urandom(3 << 20)
    fleet.b.box(box).write("/dev/shm/note", data)
    for node in (fleet.b, fleet.c):
        fleet.a.box(box).do("park")
        assert box.inspect()["node"] is None
        fleet.a("resume", box.id, "--node", node.name)
        assert (box.inspect()["node"], len(node.vms())) == (node.name, 1)
    assert fleet.b.box(box).read("/dev/shm/note") == data
    assert fleet.a("exec", box.id, "--", "cat", "/run/secrets/key") == "of-this-sandbox-alone"
    eventually(
        lambda: len(fleet.b.owner.events(type="restore", sandbox=box.id)) == 3,
        "one node has the events of all",
    )


def test_of_resumes_that_race_on_all_nodes_one_wins(fleet):
    box = fleet.a.create()
    box.do("park")
    nodes = iter(fleet.nodes * 2)

    def resume():
        node = next(nodes)
        return node.owner.attempt("POST", f"{box.path}/resume", params={"node": node.name})

    assert sorted(answer.status_code for answer in race(6, resume)) == [200, *[409] * 5]
    assert sum(len(node.vms()) for node in fleet.nodes) == 1


@pytest.mark.short
def test_creates_and_forks_go_where_there_is_room(fleet):
    fleet.a.api(memory_limit="400MiB")
    fleet.b.api(memory_limit="1200MiB")
    fleet.settle()
    assert fleet.a.owner.create().record["node"] != "a"

    parent = fleet.b.create()
    parent.sh("echo inherited >/dev/shm/note")
    children = fleet.a.box(parent).fork(5, env={"COLOUR": "red"}, secrets={"key": {"generate": 16}})
    assert {child.record["node"] for child in children} == {"b", "c"}
    seen = [
        child.sh(f"echo $COLOUR; {MARK_AND_HOST} /run/secrets/key").split() for child in children
    ]
    assert [len(set(column)) for column in zip(*seen, strict=True)] == [1, 1, 5, 5]
    assert seen[0][:2] == ["red", "inherited"]
    assert not fleet.a.owner("GET", f"/snapshots/{children[0].record['snapshot']}")["stored"]


def test_a_fork_that_cannot_reach_a_node_leaves_no_child(fleet):
    fleet.a("node", "drain", "a")
    fleet.b.api(memory_limit="1200MiB")
    parent = fleet.b.create()
    eventually(lambda: fleet.states(fleet.b)["a"] == "draining", "b knows of the drain")
    with fleet.c.dropping("input", f"tcp dport {NODE_PORT}"):
        assert "node c" in parent.refuses("503 unavailable", "fork", count=5)
    assert fleet.b.owner.ids() == [parent.id]
    assert fleet.database.sql("SELECT COUNT(*) FROM sandboxes") == "1"
    assert len(fleet.b.vms()) == 1


def test_a_drain_and_a_sigterm_move_sandboxes_away(fleet):
    box = fleet.a.box(fleet.b.create(ttl_seconds=3600))
    before = box.sh(f"echo kept >/dev/shm/note; {MARK_AND_HOST}")
    fleet.c("node", "drain", "a")
    assert fleet.a.json("node", "drain", "b") == {"id": "b", "moved": 1, "parked": 0}
    assert (box.inspect()["node"], fleet.b.vms()) == ("c", [])
    assert fleet.b.owner.create().record["node"] == "c"
    assert "draining" in fleet.b.fails(125, "create", "base", "--node", "b")

    fleet.c("node", "drain", "b", "--undo")
    eventually(lambda: fleet.states(fleet.c)["b"] == "ready", "c knows of it")
    os.kill(fleet.c.daemon(), signal.SIGTERM)
    eventually(lambda: "c" not in fleet.states(fleet.a), "it has left")
    assert (box.inspect()["node"], box.sh(MARK_AND_HOST)) == ("b", before)
    assert box.inspect()["expires_at"] == box.record["expires_at"]

    assert fleet.a.json("node", "drain", "b") == {"id": "b", "moved": 0, "parked": 2}
    assert "draining" in box.refuses("503 unavailable", "resume")


def test_a_daemon_that_restarts_keeps_its_sandboxes(fleet):
    box = fleet.a.box(fleet.b.create())
    box.checkpoint(max_live=1)
    vms = fleet.b.vms()
    with fleet.b.dead():
        assert "node b" in box.refuses("503 unavailable", "park")
        assert box.inspect()["state"] == "running"
    assert (box.sh("echo on"), fleet.b.vms()) == ("on", vms)


def test_any_node_changes_a_limit_and_lists_changed_files(fleet):
    box = fleet.a.box(fleet.b.create())
    mark = box.checkpoint(max_live=None)
    box.sh("touch /srv/file")
    assert fleet.c("diff", box.id, mark) == "added   /srv/file"
    assert "park that sandbox" in fleet.c.fails(2, "snapshot", "set", mark, "--max-live", "1")
    box.do("park")
    fleet.c("snapshot", "set", mark, "--max-live", "1")
    assert fleet.c("diff", box.id) == "added   /srv/file"
    assert "max_live = 1" in fleet.b.fails(2, "create", mark)
    fleet.a("snapshot", "set", mark, "--max-live", "2")
    assert fleet.b("diff", fleet.c.create(snapshot=mark).id, mark) == ""


def test_expiry_and_gc_leave_what_other_nodes_need(fleet):
    def objects():
        return int(fleet.database.sql("SELECT COUNT(*) FROM snapshots WHERE stored = 1"))

    fleet.a("snapshot", "gc")
    before = objects()
    running, parked, kept = fleet.b.create(), fleet.c.create(), fleet.c.create()
    parked.do("park")
    for box in (running, parked):
        box.do("ttl", ttl_seconds=1)
    steps = iter(
        [kept.checkpoint, *[lambda: fleet.b.attempt("snapshot", "gc")] * 2, kept.checkpoint]
    )
    marks = [done for done in race(4, lambda: next(steps)()) if isinstance(done, str)]
    eventually(lambda: fleet.a.owner.ids() == [kept.id], "two have expired")
    fleet.a("snapshot", "gc")
    assert objects() == before + 2
    assert [fleet.a.owner("POST", f"/snapshots/{mark}/verify")["ok"] for mark in marks] == [
        True
    ] * 2


def test_a_tenant_gains_nothing_by_being_forwarded(fleet):
    fleet.a.api(listen="8080")
    box = fleet.b.create()
    forged = {"Unclone-Via": "1 1 1 -"}
    stranger = Api(url="http://127.0.0.1:8080")
    stranger.refused("401 unauthenticated", "GET", box.path, headers=forged)
    port = {"Unclone-Sandbox": box.id, "Unclone-Port": "80"}
    answer = stranger.http.post("http://127.0.0.1:8080/node/children", headers=port | forged)
    assert answer.status_code == 401
    tenant = Api(url="http://127.0.0.1:8080", key=fleet.c("key", "create", "--tenant", "eve"))
    tenant.refused("404 not_found", "GET", box.path, headers=forged)
    tenant.refused("403 forbidden", "GET", "/nodes")
    tenant.refused(
        "403 forbidden", "POST", "/sandboxes", {"template": "base"}, params={"node": "b"}
    )
    assert tenant.create().record["node"] is None


@pytest.mark.parametrize("has_certificate", [False, True])
def test_the_nodes_port_lets_in_no_other_key(fleet, tmp_path, has_certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    if has_certificate:
        pem = tmp_path / "other.pem"
        request = ["req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=unclone node"]
        subprocess.run(["openssl", *request, "-keyout", pem, "-out", pem], check=True)
        context.load_cert_chain(pem)
    plain = socket.create_connection((fleet.b.address, NODE_PORT), 30)
    with context.wrap_socket(plain) as line, pytest.raises(ssl.SSLError, match=r"(?i)alert"):
        line.recv(1)


def test_settings_that_would_harm_the_fleet_are_refused(fleet, tmp_path):
    def refusal(status, home=tmp_path / "home", without=(), **changes):
        other = Unclone(home)
        other.env |= {k: v for k, v in fleet.settings.items() if k not in without}
        said = other.fails(
            status, "serve", env={f"UNCLONE_{k.upper()}": v for k, v in changes.items()}
        )
        assert fleet.database.PASSWORD not in said
        return said

    store, url = fleet.settings["UNCLONE_S3_URL"], fleet.settings["UNCLONE_DATABASE_URL"]
    fleet.database.sql("CREATE DATABASE other")
    assert "an empty bucket" in refusal(2, database_url=fleet.database.url("other"))
    assert "not that of the fleet" in refusal(2, s3_url=store + "2")
    assert "is a fleet's" in refusal(2, without=["UNCLONE_DATABASE_URL"])
    assert "needs an s3_url" in refusal(2, without=["UNCLONE_S3_URL"])
    assert "master_key_file" in refusal(2, without=["UNCLONE_MASTER_KEY_FILE"])
    assert "PGPASSWORD" in refusal(2, database_url=url.replace("@", f":{fleet.database.PASSWORD}@"))
    assert "password" in refusal(125, without=["PGPASSWORD"])
    assert "needs node_listen" in refusal(2)
    assert "the one address" in refusal(2, node_listen="0.0.0.0:0")
    fleet.c("shutdown")
    assert "set database_url" in refusal(2, fleet.c.home, without=fleet.settings)


def test_a_single_hosts_state_moves_in_with_one_command(fleet, own_unclone):
    recipe = 'name = "old"\nrun = ["echo 1 >/srv/n"]\nenv = { db_password = "hunter2" }'
    own_unclone("template", "build", own_unclone.recipe(recipe))
    old = own_unclone.api().create(template="old", secrets={"key": {"value": "from-the-old-host"}})
    before = old.sh(f"echo kept >/dev/shm/note; {MARK_AND_HOST}")
    mark, key = old.checkpoint(max_live=1), own_unclone("key", "create")
    assert "shutdown --park" in fleet.b.fails(2, "node", "import", own_unclone.home)
    own_unclone("shutdown", "--park")

    fleet.b("node", "import", own_unclone.home)
    assert "already" in fleet.b.fails(2, "node", "import", own_unclone.home)
    assert "moved into a fleet" in own_unclone.fails(125, "resume", old.id)
    fleet.a("snapshot", "gc")
    fleet.c.owner.refused("409 policy_refused", "POST", "/sandboxes", {"snapshot": mark})
    fleet.c("resume", old.id, "--node", "c")
    box = Sandbox(Api(fleet.a.home, key=key), old.record)
    assert box.sh(f"{MARK_AND_HOST} /run/secrets/key") == f"{before}\nfrom-the-old-host"
    box.do("rollback", snapshot=mark)
    assert fleet.c.create(template="old").sh("cat /srv/n") == "1"
    assert len(bakes(fleet, "old")) == 1
    assert fleet.c.create(template="old", memory_mib=192).sh("echo $db_password") == "hunter2"


# The example driver, which gives each clone the next node.
IN_TURN = """#!/bin/sh
[ "$2" = clone ] || exec '{example}' "$@"
for turn in $(seq 0 99); do mkdir "$0.$turn" 2>/dev/null && break; done
node=$(echo a b c | cut -d ' ' -f $((turn % 3 + 1)))
exec unclone create "$3" --ttl 1h --identity "$AUDIT_IDENTITY" --node "$node"
"""


@pytest.mark.parametrize("identity", ["fresh", "identical"])
def test_an_audit_over_three_nodes_finds_only_what_is_meant_to_be_shared(fleet, tmp_path, identity):
    driver = tmp_path / "driver"
    driver.write_text(IN_TURN.format(example=ROOT / "drivers" / "example"))
    driver.chmod(0o755)
    clones = 6 if identity == "fresh" else 3
    env = {"PATH": f"{PROGRAM.parent}:{os.environ['PATH']}", "AUDIT_IDENTITY": identity}
    restores = [len(node.log()) for node in fleet.nodes]
    done = fleet.a.attempt("audit", "--driver", driver, "--clones", clones, "--json", env=env)
    probes = json.loads(done.stdout)["modes"]["driver"]["probes"]
    shared = {probe for probe, finding in probes.items() if finding["verdict"] == "shared"}
    if identity == "fresh":
        assert (shared, done.returncode) == (set(), 0), done.stderr
        assert probes["boot_id"] == probes["python_random"] == {"distinct": 6, "verdict": "unique"}
    else:
        assert shared >= {"boot_id", "machine_id", "python_random"}
    for node, before in zip(fleet.nodes, restores, strict=True):
        assert any(line.get("type") == "restore" for line in node.log()[before:])


def test_the_benchmark_measures_postgresql_and_leaves_no_table(fleet):
    report = fleet.b.json("bench", "--only", "catalog", "--rounds", 1)
    assert report["figures"].keys() >= {"catalog_list_100k", "look_at_1000_leases"}
    assert fleet.database.sql("SELECT nspname FROM pg_namespace WHERE nspname ~ 'unclone'") == ""
