"""`unclone diff` lists exactly the files that differ, and leaves the sandbox alone."""

import base64
import json
import os
import signal
import time
from pathlib import Path

import pytest
from harness import eventually, rounds

from api import Sandbox

SHUFFLE = (Path(__file__).parent / "programs/shuffle_files.py").read_text()
ROUNDS = rounds(3, in_a_soak=20)


def answer_of(box, **params):
    return box.api("GET", f"{box.path}/diff", params=params)


def path_of(item):
    raw = item.get("path_base64")
    return os.fsdecode(base64.b64decode(raw)) if raw else item["path"]


def diff(box, **params):
    answer = answer_of(box, **params)
    assert not answer["truncated"]
    assert "warnings" not in answer
    return {path_of(item): item["change"] for item in answer["items"]}


def shuffle(box, seed, count, folders):
    return json.loads(box.sh(f'python3 -c "$CODE" {seed} {count} {folders}', env={"CODE": SHUFFLE}))


def between(old, new):
    changes = {path: "changed" for path in old.keys() & new.keys() if old[path] != new[path]}
    changes |= dict.fromkeys(new.keys() - old.keys(), "added")
    return changes | dict.fromkeys(old.keys() - new.keys(), "removed")


def test_each_kind_of_change_is_listed_and_nothing_else(unclone, box):
    assert unclone("diff", box.id) == ""
    box.sh("""cd /srv; mkdir old; echo one | tee same-time old/file linked touched kind >mode
              ln linked twin; head -c 3M /dev/urandom >large; truncate -s 900G sparse""")
    mark = box.checkpoint(max_live=2)
    assert diff(box, snapshot=mark) == {}
    box.sh(r"""cd /srv; touch -r same-time /run/time; echo two >same-time
               touch -r /run/time same-time; mv old new
               echo two >twin; chmod +x mode; touch touched; rm kind; ln -s one kind
               printf changed | dd of=large seek=2M oflag=seek_bytes conv=notrunc status=none
               fallocate -l 1M sparse; touch $'\xff' $'a\nb' 'é é'
               touch /usr/bin/git; rm /etc/issue; rm -r /etc/skel; mkdir /etc/skel
               echo 192.0.2.1 example >>/etc/hosts""")
    listed = [
        "changed /etc/hosts",
        "removed /etc/issue",
        "removed /etc/skel/.bash_logout",
        "removed /etc/skel/.bashrc",
        "removed /etc/skel/.profile",
        r"added   $'/srv/a\x0ab'",
        "changed /srv/kind",
        "changed /srv/large",
        "changed /srv/linked",
        "changed /srv/mode",
        "added   /srv/new/",
        "added   /srv/new/file",
        "removed /srv/old/",
        "removed /srv/old/file",
        "changed /srv/same-time",
        "changed /srv/twin",
        "added   /srv/é é",
        r"added   $'/srv/\xff'",
    ]
    assert unclone("diff", box.id, mark).splitlines() == listed
    assert unclone.json("diff", box.id, mark, "--path", "/srv/new/../old/") == [
        {"change": "removed", "path": "/srv/old", "type": "directory", "size": 0},
        {"change": "removed", "path": "/srv/old/file", "type": "file", "size": 4},
    ]
    some_of_them = answer_of(box, snapshot=mark, limit=17)
    assert (some_of_them["truncated"], len(some_of_them["items"])) == (True, 17)
    assert len(diff(box, snapshot=mark, limit=18)) == 18

    # A branch has an identity of its own, which is no change.
    assert diff(box.api.create(snapshot=mark), snapshot=mark) == {}
    box.do("park")
    assert unclone("diff", box.id, mark).splitlines() == listed
    box.do("rollback", snapshot=mark, disk_mib=100_000)
    box.sh("mkdir /srv/grown; echo one >/srv/grown/file")
    assert diff(box, snapshot=mark) == {"/srv/grown": "added", "/srv/grown/file": "added"}
    unclone("snapshot", "rm", mark)
    assert "not stored" in unclone.fails(2, "diff", box.id, mark)
    assert "absolute" in unclone.fails(2, "diff", box.id, "--path", "srv")


def agrees_with_the_guest(box, folders):
    states = {None: shuffle(box, 0, 0, folders)}
    for seed in range(ROUNDS):
        now = shuffle(box, seed, 40, folders)
        for mark, then in states.items():
            assert diff(box, **{"snapshot": mark} if mark else {}) == between(then, now) != {}
        states[box.checkpoint(cold=seed % 2 == 1)] = now


@pytest.mark.soak
def test_random_changes_are_listed_as_the_guests_kernel_shows_them(box):
    agrees_with_the_guest(box, "/etc/apt /etc/security /home /srv")


