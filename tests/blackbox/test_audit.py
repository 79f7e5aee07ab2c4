import json

import pytest

CLONES = 5
KERNEL_GENERATOR = ["getrandom", "urandom", "kernel_uuid"]
IDENTITY = ["boot_id", "machine_id", "hostname", "ssh_host_key", "next_pid"]
IN_PROGRAMS = [
    "python_random",
    "numpy_random",
    "openssl_rand",
    "node_math_random",
    "node_crypto",
    "tls_ticket_key",
]
INHERENT = ["aslr", "kaslr", "existing_pids", "monotonic_clock"]


@pytest.fixture(scope="module")
def audit(unclone):
    modes = "bare,vmgenid,post-resume,no-vmgenid,unclone"
    return unclone.attempt("audit", "--clones", CLONES, "--mode", modes, "--json")


@pytest.fixture(scope="module")
def modes(audit):
    assert audit.stdout, audit.stderr
    return {name: mode["probes"] for name, mode in json.loads(audit.stdout)["modes"].items()}


@pytest.mark.parametrize("probe", KERNEL_GENERATOR + IDENTITY)
def test_bare_clones_share_it_and_renewed_clones_do_not(modes, probe):
    assert modes["bare"][probe]["verdict"] == "shared"
    for mode in ("unclone", "no-vmgenid"):
        assert modes[mode][probe] == {"distinct": CLONES, "verdict": "unique"}


@pytest.mark.parametrize("probe", IDENTITY)
def test_neither_vmgenid_nor_a_reseed_changes_identity(modes, probe):
    assert modes["vmgenid"][probe]["distinct"] == modes["post-resume"][probe]["distinct"] == 1


def test_only_the_freeze_closes_the_window(modes):
    assert modes["bare"]["window"]["value"] > 100
    assert modes["vmgenid"]["window"]["value"] + modes["post-resume"]["window"]["value"] > 0
    assert modes["unclone"]["window"]["value"] == modes["no-vmgenid"]["window"]["value"] == 0


def test_the_clock_is_stale_unless_it_is_set(modes):
    assert modes["bare"]["wall_clock"]["verdict"] == "shared"
    assert modes["unclone"]["wall_clock"]["verdict"] == "unique"


def test_what_is_still_shared_is_said(audit, modes):
    assert {modes["unclone"][probe]["verdict"] for probe in IN_PROGRAMS} == {"shared"}
    assert {modes["unclone"][probe]["verdict"] for probe in INHERENT} == {"inherent"}
    assert audit.returncode == 1


def test_the_audit_leaves_nothing_behind(audit, unclone):
    assert unclone.leftovers() == []


def test_a_probe_that_cannot_run_is_an_error(unclone):
    unclone("template", "build", unclone.recipe('name = "lean"\nrun = ["rm /usr/bin/node"]'))
    done = unclone.attempt("audit", "--template", "lean", "--clones", 2, "--mode", "unclone")
    rows = {line.split()[0]: line for line in done.stdout.decode().splitlines() if line}
    assert rows["node_crypto"].split() == ["node_crypto", "error"]
    assert rows["boot_id"].split() == ["boot_id", "2", "unique"]
    assert "node: command not found" in done.stderr
    assert done.returncode == 125


@pytest.mark.parametrize("wrong", [["--clones", "1"], ["--mode", "safe"], ["--template", "none"]])
def test_a_wrong_call_names_what_is_wrong(unclone, wrong):
    assert wrong[1] in unclone.fails(2, "audit", *wrong)
