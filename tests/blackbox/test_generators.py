"""Generators inside unmodified programs. `identical` forks are the control: they renew nothing."""

import json
import subprocess
import sys

import pytest
from harness import ROOT, rounds, some
from talking import PROGRAMS, ask, compare, keys_of, put, start

WHEELS = ROOT / "build" / "tools" / "wheels"
TEMPLATE = """
name = "runtimes"
memory = "1GiB"
copy = { "extras.tar" = "/opt/extras.tar" }
run = [
  "python3 -m venv --without-pip /opt/venv",
  "cd /opt && tar xf extras.tar && rm extras.tar",
  "echo /opt/wheels > /opt/venv/lib/python3.13/site-packages/wheels.pth",
  "ln -s /opt/java/bin/java /usr/local/bin/java",
]
env = { PATH = "/opt/venv/bin:/usr/local/bin:/usr/bin:/usr/sbin" }
"""
COMMANDS = {
    "python": "python /srv/draws.py --cryptography",
    "python_debian": "/usr/bin/python3 /srv/draws.py",
    "python_seeded": "/usr/bin/python3 -I /srv/draws.py --seed-globals",
    "node": "env -i /usr/bin/node /srv/draws.mjs",
    "java": "java -cp /opt Draws",
    "jupyter": "python /srv/jupyter.py",
}
CAPTURES = rounds(30, in_a_soak=200)


@pytest.fixture(scope="module")
def runtimes(unclone):
    """A template with Java, and the wheels of Jupyter, cryptography and numpy 2."""
    folder = unclone.home.parent
    subprocess.run(["jlink", "--add-modules", "java.base", "--output", folder / "java"], check=True)
    subprocess.run(["javac", "--release", "11", "-d", folder, PROGRAMS / "Draws.java"], check=True)
    files = ["-C", folder, "java", "Draws.class", "-C", WHEELS.parent, WHEELS.name]
    subprocess.run(["tar", "-chf", folder / "extras.tar", *files], check=True)
    return unclone("template", "build", unclone.recipe(TEMPLATE), timeout=900)


@pytest.fixture(scope="module")
def answers(unclone, runtimes):
    """Each program's next answer in several copies of one sandbox, for each way of copying it."""
    api = unclone.api()
    parent = api.create(template=runtimes)
    put(parent, "draws.py", "draws.mjs", "jupyter.py")
    for name, command in COMMANDS.items():
        start(parent, name, command, user="user")

    def ask_all(box):
        return {name: ask(box, name) for name in COMMANDS}

    # The control comes first. Any capture renews the parent, whose Node then drops its batches.
    copies = {"identical": parent.fork(2, identity="identical")}
    mark = parent.checkpoint()
    copies |= {mode: parent.fork(2, identity=mode) for mode in ("fresh", "replay")}
    found = {mode: [ask_all(box) for box in boxes] for mode, boxes in copies.items()}
    found["uncovered"] = copies["fresh"][0].record["uncovered"]
    found["parent"] = ask_all(parent)
    parent.do("rollback", snapshot=mark)
    found["rollback"] = ask_all(parent)
    api.remove_all()
    return found


each_program = pytest.mark.parametrize("program", COMMANDS)


@each_program
def test_fresh_clones_share_only_what_the_program_seeded(answers, program):
    family = [answer[program] for answer in (*answers["fresh"], answers["parent"])]
    assert keys_of(family[0], "seeded", "unseeded", "crypto")
    assert compare(family) == (
        keys_of(family[0], "seeded"),
        keys_of(family[0], "unseeded", "crypto"),
    )


@each_program
def test_replays_and_rollbacks_repeat_statistical_draws_but_no_key(answers, program):
    copies = [a[program] for a in (*answers["replay"], answers["rollback"], answers["parent"])]
    assert compare(copies) == (
        keys_of(copies[0], "seeded", "unseeded"),
        keys_of(copies[0], "crypto"),
    )


@each_program
def test_without_renewal_the_statistical_draws_are_shared(answers, program):
    twins = [answer[program] for answer in answers["identical"]]
    assert compare(twins)[0] >= set(some(keys_of(twins[0], "seeded", "unseeded")))


def test_without_renewal_nodes_batches_are_shared(answers):
    same, _ = compare([answer["node"] for answer in answers["identical"]])
    assert same >= {"crypto_uuid", "crypto_int", "crypto_web_uuid_worker"}


def test_seeded_sequences_are_those_of_a_machine_without_hooks(answers):
    for program, options in [("python", []), ("python_seeded", ["--seed-globals"])]:
        command = [sys.executable, PROGRAMS / "draws.py", *options]
        lines = subprocess.run(command, input="\n", capture_output=True, text=True, check=True)
        here, there = json.loads(lines.stdout.splitlines()[1]), answers["fresh"][0][program]
        for key in some(keys_of(here, "seeded")):
            assert there[key] == pytest.approx(here[key], rel=1e-12), key


