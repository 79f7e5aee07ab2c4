"""Parks and checkpoints give their files back without their memory."""

import pytest
from harness import PROGRAM, eventually, flip_a_byte

KEY = "sk-ant-api03-" + "Zq3xR7vT9mK2pL5w" * 5
SERVER = f"""
name = "web"
env = {{ HI = "hello", SERVICE_API_KEY = "{KEY}" }}
ready = "test -e /run/up"
allow_secrets = ["environment-secret", "anthropic-key"]
[[start]]
command = "test ! -e /srv/broken || exit 3; echo $HI $SERVICE_API_KEY $OWN > /run/up; sleep inf"
"""


@pytest.mark.slow
def test_a_cold_park_keeps_what_was_in_the_page_cache_whatever_state_its_disk_is_in(unclone, box):
    box.sh("echo gone > /run/a; echo unsynced > /srv/a")
    box.sh("rm /etc/machine-id; mkdir /etc/machine-id")  # This would fail a fork's renewal.
    box.sh("mkdir /srv/full; fallocate -l 9G /srv/full/a || true; yes > /srv/full/b || true")
    unclone("park", box.id, "--cold")
    assert {"state": "parked", "cold": True, "reason": None}.items() <= box.inspect().items()
    said = unclone.attempt("resume", box.id).stderr
    assert said.strip().endswith("booted from its disk: its memory was not kept")
    assert box.sh("cat /srv/a; ls /run/a 2>/dev/null || echo no") == "unsynced\nno"
    box.do("park")
    assert not box.do("resume")["cold"]


@pytest.mark.slow
def test_damaged_memory_fails_a_start_with_the_way_to_the_files(own_unclone):
    unclone = own_unclone
    api = unclone.api()
    box = api.create(env={"COLOUR": "red"})
    name = box.sh("echo unsynced > /srv/a; head -c 24M /dev/urandom > /run/a; hostname")
    before = set(unclone.packs())
    mark = box.checkpoint(max_live=2)
    box.do("park")
    unclone("shutdown")
    for pack in set(unclone.packs()) - before:
        if pack.stat().st_size > 8 << 20:
            flip_a_byte(pack)

    for start in ("resume", box.id), ("rollback", box.id, mark), ("create", mark):
        refusal = unclone.fails(125, *start)
        assert "fails its check" in refusal
        assert "--cold" in refusal
    assert box.inspect()["state"] == "parked"
    unclone("resume", box.id, "--cold")
    assert box.sh("cat /srv/a; hostname") == f"unsynced\n{name}"
    copy = api.create(snapshot=mark, cold=True)
    assert copy.record["cold"]
    assert copy.sh("cat /srv/a; echo $COLOUR") == "unsynced\nred"
    assert copy.sh("hostname") != name


@pytest.mark.slow
def test_a_boot_starts_the_templates_processes_and_goes_on_without_them(own_unclone, tmp_path):
    unclone = own_unclone
    unclone("template", "build", unclone.recipe(SERVER))
    api = unclone.api()
    box = api.create(template="web", env={"OWN": "own"}, ttl_seconds=600, on_expiry="park-cold")
    unclone("template", "rm", "web")
    box.do("ttl", ttl_seconds=0.1)
    eventually(lambda: box.inspect()["state"] == "parked", "it has expired")
    assert box.do("resume")["cold"]
    assert box.sh("cat /run/up") == f"hello {KEY} own"
    assert KEY.encode() not in b"".join(x.read_bytes() for x in unclone.home.glob("catalog.db*"))

    box.sh("touch /srv/broken")
    mark = box.do("checkpoint", cold=True)
    assert (mark["cold"], mark["flushed"]) == (True, True)
    unclone("snapshot", "export", mark["id"], tmp_path / "file", "--allow-secrets")
    copy = api.create(snapshot=unclone("snapshot", "import", tmp_path / "file"))
    assert "processes did not come up" in copy.inspect()["reason"]
    assert copy.sh("ls /srv") == "broken"


def test_the_sandboxes_of_an_earlier_release_boot_on_their_disks(earlier):
    unclone = earlier
    unclone("template", "build", unclone.recipe(SERVER))
    parked, running = unclone("create", "web"), unclone("create", "web")
    unclone("exec", parked, "--", "sh", "-c", "echo kept > /srv/a; sync")
    unclone("park", parked)
    unclone("shutdown")
    unclone.command = [PROGRAM]
    unclone("exec", running, "--", "sh", "-c", "echo kept > /srv/a")
    unclone("park", running, "--cold")
    for box in parked, running:
        said = unclone.attempt("resume", box, "--cold").stderr
        assert said.strip().endswith("nor were writes that it had not flushed")
        assert unclone("exec", box, "--", "cat", "/srv/a", "/run/up") == f"kept\nhello {KEY}"
        assert unclone("exec", box, "--", "hostname") == box.replace("_", "-")


def test_cold_is_refused_where_it_means_nothing(api, box):
    body = {"template": "base", "cold": True}
    assert "checkpoint" in api.refused("400 invalid_request", "POST", "/sandboxes", body)
    body = {"snapshot": box.checkpoint(cold=True, max_live=2), "identity": "identical"}
    assert "identical" in api.refused("400 invalid_request", "POST", "/sandboxes", body)
