"""The audit of another platform: the contract, the two drivers that we ship, and broken ones."""

import http.server
import json
import os
import re
import signal
import subprocess
import sys
import threading
from pathlib import Path

import e2b_server
import pytest
from harness import PROGRAM, ROOT, Unclone, eventually

CLONES = 2
E2B = ROOT / "drivers" / "e2b"
PATH = f"{PROGRAM.parent}:{Path(sys.executable).parent}:{os.environ['PATH']}"
OUT_OF_REACH = {"window", "monotonic_clock", "open_connections", "generation"}
OUT_OF_REACH |= {"registered_memory", "after_restore_hook", "restarted_process"}
NO_RUNTIME = {"java_secure_random", "java_uuid", "java_math_random", "java_thread_local_random"}
NO_RUNTIME |= {"java_random", "cryptography_key"}
NEED_ROOT = {"ssh_host_key", "kaslr", "tcp_sequence", "tcp_secret"}
INHERENT = {"aslr", "kaslr", "tcp_secret", "existing_pids"}
AS_CAPTURED = ["boot_id", "machine_id", "hostname", "mac_address", "ip_address", "wipe_on_fork"]
AS_CAPTURED += ["python_random", "numpy_generator", "node_math_random", "tls_ticket_libssl"]


def judged(report, verdict):
    probes = report["modes"]["driver"]["probes"]
    return {probe for probe, finding in probes.items() if finding["verdict"] == verdict}


def audit(unclone, driver, *options, **env):
    arguments = ["audit", "--driver", driver, "--clones", CLONES, "--json", *options]
    done = unclone.attempt(*arguments, env={"PATH": PATH} | env)
    assert done.stdout, done.stderr
    return done, json.loads(done.stdout)


def inventory(unclone):
    return {thing["id"] for thing in unclone.json("ls") + unclone.json("snapshot", "ls")}


@pytest.fixture(scope="module")
def endpoint(unclone):
    with e2b_server.serving(unclone) as variables:
        yield variables


@pytest.mark.slow
def test_fresh_clones_behind_e2bs_api_share_nothing(unclone, endpoint):
    before = inventory(unclone)
    # No byte of it is valid UTF-8.
    binary = r"binary=od -An -N8 -tx1 /dev/urandom | tr 0-9a-f '\200-\217'"
    done, report = audit(unclone, E2B, "--probe", binary, **endpoint)
    assert judged(report, "inherent") == INHERENT
    assert judged(report, "unique") == report["modes"]["driver"]["probes"].keys() - INHERENT
    assert report["not_measured"].keys() - {"wall_clock"} == OUT_OF_REACH | NO_RUNTIME
    assert done.returncode == 0
    assert inventory(unclone) == before


@pytest.mark.slow
def test_an_ordinary_user_finds_the_duplicates_in_identical_ones(unclone, endpoint):
    metadata = json.dumps({"unclone.identity": "identical"})
    done, report = audit(unclone, E2B, AUDIT_METADATA=metadata, AUDIT_USER="user", **endpoint)
    for probe in AS_CAPTURED:
        assert report["modes"]["driver"]["probes"][probe] == {"distinct": 1, "verdict": "shared"}
    assert report["not_measured"].keys() - {"wall_clock"} == OUT_OF_REACH | NO_RUNTIME | NEED_ROOT
    assert done.returncode == 1


# The example, in a sandbox with no runtime. It asks each clone a second time, as the audit would
# if a driver gave it one machine as two clones.
LEAN_AND_TWICE = f"""#!/bin/sh
example='{ROOT}/drivers/example'
case $6 in *"probes start"*) unclone exec -n "$3" -- rm /usr/bin/node /usr/bin/python3 ;; esac
"$example" "$@" || exit
case $6 in *asked*) ! "$example" "$@" >>"$0.again" 2>&1 ;; esac
"""


@pytest.mark.slow
def test_the_example_runs_a_users_probes_and_names_missing_runtimes(unclone, tmp_path):
    driver = tmp_path / "driver"
    driver.write_text(LEAN_AND_TWICE)
    driver.chmod(0o755)
    before = inventory(unclone)
    probes = ["--probe", "own=head -c 16 /dev/urandom", "--probe", "same=uname -r"]
    done, report = audit(unclone, driver, *probes)
    assert judged(report, "shared") == {"same"}
    assert judged(report, "unique") > {"own", "getrandom", "boot_id"}
    assert "cannot run node" in report["not_measured"]["node_uuid"]
    assert "cannot run python3" in report["not_measured"]["python_random"]
    assert done.stderr.endswith("shared in mode driver: same\n")
    assert done.returncode == 1
    assert (tmp_path / "driver.again").read_text().count("not a new clone") == CLONES
    assert inventory(unclone) == before


