import json
import re

import pytest
from unclone import AuditReport

CLONES = 4
KERNEL_GENERATOR = ["getrandom", "urandom", "kernel_uuid"]
IDENTITY = ["boot_id", "machine_id", "hostname", "ssh_host_key", "next_pid"]
IDENTITY += ["mac_address", "ip_address", "ipv6_address", "tcp_sequence"]
STATISTICAL = [
    "python_random",
    "python_random_object",
    "python_gauss",
    "numpy_random",
    "numpy_generator",
    "node_math_random",
    "node_worker_math",
]
CRYPTOGRAPHIC = [
    "openssl_rand",
    "node_crypto",
    "node_uuid",
    "node_random_int",
    "node_web_crypto",
    "node_worker_uuid",
    "tls_ticket_key",
    "tls_ticket_python",
    "tls_ticket_libssl",
    "tls_server_random",
    "tls_ephemeral_key",
    "ecdsa_nonce",
    "aes_gcm_nonce",
]
GENERAL = [
    "open_connections",
    "generation",
    "wipe_on_fork",
    "registered_memory",
    "after_restore_hook",
    "restarted_process",
]
INHERENT = ["aslr", "kaslr", "tcp_secret", "existing_pids", "monotonic_clock"]


@pytest.fixture(scope="module")
def audit(unclone):
    modes = "bare,vmgenid,post-resume,no-vmgenid,fork,replay,rollback,unclone"
    return unclone.attempt(
        "audit",
        "--clones",
        CLONES,
        "--mode",
        modes,
        "--json",
        "--html",
        unclone.home.parent / "audit.html",
        "--probe",
        "own=echo '<script>'; cat /proc/sys/kernel/random/uuid",
    )


@pytest.fixture(scope="module")
def modes(audit):
    assert audit.stdout, audit.stderr
    return {name: mode["probes"] for name, mode in json.loads(audit.stdout)["modes"].items()}


@pytest.mark.parametrize(
    "probe", KERNEL_GENERATOR + IDENTITY + STATISTICAL + CRYPTOGRAPHIC + GENERAL
)
def test_bare_clones_share_it_and_renewed_clones_do_not(modes, probe):
    assert modes["bare"][probe]["verdict"] == "shared"
    for mode in ("unclone", "no-vmgenid", "fork"):
        assert modes[mode][probe] == {"distinct": CLONES, "verdict": "unique"}


@pytest.mark.parametrize("probe", IDENTITY + STATISTICAL + CRYPTOGRAPHIC + GENERAL)
def test_neither_vmgenid_nor_a_reseed_reaches_it(modes, probe):
    assert modes["vmgenid"][probe]["verdict"] == modes["post-resume"][probe]["verdict"] == "shared"


def test_only_the_freeze_closes_the_window(modes):
    assert modes["bare"]["window"]["value"] > 100
    assert modes["vmgenid"]["window"]["value"] + modes["post-resume"]["window"]["value"] > 0
    assert modes["unclone"]["window"]["value"] == modes["no-vmgenid"]["window"]["value"] == 0


def test_the_clock_is_stale_unless_it_is_set(modes):
    assert modes["bare"]["wall_clock"]["verdict"] == "shared"
    assert modes["unclone"]["wall_clock"]["verdict"] == "unique"


def judged(mode, verdict):
    return {probe for probe, finding in mode.items() if finding["verdict"] == verdict}


def test_the_python_client_reads_the_whole_report(audit, modes):
    report = AuditReport.parse(audit.stdout)
    assert (report.clones, report.template, report.modes.keys()) == (CLONES, "base", modes.keys())
    for name, mode in report.modes.items():
        assert set(mode.judged("shared")) == judged(modes[name], "shared")
        assert mode.probes.keys() == modes[name].keys()
        for probe, finding in mode.probes.items():
            assert {k: v for k, v in vars(finding).items() if v is not None} == modes[name][probe]


def test_only_what_is_inherent_is_still_shared(audit, modes):
    assert judged(modes["unclone"], "inherent") == set(INHERENT)
    assert judged(modes["unclone"], "unique") == modes["unclone"].keys() - INHERENT
    assert audit.returncode == 0


def test_replays_and_rollbacks_keep_what_they_promise_and_no_more(modes):
    assert judged(modes["replay"], "kept") == set(STATISTICAL)
    assert judged(modes["rollback"], "kept") | {"next_pid"} == {*STATISTICAL, *IDENTITY}
    assert judged(modes["replay"], "shared") == judged(modes["rollback"], "shared") == set()


@pytest.mark.slow
def test_a_users_probe_that_is_shared_is_a_finding(unclone, modes):
    assert modes["unclone"]["own"] == {"distinct": CLONES, "verdict": "unique"}
    probes = ["--probe", "same=uname -r", "--probe", "name=hostname"]
    message = unclone.fails(1, "audit", "--clones", 2, "--mode", "unclone", *probes)
    assert message.endswith("shared in mode unclone: same\n")


def test_the_page_has_every_verdict_and_needs_nothing_else(unclone, modes):
    page = (unclone.home.parent / "audit.html").read_text()
    for probe in modes["unclone"]:
        row = re.search(f"<tr><th><code>{probe}</code>.*?</tr>", page, re.DOTALL)[0]
        assert re.findall(r'<td class="(\w+)"', row) == [
            m[probe]["verdict"] for m in modes.values()
        ]
    assert page.count("<svg") == len(modes)
    assert not re.search(r"<script|src=|href=|url\(|\{\{", page)


def test_the_audit_leaves_nothing_behind(audit, unclone):
    assert unclone.leftovers() == []


@pytest.mark.slow
def test_a_probe_that_cannot_run_is_an_error(unclone):
    unclone("template", "build", unclone.recipe('name = "lean"\nrun = ["rm /usr/bin/node"]'))
    done = unclone.attempt("audit", "--template", "lean", "--clones", 2, "--mode", "unclone")
    rows = {line.split()[0]: line for line in done.stdout.decode().splitlines() if line}
    assert rows["node_crypto"].split() == ["node_crypto", "error"]
    assert rows["boot_id"].split() == ["boot_id", "2", "unique"]
    assert "node: command not found" in done.stderr
    assert done.returncode == 125


@pytest.mark.parametrize(
    "wrong",
    [["--clones", "1"], ["--mode", "safe"], ["--template", "none"], ["--html", "/none/a.html"]],
)
def test_a_wrong_call_names_what_is_wrong(unclone, wrong):
    assert wrong[1] in unclone.fails(2, "audit", *wrong)


@pytest.mark.parametrize(("probe", "cause"), [("x", "NAME=COMMAND"), ("aslr=id", "already")])
def test_a_wrong_probe_is_refused(unclone, probe, cause):
    assert cause in unclone.fails(2, "audit", "--probe", probe)
