"""Credentials: where a key goes, where it does not, and who may use it."""

import base64
import json

import pytest
from harness import eventually, memory_of
from lab import HOST, ONE, TWO
from sites import SITES_OWN, curl, refusals
from talking import ask, put, start

from api import Sandbox

pytestmark = [pytest.mark.single_host, pytest.mark.usefixtures("in_lab")]

PLACEHOLDER = "unclone-placeholder-api"
LOGIN = f"-H 'Authorization: Bearer {PLACEHOLDER}'"
both_versions = pytest.mark.parametrize("version", ["--http1.1", "--http2"])


@pytest.fixture
def box(api, key, sites):
    return sites.introduce(api.create(credentials=["api"]))


def uses(box):
    items = box.api("GET", f"{box.path}/credentials")["items"]
    return {item["name"]: (item["requests"], item["budget"]) for item in items}


def keep_asking(box):
    put(box, "asker.py")
    start(box, "asker", f"python3 /srv/asker.py one.test {PLACEHOLDER}")


@both_versions
def test_it_goes_into_headers_and_queries_and_never_into_a_body(box, key, sites, version):
    answer = curl(
        box,
        f"{version} -u me:$API_KEY -H X-Key:$API_KEY -d $API_KEY 'https://one.test/echo?a=1&k='$API_KEY",
    )
    heard = sites.heard()[-1]
    assert heard["version"] == {"--http1.1": "1.1", "--http2": "2.0"}[version]
    assert (
        heard["headers"]["authorization"]
        == "Basic " + base64.b64encode(f"me:{key}".encode()).decode()
    )
    assert heard["headers"]["x-key"] == key
    assert heard["url"] == "/echo?a=1&k=" + key.replace("/+", "%2F%2B")
    assert answer.splitlines()[-1] == PLACEHOLDER
    assert uses(box) == {"api": (1, None)}


@both_versions
def test_no_echo_brings_it_into_the_guest(box, key, sites, version):
    def fetched(path):
        return curl(box, f"{version} {LOGIN} --compressed -i https://one.test/{path}")

    stars = "*" * len(key)
    assert fetched("echo").count(stars) == 2
    assert fetched("drip").endswith(f"<{stars}>")
    forms = fetched("forms").splitlines()[-5:]
    assert [form.count("*") >= len(key) for form in forms] == [True] * 5, forms
    assert fetched("packed/gzip/other").endswith("harmless")
    assert "curl: (" in fetched("packed/gzip/key")
    assert "compressed with br" in fetched("packed/br/key")
    assert "one.test:443: its answer is compressed, and holds the key" in refusals(box)
    assert sites.last_token() == key


def test_other_hosts_pass_untouched_and_a_redirect_carries_nothing(box, key, sites):
    box.sh("cat /usr/local/share/ca-certificates/unclone.crt /srv/site.crt >/srv/both.crt")
    assert PLACEHOLDER in curl(box, f"{LOGIN} https://two.test/echo", SITES_OWN)
    assert PLACEHOLDER in curl(box, f"{LOGIN} https://one.test:8443/echo", SITES_OWN)
    assert PLACEHOLDER in curl(box, f"{LOGIN} http://one.test/echo")
    assert "issuer: CN=Unclone authority" in curl(box, "-v https://one.test")
    assert "issuer: CN=sites" in curl(box, "-v https://two.test", SITES_OWN)
    curl(box, f"{LOGIN} --location-trusted https://one.test/redirect", "--cacert /srv/both.crt")
    tokens = [request["headers"]["authorization"] for request in sites.heard()[-2:]]
    assert tokens == [f"Bearer {key}", f"Bearer {PLACEHOLDER}"]


@both_versions
def test_tls_the_request_and_the_address_must_name_one_site(api, box, key, sites, version):
    api("PUT", "/credentials/www", {"value": key, "hosts": ["www.one.test"], "header": "X-Key"})
    api("PUT", f"{box.path}/credentials/www")
    before = len(sites.heard())
    cases = {
        "-H Host:two.test https://one.test": "another host than TLS named",
        "-H Host:one.test:8443 https://one.test": "another port",
        f"--resolve one.test:443:{TWO} https://one.test": "address is not one of that host's",
        "https://www.one.test": "its certificate is not valid: hostname mismatch",
        "-X TRACE https://one.test": "never goes with TRACE",
    }
    for arguments, reason in cases.items():
        assert reason in json.loads(curl(box, f"{version} {LOGIN} {arguments}"))["error"]["message"]
        assert any(reason in refusal for refusal in refusals(box))
    assert len(sites.heard()) == before
    curl(box, f"{version} {LOGIN} -H Host:one.test https://two.test", SITES_OWN)
    assert sites.last_token() == PLACEHOLDER


