"""A fleet: PostgreSQL and SeaweedFS in one network namespace, and three nodes in one each.

Node `a` has that of the tests, so its TCP listener is on their loopback.
"""

import contextlib
import os
import secrets
import signal
import socket
import subprocess
from pathlib import Path

import postgres
import pytest
import s3
from harness import PROGRAM, Unclone, eventually
from lab import Namespace

from api import Api, Sandbox

SERVICES, RECORDER = "203.0.113.1", "203.0.113.100"
NODE_PORT = 7070
LEASE_SECONDS = 4


class OwnNamespace:
    prefix = ()

    def sh(self, script):
        subprocess.run(["sh", "-ec", script], check=True)


class Node(Unclone):
    """Any of its commands starts its daemon."""

    def __init__(self, home, name, address, namespace, settings):
        super().__init__(home)
        self.name, self.address, self.namespace = name, address, namespace
        self.command = [*namespace.prefix, PROGRAM]
        self.env |= settings | {"UNCLONE_NODE_NAME": name}
        self.env["UNCLONE_NODE_LISTEN"] = f"{address}:{NODE_PORT}"
        self.owner = Api(home)

    def box(self, other):
        """The same sandbox, through this node."""
        return Sandbox(self.owner, other.record)

    def create(self, **body):
        origin = {} if "snapshot" in body else {"template": "base"}
        record = self.owner("POST", "/sandboxes", origin | body, params={"node": self.name})
        return Sandbox(self.owner, record)

    def watchdog(self):
        """Its PID, or None."""
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if (process / "cmdline").read_text().endswith(f"--watchdog\0{self.home}\0"):
                    return int(process.name)
        return None

    def stopped_vms(self):
        return [pid for pid in self.vms() if ") T " in Path(f"/proc/{pid}/stat").read_text()]

    @contextlib.contextmanager
    def dropping(self, hook, rule):
        chain = f"chain packets {{ type filter hook {hook} priority 0; {rule} drop; }}"
        self.namespace.sh(f"nft 'table inet cut {{ {chain}; }}'")
        try:
            yield
        finally:
            self.namespace.sh("nft delete table inet cut")

    def cut_off(self):
        """From the services and the other nodes. Its guests' own packets still pass."""
        return self.dropping("output", "ip daddr 203.0.113.0/24")

    @contextlib.contextmanager
    def dead(self):
        self.kill_daemon()
        try:
            yield
        finally:
            self("ls")

    def hung(self):
        return stopped(self.daemon())

    def close(self):
        super().close()
        eventually(lambda: not self.watchdog(), "the watchdog has ended by itself")


