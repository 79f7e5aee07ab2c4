"""Guests' network devices. The daemon runs in a lab, so no packet leaves the tests' own hosts."""

import json
import os
import subprocess
import time

import pytest
from lab import ONE, ONE6, PORT, TWO, Lab, reached


@pytest.fixture(scope="module")
def unclone(unclone, tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("lab")) as lab:
        lab.take_in(unclone)
        yield unclone


def bytes_from_guest(vmm):
    """What the only TAP in that process's namespace has received."""
    command = ["nsenter", f"--target={vmm}", "--net", "ip", "-json", "-stats", "link"]
    links = json.loads(subprocess.check_output([*command, "show", "type", "tun"]))
    [tap] = filter(None, links)
    return tap["stats64"]["rx"]["bytes"]


def echo(box, size):
    """The server answers once it has the whole line."""
    script = f"""exec 3<>/dev/tcp/{ONE}/{PORT}
        head -c {size - 1} /dev/zero >&3; echo >&3; head -c {size} <&3 | wc -c"""
    assert box.sh(script) == str(size)


def test_a_clones_first_packet_gets_through_on_a_tap_of_its_own(unclone, box):
    assert reached(box, ONE, ONE6) == [ONE, ONE6]
    [parents] = unclone.vms()
    [child] = box.fork()
    [childs] = set(unclone.vms()) - {parents}
    for sandbox in (child, box):
        assert reached(sandbox, ONE, ONE6) == [ONE, ONE6]
        assert sandbox.sh("nstat -asz TcpExtTCPSynRetrans").split()[2] == "0"

    processes = (parents, childs, unclone.daemon())
    assert len({os.readlink(f"/proc/{pid}/ns/net") for pid in processes}) == 3
    echo(child, 200_000)
    assert bytes_from_guest(parents) < 200_000 < bytes_from_guest(childs)


def test_egress_off_holds_for_a_child_whose_parent_has_egress(box):
    [child] = box.fork(network={"egress": "off"})
    assert reached(child, ONE, ONE6, "one.test") == []
    assert reached(box, ONE, ONE6, "one.test") == [ONE, ONE6, "one.test"]


@pytest.mark.slow
def test_a_build_goes_on_after_the_pause_between_its_steps_and_keeps_its_rules(unclone, api):
    step = f"for host in one.test {TWO}; do echo $host >/dev/tcp/$host/{PORT} && echo $host; done"
    recipe = f"""name = "online"
        memory = "256MiB"
        run = ["echo first >/reached", ["bash", "-c", "{step} >>/reached; true"]]
        [network]
        allow = ["one.test"]"""
    box = api.create(template=unclone("template", "build", unclone.recipe(recipe)))
    assert box.read("/reached") == b"first\none.test\n"
    assert reached(box, "one.test", TWO) == ["one.test"]


@pytest.mark.slow
def test_network_rate_slows_both_directions(unclone):
    # The template was baked with no limit.
    box = unclone.api(network_rate="64KiB").create()
    begun = time.monotonic()
    echo(box, 6 * 65536)
    # Each way takes six seconds, of which a burst may save two.
    assert time.monotonic() - begun > 2 * 4