def test_a_binding_limits_methods_paths_and_places(unclone, api, key, sites, tmp_path):
    (tmp_path / "key").write_bytes(b"\xef\xbb\xbf" + key.encode() + b"\r\n")
    limits = ["--method", "get", "--path", "/private", "--only-in", "Authorization"]
    given = ["--value", f"@{tmp_path / 'key'}"]
    assert (
        "other hosts or limits"
        in unclone.attempt("credential", "set", "API", "--host", "one.test", *given).stderr
    )
    unclone("credential", "rm", "api")
    for terms in (["--host", "One.Test", *limits], ["--host", "one.test", *limits], []):
        assert unclone("credential", "set", "api", *terms, *given) == PLACEHOLDER
    assert "/private" in unclone("credential", "ls")
    setting = ["--header", "X-Set", "--prefix", "Token ", "--plain-http"]
    unclone("credential", "set", "set", "--host", "*.test", "--host", ONE, *setting, *given)
    box = api.create(credentials=["api", "set"])
    assert curl(box, f"{LOGIN} https://one.test/private/note") == "a private note"
    for arguments, reason in {
        "-X PUT https://one.test/private/note": "only for GET",
        "https://one.test/privateer": "only for paths below /private",
        "--path-as-is https://one.test/private/%2e%2e/echo": "only for paths below /private",
        f"https://one.test/private/note?title={PLACEHOLDER}": "goes only into authorization",
    }.items():
        assert reason in curl(box, f"{LOGIN} {arguments}")
    for url in ("http://two.test", f"https://{ONE}"):
        assert "Token ****" in curl(box, f"-H X-Set:mine {url}")
        assert sites.heard()[-1]["headers"]["x-set"] == f"Token {key}"


def test_a_grant_a_rotation_and_a_revocation_hold_on_an_open_connection(unclone, api, key, sites):
    box = sites.introduce(api.create())
    box.sh("cat /srv/site.crt >>/etc/ssl/certs/ca-certificates.crt")
    keep_asking(box)
    assert (ask(box, "asker")["status"], sites.last_token()) == (200, PLACEHOLDER)
    unclone("credential", "grant", box.id, "api")
    assert box.sh("echo $API_KEY") == PLACEHOLDER
    assert ask(box, "asker")["status"] != 200
    assert (ask(box, "asker")["status"], sites.last_token()) == (200, key)
    connection = sites.heard()[-1]["from"]

    for command, expected in [
        (["set", "api", "--value", "env:NEW"], "a-new-value"),
        (["grant", box.id, "api", "--value", "env:OWN"], "its-own-value"),
        (["grant", box.id, "api", "--budget", 5], "its-own-value"),
        (["revoke", box.id, "api"], PLACEHOLDER),
        (["grant", box.id, "api"], "a-new-value"),
        (["rm", "api"], PLACEHOLDER),
    ]:
        unclone("credential", *command, env={"NEW": "a-new-value", "OWN": "its-own-value"})
        body = ask(box, "asker")["body"]
        assert (sites.last_token(), sites.heard()[-1]["from"]) == (expected, connection)
        assert "-value" not in body


def test_the_right_is_the_sandboxs_and_each_fork_may_have_its_own_value(
    unclone, api, box, key, sites
):
    def token_from(sandbox):
        curl(sandbox, f"{LOGIN} -k https://one.test")
        return sites.last_token()

    values = {f"KEY_{n}": f"value-of-child-{n}" for n in (1, 2)}
    ids = unclone(
        "fork", box.id, "--count", 2, "--credential", "api=env:KEY_{n}", env=values
    ).split()
    first, second = (Sandbox(api, {"id": one}) for one in ids)
    [grandchild], [disowned] = second.fork(), box.fork(inherit_credentials=False)
    stranger = api.create(snapshot=box.checkpoint(max_live=2))
    first.do("park")
    first.do("resume")
    sandboxes = [box, first, second, grandchild, disowned, stranger]
    assert [*map(token_from, sandboxes)] == [
        key,
        *values.values(),
        values["KEY_2"],
        PLACEHOLDER,
        PLACEHOLDER,
    ]


