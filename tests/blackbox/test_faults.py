"""Each fault ends in a clear message, and leaves nothing behind."""

import json
import os
import signal
import subprocess

import pytest
from harness import PROGRAM, eventually, flip_a_byte, small_disk, some

PANIC = "echo c > /proc/sysrq-trigger"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("recipe", "expected"),
    [
        (f'ready = "{PANIC}"', "Kernel panic - not syncing: sysrq triggered crash"),
        ('ready = "echo no; false"\nready_timeout = 2', "not ready after 2s: `echo no; false`"),
        ('ready = "sleep 600"\nready_timeout = 1', "`sleep 600` did not end"),
        ('[[start]]\ncommand = "nosuch"', "`nosuch`: exited with status 127"),
        ('packages = ["no-such-package"]', "Unable to locate package no-such-package"),
        (
            'ready = "rm /etc/machine-id; mkdir /etc/machine-id"',
            "renewal failed: machine_id: cannot open /etc/machine-id: Is a directory",
        ),
    ],
    ids=["panic", "never ready", "ready hangs", "start fails", "no package", "renewal fails"],
)
def test_a_bake_that_fails_says_why(unclone, recipe, expected):
    before = unclone.stored()
    assert expected in unclone.fails(
        125, "template", "build", unclone.recipe(f'name = "t"\n{recipe}')
    )
    assert unclone.leftovers() == []
    assert unclone.stored() == before
    unclone.fails(2, "run", "t", "--", "true")


def test_a_panic_under_a_command_shows_the_console(unclone):
    assert "Kernel panic" in unclone.fails(125, "run", "base", "--", "sh", "-c", PANIC)
    eventually(lambda: not unclone.leftovers(), "the sandbox is gone")


def test_a_sandbox_whose_renewal_times_out_is_not_handed_out(own_unclone):
    env = {"UNCLONE_RENEWAL_TIMEOUT": "1ms"}
    done = own_unclone.attempt("run", "base", "--", "echo", "ran", env=env)
    assert (done.returncode, done.stdout) == (125, b"")
    assert "renewal failed: timed out" in done.stderr
    assert own_unclone.leftovers() == []


def test_a_missing_qemu_is_named_with_its_package(own_unclone):
    env = {"PATH": str(own_unclone.home)}
    fix = "apt-get install qemu-system-x86"
    assert fix in own_unclone.fails(125, "run", "base", "--", "true", env=env)
    doctor = own_unclone.attempt("doctor", "--json", env=env)
    [qemu] = [check for check in json.loads(doctor.stdout) if check["id"] == "qemu"]
    assert (doctor.returncode, qemu["status"], qemu["fix"]) == (1, "missing", "sudo " + fix)


def test_the_doctor_finds_nothing_missing_here(unclone):
    assert "missing" not in {check["status"] for check in some(unclone.json("doctor"))}


def test_a_damaged_snapshot_fails_before_a_vm_sees_it(own_unclone):
    flip_a_byte(max(own_unclone.packs(), key=lambda path: path.stat().st_size))
    assert "fails its check" in own_unclone.fails(125, "run", "base", "--", "true")
    assert own_unclone("run", "base", "--", "echo", "rebuilt") == "rebuilt"


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL], ids=["Ctrl-C", "kill -9"])
@pytest.mark.parametrize("job", ["audit", "build"])
def test_a_stopped_job_leaves_nothing(unclone, job, stop):
    before = unclone.stored()
    recipe = unclone.recipe('name = "t"\nrun = ["sleep 600"]')
    with unclone.start(
        *(["audit"] if job == "audit" else ["template", "build", recipe])
    ) as process:
        eventually(unclone.vms, "a VM runs")
        process.send_signal(stop)
        message = process.communicate(timeout=30)[1].decode()
    if stop == signal.SIGINT:
        assert (process.returncode, message.splitlines()[-1]) == (130, "unclone: interrupted")
    else:
        eventually(lambda: not unclone.vms(), "its VMs have died with it")
        unclone("ls")
        eventually(lambda: not unclone.leftovers(), "the daemon has swept its folders")
    assert unclone.leftovers() == []
    assert unclone.stored() == before


def test_a_full_disk_leaves_no_half_written_snapshot(own_unclone):
    store = own_unclone.home / "store"
    with small_disk(store, "10m"):
        recipe = own_unclone.recipe('name = "t"')
        assert "No space left on device" in own_unclone.fails(125, "template", "build", recipe)
        assert [*store.glob("manifests/*"), *own_unclone.packs(), *own_unclone.vms()] == []


def test_the_doctor_warns_of_swap_that_is_not_encrypted(unclone, tmp_path):
    (tmp_path / "swaps").write_text("Filename Type\n/dev/zram0 partition\n/no/swapfile file\n")
    script = 'mount --bind "$0" /proc/swaps || exit 77; exec "$1" doctor --json'
    command = ["unshare", "--mount", "sh", "-c", script, tmp_path / "swaps", PROGRAM]
    done = subprocess.run(command, env=unclone.env, capture_output=True, check=False)
    if os.geteuid() != 0 or done.returncode == 77:
        pytest.skip("only root can show the program another /proc/swaps")
    [swap] = [check for check in json.loads(done.stdout) if check["id"] == "swap"]
    assert (swap["status"], swap["fix"]) == ("weak", "sudo swapoff /no/swapfile")