# A platform of files, for faults. It runs no command, and answers as a sandbox with two probes.
FAKE = r"""#!/bin/sh
cd "$(dirname "$0")"
make() { touch "made/$1$$"; echo "$1$$"; }
prepare() { make first; }
snapshot() { make snapshot; }
clone() { make clone; }
start() { printf 'getrandom=0\tboot_id=0\tnode=!no <node> here\n'; }
ask() { printf 'getrandom=%s\tboot_id=%s\n' $$ $$; }
clock() { echo "wall_clock=$(date +%s%N)"; }
execute() { case $4 in *"probes start"*) start ;; *"native clock") clock ;; *) ask ;; esac; }
remove() { rm "made/$2"; }
FAULT
[ "$1" = v1 ] && shift && "$@"
"""


class Fake:
    def __init__(self, folder):
        self.folder = folder
        self.driver = folder / "driver"
        self.unclone = Unclone(folder / "home")
        (folder / "made").mkdir()

    def arguments(self, fault):
        self.driver.write_text(FAKE.replace("FAULT", fault))
        self.driver.chmod(0o755)
        return ["audit", "--driver", self.driver, "--clones", CLONES]

    def audit(self, fault, *options):
        return self.unclone.attempt(*self.arguments(fault), *options, timeout=60)

    def left(self):
        return sorted(path.name for path in (self.folder / "made").iterdir())


@pytest.fixture
def fake(tmp_path):
    return Fake(tmp_path)


def test_table_and_page_say_what_was_not_measured_and_no_home_is_needed(fake):
    done = fake.audit("", "--html", fake.folder / "page.html")
    table, page = done.stdout.decode(), (fake.folder / "page.html").read_text()
    assert done.returncode == 0, done.stderr
    assert re.search(rf"^boot_id +{CLONES} unique$", table, re.MULTILINE)
    assert not re.search(r"^(window|node_uuid) ", table, re.MULTILINE)
    assert re.search(r"^Not measured:$.*node_uuid[^\n]*: no <node> here$", table, re.M | re.S)
    assert re.search(r"Not measured: <code>[^<]*node_uuid[^<]*</code>: no &#60;node", page)
    assert "probes were not measured" in page
    assert not re.search(r"<svg|Two bare clones|\{\{", page)
    assert fake.left() == []
    assert not fake.unclone.home.exists()


@pytest.mark.parametrize(
    ("clock", "verdict"),
    [
        ("sleep 0.5; echo wall_clock=$(date +%s%N)", None),
        ("sleep 0.5; echo wall_clock=$(date -d '1 minute ago' +%s%N)", "shared"),
        ("sleep 0.5; echo wall_clock=$(date -d '1 minute' +%s%N)", "shared"),
        ("echo wall_clock=soon", "error"),
    ],
)
def test_a_slow_round_trip_can_prove_a_clock_wrong_but_not_right(fake, clock, verdict):
    report = json.loads(fake.audit(f"clock() {{ {clock}; }}", "--json").stdout)
    assert report["modes"]["driver"]["probes"].get("wall_clock", {}).get("verdict") == verdict
    assert ("wall_clock" in report["not_measured"]) == (verdict is None)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (r"prepare() { printf 'no \033[2Jroom' >&2; exit 3; }", "status 3\n  | no ?[2Jroom"),
        ("snapshot() { kill -9 $$; }", "snapshot: signal 9"),
        ("clone() { make clone; exit 1; }", "clone: it exited with status 1"),
        ("clone() { make clone; sleep 60; }", "did not end within 3s"),
        ("clone() { echo 'a; b'; }", "may have left a sandbox behind"),
        ("clone() { echo --all; }", "must print an ID"),
        ("clone() { ls made | grep first; }", "is not a new sandbox"),
        ("start() { :; }", "the probes did not start"),
        ("start() { yes; }", "printed more than 256"),
        ("start() { yes >&2; }", "did not end within 3s"),
        (r"ask() { printf '\377=\0\n'; }", "no probe answers"),
        ("ask() { echo getrandom=$$; }", "boot_id in mode driver: it gave no value"),
    ],
)
def test_a_broken_driver_is_named_and_everything_is_removed(fake, fault, message):
    done = fake.unclone.attempt(*fake.arguments(fault), "--driver-timeout", "3s", binary=True)
    assert message.encode() in done.stderr
    assert len(done.stderr) < 5000
    assert done.returncode == 125
    assert fake.left() == []


def test_a_call_ends_with_its_process_whoever_holds_its_output(fake):
    holder = (
        "prepare() { make first; timeout 60 sh -c 'while ls made/*; do sleep 0.2; done' >&2 & }"
    )
    assert fake.audit(holder, "--driver-timeout", "20s").returncode == 0


def test_what_cannot_be_removed_is_named(fake):
    done = fake.audit('remove() { [ "$1" = sandbox ] && rm "made/$2"; }', "--json")
    [snapshot] = fake.left()
    assert json.loads(done.stdout)["left_behind"] == [f"snapshot {snapshot}"]
    assert done.stderr.endswith(f"the driver did not remove snapshot {snapshot}\n")
    assert done.returncode == 125


def test_a_removal_that_fails_once_costs_no_audit(fake):
    done = fake.audit('remove() { ! mkdir failed 2>/dev/null && rm "made/$2"; }')
    assert (done.returncode, fake.left()) == (0, [])