def test_a_budget_holds_through_a_crash_and_with_no_daemon_nothing_is_sent(
    unclone, api, key, sites, lab
):
    box = api.create(credentials=[{"name": "api", "budget": 3}])
    assert "Bearer ***" in curl(box, f"{LOGIN} https://one.test")
    [child] = box.fork()
    before = len(sites.heard())
    request = f"curl -sk {LOGIN} https://one.test"
    script = f"""while getent hosts one.test; do :; done
        {request} --resolve one.test:443:{ONE}; echo $? >/srv/status
        echo tried >/dev/tcp/{TWO}/7000"""
    box.start(["bash", "-c", script])
    unclone.kill_daemon()
    eventually(lambda: (HOST, "tried") in lab.server.heard, "it has tried")
    assert not any("authorization" in one["headers"] for one in sites.heard()[before:])
    unclone("ls")
    assert box.read("/srv/status") == b"7\n"
    assert uses(box) == {"api": (1, 2)}
    assert uses(child) == {"api": (0, 2)}
    answers = curl(box, f"{LOGIN} 'https://one.test/private/note?[1-3]'")
    assert answers.count("Unclone: ") == 1
    assert "used up its budget" in answers
    assert uses(box) == {"api": (3, 0)}


@both_versions
@pytest.mark.slow
def test_events_and_large_bodies_stream_in_bounded_memory(unclone, box, version):
    script = f"""curl -sSNk {version} {LOGIN} https://one.test/private/v1/messages |
        {{ read -r first; curl -sk https://one.test/next; grep -c text_delta; }}"""
    assert box.sh(script) == "2"
    before = memory_of(unclone.daemon(), "VmRSS")
    # The reader stands still at first, while the server has all of it ready.
    assert box.sh(f"curl -sSk {version} https://one.test/large/48 | {{ sleep 2; wc -c; }}") == str(
        48 << 20
    )
    assert box.sh(
        f"head -c 32M /dev/zero | curl -sSk {version} -T - https://one.test/count"
    ) == str(32 << 20)
    assert memory_of(unclone.daemon(), "VmRSS") - before < 24


def test_no_route_returns_a_value_and_tenants_have_their_own(unclone, api, box, key):
    other = {"env": {"UNCLONE_API_KEY": unclone("key", "create", "--tenant", "ada")}}
    assert unclone.json("credential", "ls", **other) == []
    assert (
        "no credential 'api'"
        in unclone.attempt("create", "base", "--credential", "api", **other).stderr
    )
    paths = ["/credentials", "/credentials/API", box.path, f"{box.path}/credentials"]
    assert key not in json.dumps([*(api("GET", path) for path in paths), api.events()])
    twin = {"value": key, "hosts": ["two.test"], "env": "API_KEY"}
    api.refused("409 conflict", "PUT", "/credentials/api", twin)
    api("PUT", "/credentials/twin", twin)
    assert "both be in API_KEY" in api.refused(
        "409 conflict", "PUT", f"{box.path}/credentials/twin"
    )
    assert key not in unclone.fails(2, "credential", "set", "api", "--value", key)
    for body, cause in [
        ({"value": key}, "give the hosts"),
        ({"value": "short", "hosts": ["a.test"]}, "from 8 to"),
        ({"value": f"{key}\r\nX-More: 1", "hosts": ["a.test"]}, "one line"),
        ({"value": key, "hosts": [f"https://me:{key}@a.test/"]}, "without a scheme"),
        ({"value": key, "hosts": ["a.test"], "methods": []}, "from 1 to 64"),
        ({"value": key, "hosts": ["a.test"], "paths": ["v1/*"]}, "a prefix"),
        ({"value": key, "hosts": ["a.test"], "header": "Content-Length"}, "cannot be set"),
        ({"value": key, "hosts": ["a.test:80"]}, "needs plain_http"),
        ({"value": key, "hosts": ["a.test"], "env": key}, "a variable's name"),
        ({"value": "ghp_12345678", "hosts": ["a.test"], "env": "ghp_12345678"}, "has the value"),
        ({"value": key, "hosts": ["a.test"], "env": "PATH"}, "programs need PATH"),
    ]:
        message = api.refused("400 invalid_request", "PUT", "/credentials/new", body)
        assert cause in message
        assert key not in message
