"""Who may do what, over which listener."""

import os
import ssl
import subprocess

import pytest
from harness import Unclone, data_of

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


def test_tcp_is_on_loopback_and_every_route_but_four_needs_a_key(url):
    assert url.startswith("http://127.0.0.1:")
    for key in (None, "unclone_wrong", "sb_0123456789abcdef.wrong"):
        stranger = Api(url=url, key=key)
        open_routes = {
            path
            for method, path, _ in routes()
            if stranger.attempt(method, path).status_code != 401
        }
        assert open_routes == {"/alive", "/health", "/openapi.json", "/logins/redeem"}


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


def test_only_the_owner_and_a_key_for_them_read_the_metrics(unclone, url, keys, box):
    made = unclone.json("key", "create", "--metrics")
    scraper = Api(url=url, key=made["key"])
    for reader in (box.api, scraper):
        assert b"unclone_sandboxes" in reader("GET", "/metrics")
    assert scraper.http.get(f"{url}/metrics").is_success
    for other in (keys["ada"], unclone("key", "create"), box.record["access_token"]):
        assert "--metrics" in Api(url=url, key=other).refused("403 forbidden", "GET", "/metrics")
        assert Api(url=url, key=other).http.get(f"{url}/metrics").status_code == 403

    allowed = {
        path for method, path, _ in routes() if scraper.attempt(method, path).status_code != 403
    }
    assert allowed == {"/alive", "/health", "/openapi.json", "/logins/redeem", "/metrics"}
    assert scraper.http.get(f"{url}/v2/sandboxes").status_code == 403
    port = {"Unclone-Sandbox": box.id, "Unclone-Port": "80", "Unclone-Token": made["key"]}
    assert scraper.http.get(url, headers=port).status_code == 404

    assert "no tenant" in unclone.fails(2, "key", "create", "--metrics", "--tenant", "ada")
    assert [key["id"] for key in unclone.json("key", "ls") if key["metrics"]] == [made["id"]]
    unclone("key", "rm", made["id"])
    scraper.refused("401 unauthenticated", "GET", "/metrics")


def test_a_token_is_printed_only_when_it_is_asked_for(unclone, url, api):
    made = unclone.json("create", "base")
    printed = [made, *unclone.json("fork", made["id"]), unclone.json("inspect", made["id"])]
    assert [item["state"] for item in printed] == ["running"] * 3
    assert not any("access_token" in item for item in printed)
    token = unclone.json("inspect", made["id"], "--show-token")["access_token"]
    assert Sandbox(Api(url=url, key=token), made).sh("echo in") == "in"
    assert token not in unclone("inspect", made["id"])


@pytest.mark.single_host
def test_an_address_beyond_loopback_needs_tls_or_a_proxy_that_does_it(tmp_path):
    unclone = Unclone(tmp_path / "home")
    apart = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
    if subprocess.run([*apart, "true"], capture_output=True, check=False).returncode != 0:
        pytest.skip("this user cannot make a network namespace")
    unclone.command = [*apart, *unclone.command]

    def first_words(*flags):
        with unclone.start("serve", "--listen", *flags) as daemon:
            words = daemon.stderr.readline().decode()
            daemon.terminate()
        return words

    for address in ("0.0.0.0:8080", "[::]:8080", "0:8080", "192.0.2.1:8080"):
        assert "set tls_cert and tls_key, or tls_proxy_port" in first_words(address)
    cert, key = make_certificate(tmp_path)
    assert "https://0.0.0.0:8080" in first_words(
        "0.0.0.0:8080", "--tls-cert", cert, "--tls-key", key
    )
    assert "http://0.0.0.0:8080" in first_words("0.0.0.0:8080", "--tls-proxy-port", 443)


def make_certificate(folder):
    cert, key = (folder / name for name in ("cert.pem", "key.pem"))
    request = (
        "openssl req -x509 -newkey ed25519 -nodes -subj /CN=t -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run(
        [*request.split(), "-out", cert, "-keyout", key], check=True, capture_output=True
    )
    return cert, key


def test_tls(own_unclone):
    cert, key = make_certificate(own_unclone.home.parent)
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
