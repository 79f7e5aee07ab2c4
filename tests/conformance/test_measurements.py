"""The audit and the benchmark, which drive the VMM without the daemon."""

import json

import back_end
import pytest

pytestmark = pytest.mark.skipif(
    not back_end.USES_KVM, reason="in software emulation, test_audit and test_bench do this"
)

CLONES = 10


def test_no_row_of_the_audit_is_shared_in_mode_unclone_and_the_controls_have_some(unclone):
    modes = ["bare", "vmgenid", "unclone"]
    done = unclone.attempt("audit", "--clones", CLONES, "--mode", ",".join(modes), "--json")
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    assert report["clones"] == CLONES
    bare, vmgenid, renewed = (report["modes"][mode]["probes"] for mode in modes)

    def shared(probes):
        return {name for name, finding in probes.items() if finding["verdict"] == "shared"}

    assert {finding["verdict"] for finding in renewed.values()} == {"unique", "inherent"}
    assert renewed["getrandom"]["distinct"] == renewed["boot_id"]["distinct"] == CLONES
    assert renewed["window"]["value"] == 0
    assert shared(vmgenid) >= {"boot_id", "python_random", "openssl_rand", "node_crypto"}
    assert shared(bare) >= {"boot_id", "python_random", "getrandom", "window"}
    assert unclone.leftovers() == []


def test_the_benchmark_runs_to_its_end(unclone):
    report = unclone.json("bench", "--rounds", 1, "--restores-only")
    assert report["ratios"].keys() >= {"create_vs_bare", "create_vs_boot", "memory_vs_bare"}
    assert unclone.leftovers() == []
