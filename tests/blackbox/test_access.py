"""Who may do what, over which listener."""

import ssl
import subprocess

import pytest
from harness import data_of

from api import SPEC, Api, Sandbox


def url_of(unclone):
    return [line["url"] for line in unclone.log() if line["message"] == "serving"][-1]


@pytest.fixture(scope="module")
def url(unclone):
    unclone.api(listen="0")
    return url_of(unclone)


@pytest.fixture(scope="module")
def keys(unclone, url):
    return {name: unclone("key", "create", "--tenant", name) for name in ("ada", "bob")}


def routes():
    return [
        (method.upper(), path.removeprefix("/v1"), operation)
        for path, methods in SPEC["paths"].items()
        for method, operation in methods.items()
    ]


def test_tcp_is_on_loopback_and_every_route_but_three_needs_a_key(url):
    assert url.startswith("http://127.0.0.1:")
    for key in (None, "unclone_wrong", "sb_0123456789abcdef.wrong"):
        stranger = Api(url=url, key=key)
        open_routes = {
            path
            for method, path, _ in routes()
            if stranger.attempt(method, path).status_code != 401
        }
        assert open_routes == {"/alive", "/health", "/openapi.json"}


def test_a_tenant_finds_nothing_of_another(url, keys, api):
    ada, bob = (Api(url=url, key=keys[name]) for name in ("ada", "bob"))
    box, own = ada.create(), bob.create()
    mark = box.checkpoint(max_live=5)
    process = box.start("sleep 600")
    for method, template, operation in routes():
        if "{id}" in template or "{snapshot}" in template:
            params = {
                p["name"]: "/x"
                for p in operation["parameters"]
                if p["in"] == "query" and p.get("required")
            }
            bob.refused(
                "404 not_found",
                method,
                template.format(id=box.id, snapshot=mark, process=process, name="token", port=80),
                params=params,
            )
        elif "owner" in operation.get("description", ""):
            bob.refused("403 forbidden", method, template.format(name="base", key="k"))
    bob.refused("404 not_found", "POST", "/sandboxes", {"snapshot": mark})
    own.refuses("404 not_found", "rollback", snapshot=mark)
    everything = str([bob("GET", "/sandboxes"), bob("GET", "/snapshots"), bob.events()])
    assert own.id in everything
    assert box.id not in everything
    assert mark not in everything
    assert set(api.ids()) == {box.id, own.id}


def test_a_tenant_sees_its_own_templates_and_public_ones(unclone, url, keys, api):
    unclone(
        "template",
        "build",
        "--tenant",
        "ada",
        unclone.recipe('name = "private"\nmemory = "192MiB"'),
    )
    ada, bob = (Api(url=url, key=keys[name]) for name in ("ada", "bob"))
    assert [t["name"] for t in ada("GET", "/templates")["items"]] == ["base", "private"]
    assert [t["name"] for t in bob("GET", "/templates")["items"]] == ["base"]
    assert ada.create(template="private").sh("echo ok") == "ok"
    bob.refused("404 not_found", "POST", "/sandboxes", {"template": "private"})
    bob.refused("403 forbidden", "DELETE", "/templates/base")
    bob.refused("403 forbidden", "DELETE", "/templates/private", params={"tenant": "ada"})


def test_an_access_token_opens_its_own_sandbox_and_not_its_forks(url, box):
    [child] = box.fork()
    holder = Api(url=url, key=box.record["access_token"])
    assert Sandbox(holder, box.record).sh("echo in") == "in"
    Sandbox(holder, child.record).refuses("404 not_found", "exec", command="true")
    Sandbox(holder, box.record).refuses("403 forbidden", "fork")
    holder.refused("403 forbidden", "GET", "/sandboxes")
    forged = box.record["access_token"].replace(box.id, child.id)
    Api(url=url, key=forged).refused("401 unauthenticated", "GET", child.path)


def test_no_key_token_or_variable_is_stored_or_logged(unclone, url, keys, api):
    box = Api(url=url, key=keys["ada"]).create(env={"TOKEN": "hunter2hunter2"})
    box.sh("true argument-secret")
    box.do("park")
    files = [
        path for path in unclone.home.rglob("*") if path.is_file() and path.parent.name != "layers"
    ]
    content = b"".join(map(data_of, files))
    assert box.id.encode() in content
    for secret in (keys["ada"], box.record["access_token"], "hunter2hunter2", "argument-secret"):
        assert secret.encode() not in content
    assert {path.name for path in files if path.stat().st_mode & 0o077} <= {"config.toml"}


def test_a_removed_key_stops_working(unclone, url):
    made = unclone.json("key", "create")
    remote = {"UNCLONE_URL": url, "UNCLONE_API_KEY": made["key"]}
    assert unclone("run", "base", "--", "echo", "remote", env=remote) == "remote"
    unclone("key", "rm", made["id"])
    assert "not valid" in unclone.fails(2, "ls", env=remote)


def test_tls(own_unclone):
    cert, key = (own_unclone.home.parent / name for name in ("cert.pem", "key.pem"))
    request = (
        "openssl req -x509 -newkey ed25519 -nodes -subj /CN=t -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run(
        [*request.split(), "-out", cert, "-keyout", key], check=True, capture_output=True
    )
    own_unclone.api(listen="127.0.0.1:0", tls_cert=str(cert), tls_key=str(key))
    url = url_of(own_unclone)
    remote = {"UNCLONE_URL": url, "UNCLONE_API_KEY": own_unclone("key", "create")}
    assert "certificate" in own_unclone.fails(125, "ls", env=remote)
    trusting = remote | {"UNCLONE_CA_CERT": str(cert)}
    assert own_unclone("run", "base", "--", "cat", stdin=b"secure", env=trusting) == "secure"
    assert (
        Api(url=url, verify=ssl.create_default_context(cafile=cert))("GET", "/health")["status"]
        == "ok"
    )


def test_flags_are_over_the_environment_which_is_over_the_file(own_unclone):
    config = own_unclone.home / "config.toml"
    config.write_text('memory_limit = "1GiB"')
    variable = {"UNCLONE_MEMORY_LIMIT": "2GiB"}
    for gibibytes, env, flags in [
        (1, {}, []),
        (2, variable, []),
        (3, variable, ["--memory-limit", "3GiB"]),
    ]:
        with own_unclone.start("serve", *flags, env=env) as daemon:
            assert b"serving" in daemon.stderr.readline()
            assert (
                Api(own_unclone.home).metric('unclone_memory_bytes{kind="limit"}')
                == gibibytes << 30
            )
            assert "already runs" in own_unclone.fails(2, "serve")
            daemon.terminate()
            assert daemon.wait(30) == 0
    config.write_text("\nlisen = 80")
    assert "config.toml:2: unknown key 'lisen'; did you mean 'listen'?" in own_unclone.fails(
        2, "ls"
    )
