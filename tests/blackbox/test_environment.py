"""A key that is given as a variable goes into every copy, and is tracked like a secret."""

import secrets

import e2b
import e2b_server
import pytest
from harness import data_of, some


@pytest.fixture
def key():
    return secrets.token_hex(20)


def listed_in(api, mark):
    return {hit["name"]: hit["place"] for hit in api("GET", f"/snapshots/{mark}")["secrets"]}


def files_with(unclone, value):
    files = [x for x in unclone.home.rglob("*") if x.is_file() and x.parent.name != "layers"]
    return [path for path in some(files) if value.encode() in data_of(path)]


def test_a_key_is_known_by_its_name_or_its_format(api, key):
    keys = {
        "OPENAI_API_KEY": key,
        "dbPassword": "hunter2",
        "service.auth-token": key,
        "AUTHORIZATION": f"Bearer {key}",
        "KEY": key,
        "GH": "ghp_" + secrets.token_urlsafe(60).replace("-", "").replace("_", "")[:36],
        "DATABASE_URL": f"postgres://app:{key}@db.internal/app",
    }
    others = {
        "COLOUR": "a long way from being red",
        "MAX_TOKENS": "4096",
        "USE_TOKEN": "true",
        "PROXY_AUTH": "basic",
        "TOKEN_URL": "https://login.internal/token",
        "SSL_KEY": "/etc/ssl/private/site.key",
        "COMMIT": key,
        "API_KEY": "",
    }
    assert set(api.create(env=keys | others).record["carried_secrets"]) == set(keys)


def test_copies_inherit_it_unrefused_and_list_it(api, key):
    box = api.create(env={"API_KEY": key, "COLOUR": "red"})
    [child] = box.fork(env={"OWN_TOKEN": key[::-1]})
    mark = child.checkpoint(max_live=2)
    heir = api.create(snapshot=mark)
    assert heir.sh("echo $API_KEY $OWN_TOKEN $COLOUR") == f"{key} {key[::-1]} red"
    for copy in (child.record, heir.record, heir.inspect()):
        assert sorted(copy["carried_secrets"]) == ["API_KEY", "OWN_TOKEN"]
    assert listed_in(api, heir.checkpoint()) == dict.fromkeys(
        ["API_KEY", "OWN_TOKEN"], "in its environment"
    )
    assert not [event for event in some(api.events()) if "override" in event["detail"]]
    assert key not in str([api("GET", "/sandboxes"), api("GET", "/snapshots"), api.events()])


def test_a_replaced_key_and_a_commands_are_listed_while_something_holds_them(api, key):
    box = api.create(env={"API_KEY": key})
    box.start(["sleep", "1000"])
    [child] = box.fork(env={"API_KEY": ""})
    child.sh("true", env={"ENDED_TOKEN": secrets.token_hex(20)})
    child.start(["sleep", "1000"], env={"RUNNING_TOKEN": secrets.token_hex(20)})
    child.sh("true", env={"SHORT_PASSWORD": "hunter2"})
    listed = listed_in(api, child.checkpoint())
    assert set(listed) == {"API_KEY", "RUNNING_TOKEN", "SHORT_PASSWORD"}
    assert "sleep" in listed["API_KEY"]
    assert sorted(child.fork()[0].record["carried_secrets"]) == sorted(listed)


@pytest.mark.slow
def test_a_snapshot_with_a_key_leaves_its_tenant_only_when_the_call_says(
    unclone, api, key, tmp_path
):
    box, file = api.create(env={"API_KEY": key}), tmp_path / "moved"
    mark = box.checkpoint()
    refusal = unclone.fails(2, "snapshot", "export", mark, file)
    assert "--allow-secrets:\n  'API_KEY' in its environment" in refusal
    assert not file.exists()
    unclone("snapshot", "export", mark, file, "--allow-secrets")
    assert "'API_KEY'" in unclone.fails(2, "snapshot", "import", file, "--tenant", "other")
    arrived = unclone("snapshot", "import", file, "--tenant", "other", "--allow-secrets")
    copy = api.create(snapshot=arrived)
    assert (copy.record["tenant"], copy.record["carried_secrets"]) == ("other", ["API_KEY"])
    unclone("snapshot", "import", file)
    box.do("park")
    assert files_with(unclone, key) == []


@pytest.mark.single_host
@pytest.mark.slow
def test_a_templates_key_is_sealed_and_listed_and_public_only_if_its_file_says(unclone, api, key):
    head = 'name = "keyed"\nmemory = "192MiB"\n'
    variables = f'[env]\napi_key = "{key}"\nCOLOUR = "ultramarine"'
    public = unclone.recipe(f"{head}public = true\n{variables}")
    assert "the key in its variable api_key" in unclone.fails(2, "template", "build", public)
    unrelated = unclone.recipe(f'{head}public = true\nallow_secrets = ["jwt"]\n{variables}')
    assert "environment-secret" in unclone.fails(2, "template", "build", unrelated)
    telling = unclone.recipe(f'{head}run = ["echo it is $api_key; false"]\n{variables}')
    log = unclone.attempt("template", "build", telling).stderr
    assert "it is ***" in log
    assert key not in log
    unclone("template", "build", unclone.recipe(head + variables))
    box = api.create(template="keyed")
    assert (box.sh("echo $api_key"), box.record["carried_secrets"]) == (key, ["api_key"])
    assert listed_in(api, box.checkpoint()) == {"api_key": "in its environment"}
    assert files_with(unclone, "ultramarine")
    assert files_with(unclone, key) == []


@pytest.mark.single_host
def test_e2bs_envs_are_tracked_and_not_shown(unclone, api, key):
    with e2b_server.serving(unclone):
        box = e2b.Sandbox.create(envs={"API_KEY": key})
        envs = {"ITS_TOKEN": key[::-1], "COLOUR": "red"}
        box.commands.run("sleep 1000", background=True, envs=envs)
        assert [one.envs for one in box.commands.list()] == [envs | {"ITS_TOKEN": "***"}]
        [child] = api("POST", f"/sandboxes/{box.sandbox_id}/fork", {})["items"]
    assert sorted(child["carried_secrets"]) == ["API_KEY", "ITS_TOKEN"]
