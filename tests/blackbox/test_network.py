"""Sandboxes' networks. The daemon runs in a lab, so no packet can leave the tests' own hosts."""

import contextlib
import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from harness import eventually, rounds
from lab import HOST, HOST6, ONE, ONE6, PORT, PRIVATE, PRIVATE6, REACHABLE, TWO, Lab, reached
from talking import ask, put, start

from api import Sandbox, race

DOCKER = """iptables -N DOCKER-USER; iptables -A DOCKER-USER -j RETURN
    iptables -A FORWARD -j DOCKER-USER; iptables -P FORWARD DROP
    nft 'add table inet mine; add chain inet mine in { type filter hook input priority 0; }'
    nft add rule inet mine in tcp dport 23 drop"""


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("lab")) as made:
        made.host.sh(DOCKER)
        made.own_rules = made.host.sh("nft --stateless list ruleset 2>&1")
        yield made


@pytest.fixture(scope="module")
def unclone(unclone, lab):
    lab.take_in(unclone)
    unclone.env["UNCLONE_REACHABLE"] = f"{REACHABLE}/24"
    return unclone


def addresses(box):
    [device] = json.loads(box.sh("ip -json address show eth0"))
    return [device["address"], *(entry["local"] for entry in device["addr_info"])]


def set_rules(box, **rules):
    return box.api("PUT", f"{box.path}/network", rules)["network"]


def test_egress_is_nat_with_dns(box, lab):
    assert reached(box, ONE, ONE6, "two.test") == [ONE, ONE6, "two.test"]
    assert lab.server.heard[-3:] == [(HOST, ONE), (HOST6, ONE6), (HOST, "two.test")]


def test_a_hook_after_a_restore_has_the_clones_network(box, lab):
    hook = f"#!/bin/bash\nexec 3<>/dev/tcp/one.test/{PORT}; echo $HOSTNAME >&3; read -r <&3"
    box.write("/etc/unclone/after-restore.d/report", hook.encode(), mode="755")
    [child] = box.fork()
    assert lab.server.heard[-1] == (HOST, child.sh("hostname"))


def test_the_host_private_ranges_and_other_sandboxes_are_out_of_reach(box, lab):
    closed = [HOST, HOST6, PRIVATE, PRIVATE6]
    assert all(map(lab.host_reaches, closed))
    [other] = box.fork()
    other.start(["python3", "-m", "http.server", "--bind", "::", str(PORT)])
    theirs = addresses(other)[1:]
    other.sh(f"until curl -s {theirs[0]}:{PORT}; do sleep 0.1; done")
    veths = re.findall(r"inet6? ([\w.:]+).* global", lab.host.sh("ip address show type veth"))
    assert reached(box, *closed, *veths, theirs[0], "inward.test", REACHABLE) == [REACHABLE]
    box.sh(f"! curl -sm 2 [{theirs[1]}]:{PORT}")
    assert lab.host_server.heard == []


def test_a_guest_cannot_choose_the_address_that_others_see(box, lab):
    box.sh(f"ip address add {TWO} dev eth0; ip address add 100.99.0.7 dev eth0")
    say = f"""import socket, sys
link = socket.create_connection(("{ONE}", {PORT}), 3, (sys.argv[1], 0))
link.sendall(b"as " + sys.argv[1].encode())"""
    box.write("/say.py", say.encode())
    box.sh(f"python3 /say.py {TWO} || :; python3 /say.py 100.99.0.7")
    eventually(lambda: (HOST, "as 100.99.0.7") in lab.server.heard, "the server has heard")
    assert {peer for peer, _ in lab.server.heard} <= {HOST, HOST6}
    assert (HOST, f"as {TWO}") not in lab.server.heard


def test_link_local_addresses_are_refused_by_a_rule_that_no_list_lifts(box, unclone):
    for entry in ("169.254.169.254", "fe80::/10", PRIVATE):
        box.api.refused("400 invalid_request", "PUT", f"{box.path}/network", {"allow": [entry]})
    set_rules(box, allow=["0.0.0.0/0", "::/0"])
    [vmm] = unclone.vms()
    listing = ["nsenter", f"--target={vmm}", "--net", "nft", "list chain inet unclone by_address"]
    chain = subprocess.run(listing, capture_output=True, text=True, check=True).stdout.splitlines()
    for family, link_local in [("ip", "169.254.0.0/16"), ("ip6", "fe80::/10")]:
        first, *later = (rule for rule in chain if f" {family} daddr" in rule)
        assert link_local in first
        assert first.endswith("goto refuse")
        assert later[-1].endswith("goto admit")
    assert reached(box, ONE, PRIVATE) == [ONE]


def test_rules_can_change_while_it_runs(unclone, api, lab):
    box = api.create(network={"egress": "off"})
    everything = [ONE, TWO, ONE6, "two.test"]
    assert reached(box, *everything, "secret.one.test") == []
    assert set_rules(box, allow=["*.One.Test."]) == {
        "egress": "off",
        "allow": ["*.one.test"],
        "deny": [],
    }
    assert reached(box, *everything, "secret.two.test", "www.one.test") == ["www.one.test"]
    assert "www.one.test" in lab.questions.read_text()
    assert "secret" not in lab.questions.read_text()
    unclone("network", box.id, "--deny", f"{ONE}/32", "--deny", "two.test")
    assert reached(box, *everything, "one.test") == [TWO, ONE6]
    assert unclone.json("network", box.id)["deny"] == [ONE, "two.test"]


