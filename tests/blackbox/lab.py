"""A network of the tests' own, with no route out: a host, and an internet behind it."""

import contextlib
import ctypes
import os
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from back_end import SLOWNESS
from harness import PROGRAM, eventually

PORT = 7000
HOST, HOST6 = "203.0.113.2", "2001:db8::2"
ONE, TWO, ONE6 = "203.0.113.10", "203.0.113.11", "2001:db8::10"
#: The host has no route to it.
VACANT = "198.51.100.9"
PRIVATE, PRIVATE6, REACHABLE = "10.9.9.9", "fd00:9::9", "10.8.8.8"
NAMES = {"one.test": ONE, "www.one.test": ONE, "two.test": TWO, "inward.test": PRIVATE}


def reached(box, *hosts):
    """Those that answer. The others must be refused at once, and not left to time out."""
    script = f"""for host in {" ".join(hosts)}; do
        timeout {20 * SLOWNESS} \
          bash -c "exec 3<>/dev/tcp/$host/{PORT} && echo $host >&3 && head -n1 <&3" \
          2>/dev/null || [ $? != 124 ] || echo "$host hangs"
      done"""
    return box.sh(script).splitlines()


class Namespace:
    """It lasts as long as its holder, which ends with this process at the latest."""

    def __init__(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.holder = subprocess.Popen(["unshare", "--net", "sh", "-c", "echo; exec cat"], **pipes)
        if not self.holder.stdout.readline():
            self.close()
            pytest.skip("only root can make a network namespace")
        self.path = f"/proc/{self.holder.pid}/ns/net"
        self.prefix = ["nsenter", f"--net={self.path}"]
        self.sh("ip link set lo up")

    def sh(self, script):
        command = [*self.prefix, "sh", "-ec", script]
        return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout

    def call(self, job):
        """Sockets stay in the namespace of the thread that made them."""

        def inside():
            with open(self.path) as namespace:
                assert ctypes.CDLL(None).setns(namespace.fileno(), 0) == 0
            return job()

        with ThreadPoolExecutor(1) as thread:
            return thread.submit(inside).result()

    def close(self):
        self.holder.communicate()


class Echo:
    """Sends back what it gets, on every address of a namespace, and remembers it."""

    def __init__(self, namespace):
        self.listener = namespace.call(
            lambda: socket.create_server(("::", PORT), family=socket.AF_INET6, dualstack_ipv6=True)
        )
        self.heard = []
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self.echo, args=self.listener.accept(), daemon=True).start()

    def echo(self, client, peer):
        with client, contextlib.suppress(OSError):
            for line in client.makefile("rb"):
                self.heard.append((peer[0].removeprefix("::ffff:"), line.decode().strip()))
                client.sendall(line)

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()


class Lab(contextlib.ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.host = self.enter_context(contextlib.closing(Namespace()))
        self.internet = self.enter_context(contextlib.closing(Namespace()))
        self.host.sh(f"""
            ip link add uplink type veth peer name downlink netns {self.internet.holder.pid}
            echo 1 >/proc/sys/net/ipv6/conf/all/forwarding
            ip address add {HOST}/24 dev uplink
            ip address add {HOST6}/64 dev uplink nodad
            ip link set uplink up
            ip route add 10.0.0.0/8 via {ONE}
            ip route add fd00:9::/32 via {ONE6}""")
        self.internet.sh(f"""
            for a in {ONE}/24 {TWO}/24 {PRIVATE} {REACHABLE}; do ip addr add $a dev downlink; done
            for a in {ONE6}/64 {PRIVATE6}; do ip addr add $a dev downlink nodad; done
            ip link set downlink up""")
        self.server = self.enter_context(contextlib.closing(Echo(self.internet)))
        self.host_server = self.enter_context(contextlib.closing(Echo(self.host)))
        self.resolv_conf = folder / "resolv.conf"
        self.resolv_conf.write_text("nameserver 127.0.0.53\n")
        self.questions = folder / "dns.log"
        self.start_dns()

    def start_dns(self):
        options = [
            *("--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts", "--local=/#/"),
            *("--listen-address=127.0.0.53", "--bind-interfaces", "--log-queries"),
            *(f"--host-record={name},{address}" for name, address in NAMES.items()),
            *(f"--host-record=spare.test,{address}" for address in (ONE, VACANT)),
        ]
        with self.questions.open("w") as log:
            path = os.environ["PATH"] + ":/usr/sbin"
            server = subprocess.Popen(
                [*self.host.prefix, "dnsmasq", *options], stderr=log, env={"PATH": path}
            )
        self.callback(server.wait)
        self.callback(server.kill)
        eventually(lambda: "started" in self.questions.read_text(), "dnsmasq has started")

    def take_in(self, unclone):
        """From now on it runs on the lab's host, where its guests may have egress."""
        unclone.command = [*self.host.prefix, PROGRAM]
        del unclone.env["UNCLONE_EGRESS"]
        unclone.env["UNCLONE_RESOLV_CONF"] = str(self.resolv_conf)

    def host_reaches(self, address):
        self.host.call(lambda: socket.create_connection((address, PORT), 5)).close()
        return True
