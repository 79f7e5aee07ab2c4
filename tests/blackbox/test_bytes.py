"""Bytes that are not UTF-8, wherever a guest's text becomes JSON. They change no outcome."""

import base64
import os

import e2b
import pytest
from e2b_server import serving
from harness import eventually
from unclone import NotFoundError, Unclone

from api import Api, output_of

# A byte that UTF-8 never has, a surrogate, a long form of "/", and a character that is cut short.
ODD = b"a\xff\xed\xa0\x80\xc0\xafz\xe2\x82"
SHOWN = ODD.decode(errors="replace")
NAME = os.fsdecode(ODD)
# Sets $odd in bash.
SET = "odd=$'" + "".join(f"\\x{byte:02x}" for byte in ODD) + "'"


@pytest.fixture(scope="module")
def box(unclone):
    with serving(unclone):
        box = Api(unclone.home).create()
        box.sh(
            f"{SET}; mkdir -p /srv/$odd; cd /srv/$odd; echo $odd >$odd; ln -s $odd link;"
            "echo $odd:x:4000:4000::/srv/$odd:/bin/sh >>/etc/passwd;"
            "echo $odd:x:4000: >>/etc/group; chown 4000:4000 $odd; echo $odd >/dev/console"
        )
        yield box
        box.remove()


@pytest.fixture
def files(unclone, box, monkeypatch):
    monkeypatch.setenv("UNCLONE_HOME", str(unclone.home))
    with Unclone() as client:
        yield client.sandboxes.get(box.id).filesystem


def test_a_file_that_is_listed_can_be_named_again(files):
    [folder] = files.list("/srv")
    assert (folder.name, base64.b64decode(folder.name_base64)) == (SHOWN, ODD)
    assert files.read(f"/srv/{NAME}/{NAME}") == ODD + b"\n"
    assert base64.b64decode(files.stat(f"/srv/{NAME}/link").target_base64) == ODD
    with pytest.raises(NotFoundError, match=f"/srv/{SHOWN}/missing"):
        files.read(f"/srv/{NAME}/missing")

    changes = files.watch("/var/tmp")
    assert next(changes).type == "start"
    files.mkdir(f"/var/tmp/{NAME}")
    assert base64.b64decode(next(changes).path_base64) == b"/var/tmp/" + ODD
    changes.close()
    files.remove(f"/var/tmp/{NAME}")


def test_the_command_line_copies_and_compares_them(unclone, box, tmp_path):
    unclone("cp", f"{box.id}:/srv/{NAME}", tmp_path)
    assert (tmp_path / NAME / "link").read_bytes() == ODD + b"\n"
    unclone("cp", tmp_path / NAME, f"{box.id}:/opt")
    assert box.sh("diff -r --no-dereference /srv /opt && echo same") == "same"
    listed = unclone.json("diff", box.id, "--path", f"/srv/{NAME}/{NAME}")
    assert [base64.b64decode(item["path_base64"]) for item in listed] == [
        b"/srv/%b/%b" % (ODD, ODD)
    ]
    assert ODD in unclone.attempt("logs", box.id).stdout


def test_a_user_of_that_name_runs_commands(box):
    with box.stream("whoami; pwd; exit 3", user="4000") as lines:
        start = next(lines)
        output, last = output_of(lines)
    assert (start["process"]["user"], last["exit"]["status"]) == (SHOWN, 3)
    assert output == b"%b\n/srv/%b\n" % (ODD, ODD)


def test_an_argument_that_is_cut_within_a_character_is_listed(box):
    process = box.start(["true", "é" * 1000])
    [listed] = [x for x in box.api("GET", f"{box.path}/processes")["items"] if x["id"] == process]
    assert listed["command"][1].endswith("é\ufffd")


def test_e2bs_sdk_lists_watches_and_runs_among_them(box):
    sandbox = e2b.Sandbox.connect(box.id.replace("_", "-"), timeout=3600)
    _, file, link = sandbox.files.list("/srv", depth=2)
    assert (file.path, file.owner, file.group) == (f"/srv/{SHOWN}/{SHOWN}", SHOWN, SHOWN)
    assert link.symlink_target == file.path

    sandbox.files.make_dir("/tmp/watched")
    watch = sandbox.files.watch_dir("/tmp/watched", include_entry=True)
    with pytest.raises(e2b.CommandExitException) as failure:
        sandbox.commands.run(f"{SET}; mkdir /tmp/watched/$odd; echo $odd >&2; exit 3", user="4000")
    assert (failure.value.exit_code, SHOWN in failure.value.stderr) == (3, True)
    sandbox.commands.run(f"{SET}; mkdir /tmp/watched/$odd")
    assert [(event.name, event.entry.name) for event in watch.get_new_events()] == [(SHOWN, SHOWN)]
    sandbox.files.remove("/tmp/watched")
    assert not sandbox.files.exists("/tmp/watched")


def test_a_fork_reports_and_refuses_a_program_of_that_name_as_any_other(unclone, box):
    """Without the hooks, Python's generators are out of reach, and OpenSSL's is cryptographic."""
    program = "import random, ssl, sys; ssl.RAND_bytes(1); open(sys.argv[1], 'w'); input()"
    box.sh(f"{SET}; cp $(realpath /usr/bin/python3) /tmp/$odd; mv /etc/ld.so.preload /etc/kept")
    script = f'{SET}; exec env $odd=$odd /tmp/$odd -c "{program}" /tmp/up $odd'
    box.start(["bash", "-c", script], stdin=True)
    eventually(lambda: box.sh("ls /tmp/up || true") == "/tmp/up", "it has drawn")
    box.sh("mv /etc/kept /etc/ld.so.preload")

    assert SHOWN in box.refuses("409 policy_refused", "fork")
    [child] = unclone.json("fork", box.id, "--allow-uncovered")
    assert [process["program"] for process in child["uncovered"]] == [SHOWN]
    assert unclone.json("inspect", child["id"])["uncovered"] == child["uncovered"]
    unclone("rm", child["id"])
    assert box.api.events(type="policy", ok=False)