def test_the_sandbox_runs_no_hook_and_keeps_its_generation_and_its_streams(box):
    box.write("/etc/unclone/before-capture.d/note", b"#!/bin/sh\ntouch /srv/hook\n", mode="755")
    generation = box.inspect()["renewal"]["generation"]
    with box.stream("until [ -e /run/go ]; do sleep 0.2; done; echo done") as lines:
        next(lines)
        # Often enough for the deltas to be merged.
        for count in range(1, 21):
            box.write(f"/srv/{count}", b"x")
            assert len(diff(box, path="/srv")) == count
        box.sh("touch /run/go")
        assert list(lines)[-1]["exit"]["status"] == 0
    assert box.inspect()["renewal"]["generation"] == generation
    mark = box.checkpoint()
    assert "/srv/hook" in diff(box)
    box.do("rollback", snapshot=mark)
    assert box.sh("echo 3 >/proc/sys/vm/drop_caches; cat /srv/[0-9]*") == "x" * 20


def test_a_volume_and_the_folders_made_for_it_are_left_out(unclone, api):
    unclone("volume", "create", "results")
    its_id = unclone("create", "base", "--volume", "results:/srv/out/results")
    box = Sandbox(api, {"id": its_id})
    box.sh("touch /srv/out/results/file")
    assert diff(box) == {}
    box.sh("touch /srv/out/file")
    assert diff(box) == {"/srv/out": "added", "/srv/out/file": "added"}


@pytest.mark.single_host
def test_a_lost_sandbox_shows_what_its_disk_has(unclone, box):
    box.sh("echo kept >/srv/file; sync")
    [vm] = unclone.vms()
    os.kill(vm, signal.SIGKILL)
    eventually(lambda: box.inspect()["state"] == "lost", "the sandbox is lost")
    assert diff(box) == {"/srv/file": "added"}


def test_a_disk_that_cannot_be_read_fails_that_call_alone(api, box):
    box.sh("mkdir -p /srv" + "/d" * 1001)
    assert "1000 deep" in api.refused("409 conflict", "GET", f"{box.path}/diff")
    assert diff(box, path="/etc") == {}
    box.sh("dd if=/dev/zero of=/dev/vda bs=1 seek=1080 count=2 conv=fsync status=none")
    assert "magic" in api.refused("502 guest_failed", "GET", f"{box.path}/diff")
    assert box.sh("echo alive") == "alive"


@pytest.mark.slow
def test_a_templates_layers_count_and_stand_in_for_a_bake_that_is_gone(unclone, api):
    recipe = """name = "layered"
        run = ["mv /etc/security /etc/apt/moved; rm -r /etc/skel",
               "mkdir -p /etc/skel /srv/a/b; seq 9999 >/srv/a/b/c"]
        ready = "test -e /opt/started"
        [[start]]
        command = "touch /opt/started; exec sleep inf"
    """
    unclone("template", "build", unclone.recipe(recipe))
    box, idle = api.create(template="layered"), api.create(template="layered")
    agrees_with_the_guest(box, "/etc/apt /etc/skel /srv")
    unclone("template", "rm", "layered")
    unclone("snapshot", "gc")
    answer = answer_of(idle)
    assert [item["path"] for item in answer["items"]] == ["/opt/started"]
    assert (answer["snapshot"], "is not stored" in answer["warnings"][0]) == (None, True)


@pytest.mark.slow
def test_a_sandbox_of_the_earlier_release_is_compared_too(earlier, unclone):
    its_id = earlier("create", "base", timeout=1800)
    earlier("exec", its_id, "--", "sync")
    mark = earlier("checkpoint", its_id)
    earlier("exec", its_id, "--", "touch", "/srv/file")
    earlier.kill_daemon()
    earlier.command = unclone.command
    earlier("ls")
    box = Sandbox(earlier.api(), {"id": its_id})
    for params, warning in (({}, "is not stored"), ({"snapshot": mark}, "without a flush")):
        answer = answer_of(box, **params)
        assert [item["path"] for item in answer["items"]] == ["/srv/file"]
        assert warning in answer["warnings"][0]


@pytest.mark.slow
def test_thousands_of_the_images_files_are_the_same_after_a_copy_to_the_disk(box):
    used = box.sh("df --output=iused / | tail -1")
    box.sh("find /etc /usr/bin /usr/sbin /usr/share /var -xdev -exec touch -h {} +")
    assert int(box.sh("df --output=iused / | tail -1")) > int(used) + 2000
    assert diff(box) == {}


@pytest.mark.slow
def test_a_boot_changes_no_file(box):
    mark = box.checkpoint()
    box.do("rollback", snapshot=mark, cold=True)
    assert diff(box, snapshot=mark) == {}


@pytest.mark.slow
def test_200000_files_are_compared(box):
    box.sh(
        """cd /srv; for folder in $(seq 20); do mkdir $folder
           seq 10000 | (cd $folder; xargs touch); done""",
        timeout_seconds=900,
    )
    mark = box.checkpoint()
    box.sh("echo x >/srv/7/7")
    for params, count in (({}, 200_020), ({"snapshot": mark}, 1)):
        start = time.monotonic()
        response = box.api.http.get(f"{box.path}/diff", params=params)
        print(f"{count} changes in {time.monotonic() - start:.1f} s")
        assert len(response.json()["items"]) == count
