"""An ordinary user's daemon. It runs in a lab, so no packet can leave the tests' own hosts."""

import contextlib
import ctypes
import os
import select
import shutil
import signal
import socket
import subprocess
import threading
from pathlib import Path

import back_end
import pytest
from harness import eventually, some
from lab import HOST, HOST6, ONE, ONE6, PORT, PRIVATE, PRIVATE6, REACHABLE, TWO, Lab, reached
from ordinary import AS_USER, ordinary_user

pytestmark = [
    pytest.mark.single_host,
    pytest.mark.skipif(back_end.USES_KVM, reason="the tests' user may not open /dev/kvm"),
]

# The lab's internet has this address too.
METADATA = "169.254.169.254"
# User-mode networks lead this one to the host's loopback.
GATEWAY = "100.64.0.1"


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("lab")) as made:
        made.internet.sh(f"ip address add {METADATA} dev downlink")
        made.host.sh(f"ip route add {METADATA} via {ONE}")
        yield made


@pytest.fixture(scope="module")
def user(baked_home, lab):
    with ordinary_user(baked_home, lab.host.prefix) as made:
        made.env |= {
            "UNCLONE_EGRESS": "open",
            "UNCLONE_REACHABLE": f"{REACHABLE}/24",
            "UNCLONE_RESOLV_CONF": shutil.copy(lab.resolv_conf, made.folder),
        }
        yield made


@pytest.fixture
def api(user):
    client = user.api()
    yield client
    client.remove_all()


def set_rules(box, **rules):
    box.api("PUT", f"{box.path}/network", rules)


def relays(lab):
    """The processes that carry guests' packets to the lab's host."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            is_relay = (process / "cmdline").read_bytes().endswith(b"\0relay-packets\0")
            if is_relay and (process / "ns/net").samefile(lab.host.path):
                found.append(int(process.name))
    return found


def files_in_sight(pid, home):
    """The home's files that are in the root of that process."""
    root = Path(f"/proc/{pid}/root")
    inside = (root / home.relative_to("/")).rglob("*")
    return {Path("/", file.relative_to(root)) for file in inside if not file.is_dir()}


def test_a_guest_reaches_the_internet_and_nothing_of_the_hosts(user, box, lab):
    closed = [HOST, HOST6, PRIVATE, PRIVATE6, METADATA]
    assert all(map(lab.host_reaches, [*closed, "127.0.0.1"]))
    assert reached(box, GATEWAY, "198.19.0.1", *closed) == []
    assert lab.host_server.heard == []
    everything = [ONE, ONE6, "two.test", REACHABLE]
    assert reached(box, *everything, "inward.test") == everything
    assert user.doctor()["network"]["status"] == "ok"


def test_datagrams_and_long_streams_pass_whole(box, lab):
    def answer(server):
        data, peer = server.recvfrom(2000)
        server.sendto(data, peer)

    with lab.internet.call(lambda: socket.socket(type=socket.SOCK_DGRAM)) as server:
        server.bind((ONE, PORT))
        server.settimeout(60)
        threading.Thread(target=answer, args=[server], daemon=True).start()
        script = f"exec 3<>/dev/udp/{ONE}/{PORT}; echo ping >&3; timeout 30 head -c5 <&3"
        assert box.sh(script) == "ping"
    box.sh(f"""head -c 1000000 /dev/urandom | base64 -w 30000 >/tmp/sent
        exec 3<>/dev/tcp/{ONE}/{PORT}; cat /tmp/sent >&3 &
        timeout 60 head -c $(wc -c </tmp/sent) <&3 | cmp - /tmp/sent""")


def test_lists_hold_and_can_change(api, lab):
    box = api.create(network={"allow": ["*.one.test"]})
    assert reached(box, ONE, TWO, "secret.two.test", "www.one.test") == ["www.one.test"]
    assert "secret" not in lab.questions.read_text()
    [child] = box.fork(network={"deny": [ONE]})
    assert reached(child, ONE, TWO, "one.test") == [TWO]
    longest = {
        "allow": [f"2001:db8:2:{2 * i:x}::/64" for i in range(999)] + [TWO],
        "deny": [f"198.51.{i // 100}.{i % 100 * 2}" for i in range(1000)],
    }
    set_rules(box, **longest)
    assert reached(box, ONE, TWO) == [TWO]
    for entry in (METADATA, PRIVATE):
        api.refused("400 invalid_request", "PUT", f"{box.path}/network", {"allow": [entry]})


def test_connections_outlast_the_daemon_and_end_with_their_rule(user, box, lab):
    talk = f"""exec 3<>/dev/tcp/{ONE}/{PORT}; echo first >&3; read -r <&3
        until [ -e /tmp/go ]; do sleep 0.1; done; echo second >&3; read -r <&3
        read -r <&3 || touch /tmp/cut"""
    box.start(["bash", "-c", talk])
    eventually(lambda: (HOST, "first") in lab.server.heard, "it has connected")
    user.kill_daemon()
    user("exec", box.id, "--", "touch", "/tmp/go")
    eventually(lambda: (HOST, "second") in lab.server.heard, "it has spoken again")
    assert reached(box, "two.test", PRIVATE) == ["two.test"]
    set_rules(box, deny=[ONE])
    box.sh("timeout 30 sh -c 'until [ -e /tmp/cut ]; do sleep 0.1; done'")