@contextlib.contextmanager
def stopped(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


class Fleet(contextlib.ExitStack):
    def open(self, folder):
        if [name for _, name in socket.if_nameindex()] != ["lo"] or os.geteuid() != 0:
            pytest.skip("a fleet needs root and a network namespace; run 'scripts/test fleet'")
        if not postgres.programs():
            pytest.skip("PostgreSQL is not installed")
        self.folder = folder
        self.hub = self.enter_context(contextlib.closing(Namespace()))
        self.hub.sh(f"""ip link add hub type bridge
            for a in {SERVICES} {RECORDER}; do ip address add $a/24 dev hub; done
            ip link set hub up""")
        spaces = [
            OwnNamespace(),
            *(self.enter_context(contextlib.closing(Namespace())) for _ in "bc"),
        ]
        addresses = [self.plug_in(space, number) for number, space in enumerate(spaces, 11)]
        (folder / "s3").mkdir()
        port = self.enter_context(s3.seaweed(folder / "s3", SERVICES, self.hub.prefix))
        self.database = self.enter_context(
            contextlib.closing(postgres.Postgres(SERVICES, self.hub.prefix))
        )
        (folder / "master.key").write_text(secrets.token_hex(32))
        self.settings = s3.CREDENTIALS | {
            "PGPASSWORD": self.database.PASSWORD,
            "UNCLONE_DATABASE_URL": self.database.url(),
            "UNCLONE_S3_URL": f"http://{SERVICES}:{port}/test/fleet",
            "UNCLONE_MASTER_KEY_FILE": str(folder / "master.key"),
            "UNCLONE_LEASE_TIME": f"{LEASE_SECONDS}s",
            "no_proxy": "*",
        }
        self.nodes = [
            self.enter_context(contextlib.closing(Node(folder / name, name, *place, self.settings)))
            for name, *place in zip("abc", addresses, spaces, strict=True)
        ]
        self.a, self.b, self.c = self.nodes
        return self

    def plug_in(self, namespace, number):
        namespace.sh(f"""ip link set lo up
            ip link add uplink type veth peer name port{number} netns {self.hub.holder.pid}
            ip address add 203.0.113.{number}/24 dev uplink
            ip link set uplink up""")
        self.hub.sh(f"ip link set port{number} master hub up")
        return f"203.0.113.{number}"

    def node_of(self, box):
        name = box.inspect()["node"]
        return next((node for node in self.nodes if node.name == name), None)

    def states(self, seen_by):
        return {node["id"]: node["state"] for node in seen_by.json("node", "ls")}

    @contextlib.contextmanager
    def database_down(self):
        self.database.crash()
        try:
            yield
        finally:
            self.database.start()

    def settle(self):
        """Waits until each node runs, and knows of the others."""
        for node in self.nodes:
            eventually(lambda node=node: node.attempt("ls").returncode == 0, f"{node.name} serves")

        def all_agree():
            views = [node.attempt("node", "ls", "--json") for node in self.nodes]
            return all(
                view.stdout.count(b'"ready"') == view.stdout.count(b'"id"') == 3 for view in views
            )

        eventually(all_agree, "three nodes are ready")

    def clear(self):
        """Leaves nothing but `base`, and nodes with their first settings."""
        for node in self.nodes:
            if (node.home / "config.toml").exists():
                node("shutdown")
                (node.home / "config.toml").unlink()
            node("node", "drain", node.name, "--undo")
        self.settle()
        owner = self.a.owner
        owner.remove_all()
        for snapshot in owner("GET", "/snapshots")["items"]:
            if snapshot["kind"] == "checkpoint" and snapshot["stored"]:
                owner("DELETE", f"/snapshots/{snapshot['id']}")
        for template in owner("GET", "/templates")["items"]:
            if template["id"] != "base":
                owner(
                    "DELETE", f"/templates/{template['id']}", params={"tenant": template["tenant"]}
                )
        for volume in owner("GET", "/volumes")["items"]:
            owner("DELETE", f"/volumes/{volume['name']}", params={"tenant": volume["tenant"]})
        for key in owner("GET", "/keys")["items"]:
            owner("DELETE", f"/keys/{key['id']}")


class GatewayApi(Api):
    def __init__(self, nodes):
        super().__init__(nodes[0].home)
        self.others = nodes[1:]

    def events(self, **wanted):
        """A node that is asked for the events first hands in its own."""
        for node in self.others:
            node.owner.events()
        return super().events(**wanted)


class Gateway(Unclone):
    """The fleet as tests for a single host see it: through a node that runs nothing itself."""

    def __init__(self, fleet):
        super().__init__(fleet.a.home)
        self.env, self.nodes = dict(fleet.a.env), fleet.nodes
        self("node", "drain", "a")

    def api(self, **settings):
        if settings:
            # Ports' URLs come from the node that runs the sandbox, so all must have one port.
            if "listen" in settings:
                settings["listen"] = "8080"
            for node in self.nodes[1:]:
                node.api(**settings)
            self("shutdown")
            (self.home / "daemon.log").unlink()
            super().api(**settings)
            self("node", "drain", "a")
        return GatewayApi(self.nodes)

    def vms(self):
        return [pid for node in self.nodes for pid in node.vms()]
