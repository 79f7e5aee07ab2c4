"""A guest is an ordinary Linux machine: its devices, modules, limits, cgroups and terminals."""

import pytest

from api import output_of


@pytest.fixture(scope="module")
def guest(unclone):
    return unclone.api().create()


def loaded(box):
    return set(box.sh("cut -d ' ' -f 1 /proc/modules").split())


def test_modules_load_when_they_are_first_used_and_in_a_fork_too(guest):
    wanted = {"bridge", "veth", "tun", "loop", "nf_tables"}
    assert not wanted & loaded(guest)
    [child] = guest.fork()
    child.sh("ip link add br0 type bridge; ip link add one type veth peer name two")
    child.sh("exec 3<>/dev/net/tun", user="user")
    child.sh("truncate -s 1M /tmp/disk; losetup -f /tmp/disk; losetup -a | grep /tmp/disk")
    assert "Chain INPUT" in child.sh("iptables -L")
    child.sh("iptables -t nat -A POSTROUTING -s 10.9.0.0/24 -j MASQUERADE; modprobe br_netfilter")
    assert wanted | {"br_netfilter"} <= loaded(child)
    assert "not found" in child.sh("! modprobe no-such-module")
    child.remove()


@pytest.mark.parametrize(
    "script",
    [
        "unshare -Urpf --mount-proc true",
        "true 3<>/dev/fuse",
        "python3 -S -c 'import _socket as s; s.socket().bind((\"\", 80))'",
        "python3 -S -c 'import _socket as s; s.socket(s.AF_INET, s.SOCK_DGRAM, s.IPPROTO_ICMP)'",
        "test $(</proc/sys/fs/inotify/max_user_watches) -ge 100000",
        "test -d /dev/mqueue -a -r /etc/mtab",
        "type pip npm gcc make patch unzip jq less ps",
    ],
)
def test_what_works_for_a_user_in_a_container_works_here(guest, script):
    assert guest.sh(f"{script} >/dev/null; echo done", user="user") == "done"


def test_a_child_cgroup_has_its_memory_limited(guest):
    guest.sh("mkdir /sys/fs/cgroup/small; echo 16M >/sys/fs/cgroup/small/memory.max")
    eat = "echo 0 >/sys/fs/cgroup/small/cgroup.procs; exec dd if=/dev/zero of=/dev/null count=1"
    assert guest.sh(f"sh -c '{eat} bs=4M' 2>/dev/null; echo $?") == "0"
    assert guest.sh(f"{{ sh -c '{eat} bs=64M'; }} 2>/dev/null || echo $?") == "137"


def test_a_terminals_backspace_erases_a_whole_character(guest):
    with guest.stream("head -n 1 >/tmp/typed", terminal={"rows": 24, "columns": 80}) as lines:
        guest.send(next(lines)["process"]["id"], "é\x7fa\n".encode())
        output_of(lines)
    assert guest.read("/tmp/typed") == b"a\n"


def test_a_login_shell_keeps_the_path_that_it_was_given(guest):
    path = "/opt/tool/bin:/usr/bin:/bin"
    assert guest.sh("bash -lc 'echo $PATH'", env={"PATH": path}, user="user") == path
