"""The daemon dies, or a guest does."""

import os
import signal

import back_end
import pytest
from harness import eventually

from api import output_of


def test_vms_are_adopted_after_kill_9_and_leave_nothing_when_removed(unclone, box):
    [child] = box.fork()
    process = child.start("echo before; cat", stdin=True)
    vms = set(unclone.vms())
    unclone.kill_daemon()
    assert [sandbox["state"] for sandbox in unclone.json("ls")] == ["running"] * 2
    assert set(unclone.vms()) == vms
    assert len(vms) == 2

    child.send(process, b"after\n", close=True)
    with child.attach(process) as lines:
        assert output_of(lines)[0] == b"before\nafter\n"
    box.sh("echo adopted | tee /run/a >/dev/ttyS0")
    eventually(lambda: "adopted" in unclone("logs", box.id), "its console is read")
    # The new daemon has to take the image from the VMM.
    [late] = box.fork()
    assert late.read("/run/a") == box.read("/run/a") == b"adopted\n"

    unclone("rm", box.id, child.id, late.id)
    eventually(lambda: not unclone.leftovers(), "nothing is left")


def test_a_sandbox_whose_guest_dies_is_lost_and_can_be_rolled_back(unclone, box):
    mark = box.checkpoint()
    box.start("sleep 0.5; echo c > /proc/sysrq-trigger")
    eventually(lambda: box.inspect()["state"] == "lost", "it is lost")
    assert box.inspect()["reason"] == "the guest has stopped: its kernel panicked"
    assert "Kernel panic - not syncing: sysrq triggered crash" in unclone("logs", box.id)
    eventually(lambda: not unclone.leftovers(), "its VM is gone")
    box.do("rollback", snapshot=mark)
    assert box.sh("echo back") == "back"


@pytest.mark.parametrize("command", [0x4321FEDC, 0xCDEF0123], ids=["power off", "halt"])
def test_a_sandbox_whose_guest_shuts_down_is_lost(box, command):
    box.start(["perl", "-e", f"sleep 1; syscall 169, 0xfee1dead, 0x28121969, {command}"])
    reason = eventually(lambda: box.inspect()["reason"], "it is lost", 20)
    assert reason == "the guest has stopped: it shut down or rebooted"


def test_a_sandbox_whose_vmm_is_killed_says_so(unclone, box):
    [vmm] = unclone.vms()
    os.kill(vmm, signal.SIGKILL)
    reason = eventually(lambda: box.inspect()["reason"], "it is lost")
    assert reason == "the guest has stopped: its VMM was killed by signal 9"


def test_a_signal_that_firecracker_catches_is_named_by_its_own_number(unclone, box):
    if not back_end.IS_FIRECRACKER:
        pytest.skip("only Firecracker has exit statuses for signals")
    [vmm] = unclone.vms()
    os.kill(vmm, signal.SIGXCPU)
    reason = eventually(lambda: box.inspect()["reason"], "it is lost")
    assert reason == "the guest has stopped: its VMM was killed by signal 24"
