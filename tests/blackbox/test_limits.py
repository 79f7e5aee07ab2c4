"""`unclone snapshot set` changes a checkpoint's limits, and nothing else can."""

import contextlib
import re
import sqlite3

import pytest

from api import Api, race


def limits(api, mark, **body):
    return api("POST", f"/snapshots/{mark}/limits", body)


def refusal(api, expected, mark, **body):
    return api.refused(expected, "POST", f"/snapshots/{mark}/limits", body)


def test_the_command_that_a_refusal_names_lets_a_default_checkpoint_branch(unclone, api, box):
    box.sh("echo then >/srv/file")
    mark = unclone("checkpoint", box.id)
    [command] = re.findall("run 'unclone (.*)'", unclone.fails(2, "create", mark))
    assert unclone(*command.split()) == ""
    branch = api.create(snapshot=mark)
    assert branch.read("/srv/file") == b"then\n"
    assert "--max-live 3" in unclone.fails(2, "create", mark)

    assert branch.id in unclone.fails(2, "snapshot", "set", mark, "--max-live", "1")
    changed = unclone.json("snapshot", "set", mark, "--max-restores", "1", "--ttl", "none")
    assert changed["policy"] == {"max_live": 2, "max_restores": 1, "copyable": True}
    assert changed["expires_at"] is None
    assert "--max-restores 2" in unclone.fails(2, "rollback", box.id, mark)
    unclone("snapshot", "set", mark, "--max-live", "none", "--max-restores", "none")
    box.do("rollback", snapshot=mark)
    assert "has had 2 restores" in refusal(api, "409 conflict", mark, max_restores=1)

    events = api.events(type="policy", snapshot=mark)
    told = [(event["ok"], event["detail"]) for event in events if " by " in event["detail"]]
    assert (True, "max_live from 1 to 2, by the host's owner") in told
    assert any(not ok and detail.startswith("max_live from 2 to 1") for ok, detail in told)

    numbers = iter(range(2, 10))
    race(8, lambda: limits(api, mark, max_restores=next(numbers)))
    assert api("POST", f"/snapshots/{mark}/verify")["ok"]
    for wrong in ([], ["--max-live", "0"], ["--max-restores", "many"], ["--ttl", "soon"]):
        assert "--" in unclone.fails(2, "snapshot", "set", mark, *wrong)


@pytest.mark.single_host
def test_only_its_tenant_changes_a_checkpoint_and_no_ban_is_lifted(unclone, api, box):
    bake = box.record["snapshot"]
    banning = box.checkpoint(copyable=False, cold=True)
    heir = box.checkpoint(cold=True)
    assert limits(api, banning, max_live=2)["policy"]["copyable"] is False
    assert "inherits copyable" in refusal(api, "409 policy_refused", heir, max_live=2)
    assert "copyable" in refusal(api, "400 invalid_request", banning, copyable=True)
    refusal(api, "400 invalid_request", banning)
    assert limits(api, heir, ttl_seconds=None)["expires_at"] is None

    stranger = Api(unclone.home, key=unclone("key", "create", "--tenant", "other"))
    inside = Api(unclone.home, key=box.record["access_token"])
    for caller, expected in ((stranger, "404 not_found"), (inside, "403 forbidden")):
        refusal(caller, expected, banning, max_live=9)
        caller.refused(expected, "GET", f"{box.path}/diff")
    key = api("POST", "/keys", {"tenant": box.record["tenant"]})
    limits(Api(unclone.home, key=key["key"]), banning, max_live=3)
    assert api.events(type="policy", snapshot=banning)[-1]["detail"].endswith(key["id"])

    box.do("park", cold=True)
    [park] = [one["id"] for one in unclone.json("snapshot", "ls") if one["kind"] == "park"]
    for other in (bake, park):
        assert "only a checkpoint" in refusal(api, "409 conflict", other, max_live=2)
    unclone("snapshot", "rm", heir)
    assert "removed" in refusal(api, "409 conflict", heir, ttl_seconds=60)


@pytest.mark.single_host
def test_the_catalog_can_lower_a_limit_but_not_bring_back_a_higher_one(unclone, api, box):
    def write_in_catalog(max_live):
        database = sqlite3.connect(unclone.home / "catalog.db")
        with contextlib.closing(database), database:
            database.execute("UPDATE snapshots SET max_live = ? WHERE id = ?", [max_live, mark])

    mark = box.checkpoint(max_live=9)
    box.do("rollback", snapshot=mark)  # Now it is loaded.
    limits(api, mark, max_live=1)
    for earlier in (9, None):
        write_in_catalog(earlier)
        assert "differs" in api.refused("500 damaged", "POST", "/sandboxes", {"snapshot": mark})
        assert "differs" in refusal(api, "500 damaged", mark, ttl_seconds=600)

    limits(api, mark, max_live=5)
    assert unclone.json("snapshot", "verify", mark)[0]["ok"]

    # This is what a crash leaves between the seal of a higher limit and its record.
    write_in_catalog(1)
    unclone.kill_daemon()
    assert unclone.json("snapshot", "verify", mark)[0]["ok"]
    unclone("rollback", box.id, mark)
    assert "max_live = 1" in unclone.fails(2, "create", mark)
    unclone("snapshot", "set", mark, "--max-live", "2")
    unclone("create", mark)
