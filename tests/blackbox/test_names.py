"""Sandboxes by name, what they use, and why they or their commands ended."""

import pytest
from harness import eventually

from api import Api, output_of, race


def test_a_name_or_the_start_of_an_id_works_wherever_an_id_does(unclone, api):
    box = api.create(name="Web")
    assert box.record["name"] == "Web"
    holder = Api(unclone.home, key=box.record["access_token"])
    for text in ("web", box.id[:7], box.id[3:9], box.id.replace("_", "-")):
        for caller in (api, holder):
            assert caller("GET", f"/sandboxes/{text}")["id"] == box.id
    assert box.id in api.refused(
        "409 conflict", "POST", "/sandboxes", {"template": "base", "name": "web"}
    )
    assert "start of an ID" in api.refused(
        "400 invalid_request", "POST", "/sandboxes", {"template": "base", "name": "cafe"}
    )

    [child] = api("POST", "/sandboxes/web/fork")["items"]
    assert child["name"] is None
    holder.refused("404 not_found", "GET", f"/sandboxes/{child['id'][:9]}")
    mark = api("POST", "/sandboxes/web/checkpoint")["id"]
    assert api("POST", "/sandboxes/web/rollback", {"snapshot": mark[:9]})["name"] == "Web"


@pytest.mark.slow
def test_one_of_the_creates_that_race_for_a_name_gets_it(api):
    body = {"template": "base", "name": "only"}
    statuses = race(4, lambda: api.attempt("POST", "/sandboxes", body).status_code)
    assert sorted(statuses) == [201, 409, 409, 409]
    assert len(api.ids()) == 1


def test_an_expired_sandbox_says_when(api):
    box = api.create(name="brief", ttl_seconds=0.5)
    eventually(lambda: box.id not in api.ids(), "its removal")
    for text in (box.id, "brief"):
        message = api.refused("404 not_found", "GET", f"/sandboxes/{text}")
        assert f"expired at {box.record['expires_at']}" in message


def test_only_a_command_that_was_killed_for_memory_says_so(box):
    def end_of(script):
        with box.stream(["sh", "-c", script]) as lines:
            ended = output_of(lines)[1]["exit"]
        return ended["status"], ended["signal"], ended["out_of_memory"]

    group = "/sys/fs/cgroup/small"
    box.sh(f"mkdir {group}; echo 16M > {group}/memory.max")
    enter = f"echo $$ > {group}/cgroup.procs"
    hog = "dd if=/dev/zero of=/dev/null bs=64M count=1"
    assert end_of(f"{enter}; exec {hog}") == (137, 9, True)
    assert end_of(f"{enter}; {hog}; exit $?") == (137, None, True)
    assert end_of(f"{enter}; {hog}; kill -9 $$") == (137, 9, False)
    assert end_of("exit 137") == (137, None, False)


def test_stats_and_capacity_follow_what_is_used(unclone, api, box):
    box.sh("head -c 48M /dev/zero > /dev/shm/held")
    [sample] = eventually(
        lambda: api("GET", f"{box.path}/stats", params={"last": 1})["items"], "a sample"
    )
    assert 48 << 20 < sample["memory_used_bytes"] < sample["memory_total_bytes"]
    own = api("GET", "/capacity")
    assert (own["owner"], own["sandboxes"]) == (True, {"used": 1, "limit": None})
    assert own["memory_bytes"]["used"] == box.record["memory_mib"] << 20
    assert own["host"]["disk_free_bytes"] > 0
    other = Api(unclone.home, key=unclone("key", "create", "--tenant", "ada"))("GET", "/capacity")
    assert (other["tenant"], other["sandboxes"]["used"], other["host"]) == ("ada", 0, None)