@pytest.mark.parametrize(
    "fault",
    [
        "ask() { touch waiting; sleep 60; }",
        # It prints its ID only after the signal.
        "clone() { touch made/c$$ waiting; until [ -e go ]; do sleep 0.1; done; echo c$$; }",
    ],
)
def test_ctrl_c_removes_everything_even_what_was_being_made(fake, fault):
    with fake.unclone.start(*fake.arguments(fault), "--driver-timeout", "30s") as process:
        eventually((fake.folder / "waiting").exists, "the driver is called")
        assert len(fake.left()) > 2
        process.send_signal(signal.SIGINT)
        (fake.folder / "go").touch()
        assert process.communicate(timeout=20)[0] == b""
    assert process.returncode == 130
    assert fake.left() == []


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        (["--driver", "true", "--mode", "bare,vmgenid,post-resume,unclone"], "--mode cannot"),
        (["--driver", "/none/driver"], "not an executable"),
        (["--driver", ""], "--driver"),
        (["--driver", "true", "--driver-timeout", "0"], "--driver-timeout"),
        (["--driver-timeout", "5s"], "needs --driver"),
    ],
)
def test_options_that_make_no_sense_are_refused(fake, wrong, message):
    assert message in fake.unclone.fails(2, "audit", *wrong)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("E2B_API_KEY", "no default address"),
        ("E2B_API_KEY E2B_API_URL", "no default address"),
        ("E2B_API_KEY E2B_SANDBOX_URL", "no default address"),
        ("E2B_API_URL E2B_SANDBOX_URL", "set E2B_API_KEY"),
        ("E2B_API_KEY E2B_API_URL E2B_SANDBOX_URL AUDIT_METADATA", "must be a JSON object"),
    ],
)
def test_the_e2b_driver_refuses_to_guess(fake, given, message):
    # An empty module for the SDK, so that nothing is sent even if the driver did not refuse.
    (fake.folder / "e2b.py").touch()
    names = ["E2B_DOMAIN", "E2B_API_KEY", "E2B_API_URL", "E2B_SANDBOX_URL"]
    env = dict.fromkeys(names, "") | dict.fromkeys(given.split(), "given")
    env |= {"PATH": PATH, "PYTHONPATH": str(fake.folder)}
    assert message in fake.unclone.fails(125, "audit", "--driver", E2B, env=env)


# Stands in for the SDK, so that nothing is sent whatever the driver does with the server's answer.
SDK_WHOSE_SERVER_NAMES = """
class Sandbox:
    sandbox_id = snapshot_id = {!r}
    sandbox_domain = {!r}
    create = create_snapshot = connect = staticmethod(lambda *_, **options: Sandbox)
    class commands:
        run = staticmethod(lambda line, on_stdout, **options: on_stdout(line))
"""


def drive_e2b(folder, *arguments, box="box", domain="mine.test", key="e2b_0"):
    (folder / "e2b.py").write_text(SDK_WHOSE_SERVER_NAMES.format(box, domain))
    env = {"PATH": PATH, "PYTHONPATH": folder, "E2B_DOMAIN": "mine.test", "E2B_API_KEY": key}
    command = [E2B, "v1", *arguments]
    return subprocess.run(command, env=env, input="", capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("box", "domain", "output"),
    [
        ("sb-1", "eu.mine.test", "exec true"),
        ("sb-1", "notmine.test", ""),
        ("sb-1", "other.test/.mine.test", ""),
        ("x.other.test/", "mine.test", ""),
        ("x@other.test:443/", "mine.test", ""),
    ],
)
def test_the_e2b_driver_stays_within_the_users_domain(tmp_path, box, domain, output):
    done = drive_e2b(tmp_path, "execute", "asked", "true", box=box, domain=domain)
    assert done.stdout == output
    assert ("outside E2B_DOMAIN" in done.stderr) == (not output)


def test_a_short_key_spoils_no_id_or_answer_and_a_long_one_is_hidden_in_them(tmp_path):
    for operation in ("prepare", "snapshot"):
        assert drive_e2b(tmp_path, operation, "base", box="sb-1x2", key="x").stdout == "sb-1x2"
    assert drive_e2b(tmp_path, "execute", "box", "xz", key="x").stdout == "exec xz"
    key = "e2b_5ec2e75ec2e7"
    assert drive_e2b(tmp_path, "execute", "box", key, key=key).stdout == "exec [the key]"


class RepeatsTheKey(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        body = json.dumps({"code": 400, "message": f"I refuse {self.headers['X-API-KEY']}"})
        self.send_response(400)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body.encode())


def test_the_key_stays_out_of_errors_even_if_the_server_repeats_it(fake):
    with http.server.HTTPServer(("127.0.0.1", 0), RepeatsTheKey) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        env = {"E2B_API_URL": url, "E2B_SANDBOX_URL": url, "E2B_API_KEY": "e2b_5ec2e7"}
        env |= {"PATH": PATH, "NO_PROXY": "*", "no_proxy": "*"}
        message = fake.unclone.fails(125, "audit", "--driver", E2B, env=env)
    assert "I refuse [the key]" in message
    assert "5ec2e7" not in message