def test_a_relay_is_confined_is_replaced_and_ends_with_its_vm(user, box, lab):
    for relay in some(relays(lab)):
        assert files_in_sight(relay, user.home) == set()
        os.kill(relay, signal.SIGKILL)
    eventually(lambda: reached(box, ONE) == [ONE], "there is a new relay")
    assert relays(lab)
    user.close()
    eventually(lambda: not relays(lab), "no relay is left")
    user("ls")


def test_without_landlock_a_vmm_has_a_root_of_its_own(user):
    user.move_to_host(landlock=False)
    box = user.api().create()
    [vmm] = user.vms()
    key = user.home / "master.key"
    subprocess.run([*AS_USER, "test", "-r", key], check=True)
    assert (user.vmms()[vmm] / "deltas").exists() == Path("/dev/fuse").exists()
    assert files_in_sight(vmm, user.home) == {
        user.vmms()[vmm] / "disk",
        *user.home.glob("layers/*"),
    }
    assert [path.name for path in Path(f"/proc/{vmm}/root/proc").glob("[0-9]*")] == ["1"]
    status = Path(f"/proc/{vmm}/status").read_text().splitlines()
    assert {int(line.split()[1], 16) for line in status if line.startswith("Cap")} == {0}
    box.do("park")
    box.do("resume")
    assert box.sh("echo alive") == "alive"
    box.remove()


def test_without_user_namespaces_there_is_no_egress_and_the_doctor_says_why(user, lab):
    user.move_to_host(user_namespaces=False)
    user.env["UNCLONE_ALLOW_UNCONFINED"] = "true"  # This kernel may have no Landlock.
    api = user.api()
    box = api.create()
    box.sh(f"! timeout 2 bash -c ': </dev/tcp/{ONE}/{PORT}'")
    assert box.inspect()["network"]["egress"] == "off"
    cause = "user.max_user_namespaces is 0"
    assert cause in user.doctor()["network"]["detail"]
    assert cause in api.refused(
        "400 invalid_request", "PUT", f"{box.path}/network", {"allow": [ONE]}
    )
    box.remove()


def test_with_neither_nothing_starts_until_the_owner_says_so(user):
    user.move_to_host(user_namespaces=False, landlock=False)
    user.env.pop("UNCLONE_ALLOW_UNCONFINED", None)
    assert "allow_unconfined" in user.fails(125, "create", "base")
    assert not user.vmms()
    check = user.doctor()["confinement"]
    assert check["status"] == "missing"
    assert "allow_unconfined" in check["detail"]

    user("shutdown")
    user.env["UNCLONE_ALLOW_UNCONFINED"] = "true"
    assert user("run", "base", "--", "echo", "alive") == "alive"
    assert "can read the keys" in user.doctor()["confinement"]["detail"]


def end_first_thread(pid):
    """What a VMM that was taken over can do, so that /proc no longer shows where it works."""
    get_registers, set_registers, attach, detach = 12, 13, 16, 17
    rax, orig_rax, rip = 10, 15, 16
    registers = (ctypes.c_long * 27)()

    def trace(request, data=None):
        assert ctypes.CDLL(None).ptrace(request, pid, None, data) == 0

    def leaves():
        trace(attach)
        os.waitpid(pid, 0)
        trace(get_registers, registers)
        if is_in_a_call := registers[orig_rax] >= 0:
            # It makes the call again, and this time that is `exit`.
            registers[rax], registers[orig_rax], registers[rip] = 60, -1, registers[rip] - 2
            trace(set_registers, registers)
        trace(detach)
        return is_in_a_call

    eventually(leaves, "the thread is in a system call")
    eventually(lambda: not Path(f"/proc/{pid}/cwd").exists(), "its folder is hidden")


@pytest.mark.parametrize("who", ["user", "unclone"])
def test_a_vmm_that_hides_is_killed_by_the_next_daemon(request, who):
    unclone = request.getfixturevalue(who)
    if who == "user":
        unclone.move_to_host()
    api = unclone.api()
    others = set(unclone.vms())
    api.create()
    [vmm] = set(unclone.vms()) - others
    process = os.pidfd_open(vmm)
    try:
        unclone.kill_daemon()
        end_first_thread(vmm)
        assert not select.select([process], [], [], 0)[0]
        unclone("ls")
        assert select.select([process], [], [], 10)[0], "it runs on"
    finally:
        with contextlib.suppress(ProcessLookupError):
            signal.pidfd_send_signal(process, signal.SIGKILL)
        os.close(process)