def test_rules_pass_to_copies_and_outlast_a_park_and_a_crash(unclone, api):
    box = Sandbox(api, unclone.json("create", "base", "--allow", "one.test"))
    saved = api.create(snapshot=box.checkpoint(max_live=2))
    [child], [freed] = box.fork(), box.fork(network={"egress": "open"})
    box.do("park")
    box.do("resume")
    unclone.kill_daemon()
    unclone("ls")
    for member in (box, saved, child):
        assert reached(member, TWO, "two.test", "one.test") == ["one.test"]
    assert reached(freed, "two.test") == ["two.test"]


def test_a_pooled_clone_gets_its_rules_at_the_claim(unclone, api):
    unclone("template", "pool", "base", 1)
    eventually(lambda: api.metric("unclone_pool_ready") == 1, "the pool is full")
    box = api.create(network={"allow": [TWO]})
    unclone("template", "pool", "base", 0)
    assert api.events(sandbox=box.id, detail="create, from the pool")
    assert reached(box, ONE, TWO) == [TWO]


def test_only_the_parent_keeps_its_addresses_and_its_connections(unclone, box, lab):
    put(box, "sessions.py")
    start(box, "sessions", f"python3 /srv/sessions.py {ONE} {PORT}")
    own = addresses(box)
    whole = dict.fromkeys(ask(box, "sessions"), True)
    cut = whole | {"outside": "ConnectionAbortedError", "datagrams": False}
    mark = box.checkpoint()
    children = [*box.fork(), *box.fork(identity="replay")]
    [twin] = box.fork(identity="identical")
    unclone.kill_daemon()
    unclone("ls")

    assert ask(box, "sessions") == whole
    for copy in (*children, twin):
        assert ask(copy, "sessions") == cut
        assert reached(copy, ONE) == [ONE]
    assert len({a for member in (box, *children) for a in addresses(member)}) == 9
    assert addresses(twin) == own
    box.do("rollback", snapshot=mark)
    assert ask(box, "sessions") == cut
    assert addresses(box) == own
    said = [line for _, line in lab.server.heard if line.startswith("session")]
    assert said == [f"session of {box.sh('hostname')}"] * 2


@pytest.mark.parametrize(
    ("rules", "cause"),
    [
        ({}, "give egress, allow or deny"),
        ({"egress": "on"}, "none of off, open"),
        ({"alow": []}, "did you mean 'allow'"),
        ({"allow": "one.test"}, "must be a list"),
        ({"deny": ["a.test"] * 1001}, "up to 1000"),
        ({"allow": ["1.2.3.4; flush ruleset"]}, "1.2.3.4; flush ruleset"),
        ({"allow": [PRIVATE]}, "reachable"),
    ],
)
def test_wrong_rules_are_refused(api, rules, cause):
    body = {"template": "base", "network": rules}
    assert cause in api.refused("400 invalid_request", "POST", "/sandboxes", body)


def identified(paths):
    """Those that exist, with their inodes: another home's VMM may soon get the same name."""
    found = set()
    for path in paths:
        with contextlib.suppress(FileNotFoundError):
            found.add((path, path.stat().st_ino))
    return found


@pytest.mark.soak
@pytest.mark.slow
def test_nothing_is_left_after_many_sandboxes_and_a_crash(unclone, api, lab):
    def cells():
        """The files that list the IDs of this home's VMMs, each with its cgroups."""
        found = {}
        for cell in Path("/run/unclone/cells").iterdir():
            with contextlib.suppress(FileNotFoundError):
                folder, *cgroups = cell.read_text().split("\n")
                if folder.startswith(f"{unclone.home}/"):
                    found[cell] = [Path(line) for line in cgroups if line]
        return found

    def note_cgroups():
        groups.update(identified(path for paths in cells().values() for path in paths))

    def traces():
        held = []
        for fd in Path(f"/proc/{unclone.daemon()}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                held.append(os.readlink(fd))
        own = os.readlink(lab.host.path)
        return {
            "namespaces": [x for x in held if "net:[" in x and not x.endswith(own)],
            "taps": [x for x in held if x == "/dev/net/tun"],
            "veths": re.findall(r"unclone\d+", lab.host.sh("ip -brief link")),
            "rules": lab.host.sh("nft --stateless list ruleset 2>&1") != lab.own_rules,
            "cgroups": groups & identified(path for path, _ in groups),
            "ids": cells(),
            "vms": unclone.leftovers(),
        }

    groups = set()

    def live_and_die():
        box = api.create()
        note_cgroups()
        box.remove()

    cycles = rounds(20, in_a_soak=200)
    survivor = api.create()
    note_cgroups()
    assert all(traces().values())
    for done in range(0, cycles, 2):
        race(2, live_and_die)
        if done == cycles // 4 * 2:
            unclone.kill_daemon()
            unclone("ls")
    assert reached(survivor, "one.test") == ["one.test"]
    unclone.close()
    unclone("rm", survivor.id)
    for kind in traces():
        eventually(lambda kind=kind: not traces()[kind], f"no {kind} are left")