def test_all_these_programs_count_as_covered(answers):
    assert answers["uncovered"] == []


@pytest.mark.slow
def test_the_audit_finds_the_runtimes_of_a_template(unclone, runtimes):
    report = unclone.json("audit", "--template", runtimes, "--clones", 3, "--mode", "bare,unclone")
    bare, renewed = (report["modes"][mode]["probes"] for mode in ("bare", "unclone"))
    assert report["skipped"] == []
    for probe in (
        "java_math_random",
        "java_thread_local_random",
        "java_random",
        "cryptography_key",
    ):
        assert bare[probe]["verdict"] == "shared", probe
    assert {result["verdict"] for result in renewed.values()} == {"unique", "inherent"}


@pytest.mark.slow
def test_users_own_settings_keep_working_beside_the_hooks(api, runtimes):
    box = api.create(template=runtimes)
    box.write("/srv/path/sitecustomize.py", b"import builtins; builtins.mine = 'customized'")
    box.write("/srv/first.js", b"globalThis.mine = 'required'")
    # It asks for a provider that no copy has, so every digest fails where it is obeyed.
    strict = (
        "openssl_conf = mine\r\n[mine]\r\nalg_section = a\r\n[a]\r\ndefault_properties = fips=yes"
    )
    box.write("/srv/strict.cnf", strict.encode())
    box.write("/srv/plain.cnf", b"\xef\xbb\xbfopenssl_conf = mine\r\n[mine]\r\n")
    env = {
        "PYTHONPATH": "/srv/path",
        "NODE_OPTIONS": "--require /srv/first.js",
        "JAVA_TOOL_OPTIONS": "-Dmine=set",
        "OPENSSL_CONF": "/srv/plain.cnf",
    }
    script = """python -c 'print(mine)'
        node -p 'mine + " " + process.env.NODE_OPTIONS'
        java -XshowSettings:properties -version 2>&1 | grep -i 'mine\\|unclone'"""
    assert box.sh(script, env=env).splitlines() == [
        "customized",
        "required --require /srv/first.js",
        "Picked up JAVA_TOOL_OPTIONS: -Dmine=set",
        "    mine = set",
    ]
    digest = "from cryptography.hazmat.primitives import hashes as h; h.Hash(h.SHA256()).finalize()"
    for command in ("openssl sha256 /dev/null", f"python -c '{digest}'"):
        box.sh(f"{command}; if OPENSSL_CONF=/srv/strict.cnf {command}; then false; fi", env=env)

    put(box, "draws.py", "draws.mjs")
    for name in ("python", "java"):
        start(box, name, COMMANDS[name], env=env)
    start(box, "node", "node /srv/draws.mjs", env=env)
    children = box.fork(2)
    assert children[0].record["uncovered"] == []
    for name in ("python", "node", "java"):
        twins = [ask(child, name) for child in children]
        assert compare(twins)[0] == keys_of(twins[0], "seeded")


def test_a_generator_that_the_users_configuration_chose_stays_and_is_reported(api, runtimes):
    box = api.create(template=runtimes)
    box.write("/srv/own.cnf", b"openssl_conf = c\n[c]\nrandom = r\n[r]\nrandom = CTR-DRBG\n")
    put(box, "draws.py")
    start(box, "python", COMMANDS["python"], env={"OPENSSL_CONF": "/srv/own.cnf"})
    children = box.fork(2, identity="replay")
    [process] = children[0].record["uncovered"]
    assert process["reason"] == "OpenSSL in _rust.abi3.so has seeded a generator of its own"
    same, _ = compare([ask(child, "python") for child in children])
    assert keys_of(same, "crypto") == {"crypto_wheel"}


def test_no_draw_that_begins_after_the_capture_is_shared_in_any_thread(box):
    put(box, "busy.py")
    start(box, "busy", "python3 /srv/busy.py")
    replays = [ask(child, "busy") for child in box.fork(2, identity="replay")]
    assert set(replays[0]["pcg64"]) & set(replays[1]["pcg64"])
    box.api.remove_all(but=box)
    for _ in range(3):
        family = [*box.fork(2), box]
        values = [v for member in family for draws in ask(member, "busy").values() for v in draws]
        assert len(set(values)) == len(values) == 300
        box.api.remove_all(but=box)


@pytest.mark.slow
@pytest.mark.soak
@pytest.mark.timeout(600 + 10 * CAPTURES)
def test_a_program_that_makes_and_frees_generators_survives_capture_after_capture(box):
    put(box, "churn.py")
    start(box, "churn", "python3 /srv/churn.py")
    # Only a fresh clone has every range written, so each capture is of the one before's child.
    for left in reversed(range(CAPTURES)):
        [child] = box.fork()
        assert child.record["uncovered"] == []
        box.remove()
        box = child
        # Its threads run between all captures, and now and then for whole rounds.
        assert left % 5 or ask(box, "churn") == "sound"
