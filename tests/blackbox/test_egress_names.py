"""Rules for names and ports, the reasons for refusals, and proxies on the way out."""

import contextlib
import json
import urllib.parse

import pytest
from harness import eventually
from lab import ONE, PORT, PRIVATE, TWO, VACANT, reached
from sites import SITES_OWN, Proxy, curl, refusals

pytestmark = [pytest.mark.single_host, pytest.mark.usefixtures("in_lab")]

QUIC = """python3 -c 'import socket, sys
link = socket.socket(type=socket.SOCK_DGRAM)
link.connect(("one.test", int(sys.argv[1])))
link.send(bytes([0xC0, 0, 0, 0, 1]) + bytes(1195))'"""


def fetches(box, arguments):
    return '"headers"' in curl(box, arguments, SITES_OWN)


def is_told(box, refusal):
    return eventually(lambda: any(refusal in one for one in refusals(box)), refusal)


@pytest.fixture
def proxy(lab):
    with contextlib.closing(Proxy(lab)) as made:
        yield made


def test_an_allowed_name_opens_no_other_site_at_its_address(api, sites):
    box = sites.introduce(api.create(network={"allow": ["one.test"]}))
    others = [
        f"--resolve two.test:443:{ONE} https://two.test",
        "-H Host:two.test http://one.test",
        f"https://{ONE}",
    ]
    assert fetches(box, "https://one.test")
    assert fetches(box, "--http2 http://one.test")
    assert reached(box, "one.test") == ["one.test"]
    before = len(sites.heard())
    assert [fetches(box, other) for other in others] == [False] * 3
    assert not fetches(box, f"--resolve two.test:8443:{ONE} https://two.test:8443")
    assert len(sites.heard()) == before
    two_requests = curl(box, "http://one.test --next -sS -H Host:two.test http://one.test")
    assert '"headers"' in two_requests
    assert "two.test: it is not in the allow list" in two_requests
    for port in (443, 4433):
        box.sh(f"{QUIC} {port}")
        is_told(box, f"{ONE}:{port} (UDP): QUIC")
    assert "two.test:443: it is not in the allow list" in refusals(box)

    # The control: with its address allowed, the same requests arrive.
    api("PUT", f"{box.path}/network", {"allow": [ONE]})
    assert fetches(box, others[0])
    assert fetches(box, others[2])


def test_a_name_with_a_dead_address_is_reached_at_its_other_one(api):
    box = api.create(network={"allow": ["spare.test"]})
    box.sh("getent ahostsv4 spare.test")
    assert fetches(box, f"--resolve spare.test:80:{VACANT} http://spare.test")


def test_a_denied_name_is_not_reached_by_its_address(api, sites):
    box = sites.introduce(api.create(network={"deny": ["two.test", "one.test:80", f"{ONE}:8443"]}))
    assert fetches(box, "https://one.test")
    assert reached(box, TWO) == [TWO]
    for refused in (
        f"--resolve two.test:443:{TWO} https://two.test",
        f"-H Host:two.test http://{TWO}",
        "http://one.test",
        "https://one.test:8443",
    ):
        assert not fetches(box, refused), refused
    is_told(box, f"{ONE}:8443: it is in the deny list")


def test_a_connection_that_has_ended_is_not_reported_by_new_rules(api):
    box = api.create()
    assert fetches(box, "http://two.test")
    api("PUT", f"{box.path}/network", {"allow": ["one.test:443"]})
    assert not fetches(box, "http://one.test")
    is_told(box, f"one.test at {ONE}:80")
    assert len(refusals(box)) == 1


def test_a_rule_with_a_port_opens_that_port_and_each_refusal_has_its_reason(api, sites):
    box = sites.introduce(api.create(network={"allow": ["one.test:443", f"{TWO}:{PORT}"]}))
    assert fetches(box, "https://one.test")
    assert reached(box, "one.test", TWO, "two.test", PRIVATE) == [TWO]
    assert not fetches(box, f"http://{TWO}")
    for refusal in [
        f"one.test at {ONE}:{PORT}: it is not in the allow list",
        "two.test: it is not in the allow list",
        f"{PRIVATE}:{PORT}: it is private",
    ]:
        is_told(box, refusal)
    box.sh("for n in {1..60}; do getent ahostsv4 name$n.test || :; done")
    assert len(refusals(box)) < 60


@pytest.mark.usefixtures("key")
@pytest.mark.parametrize("scheme", ["http", "socks5"])
def test_a_hosts_proxy_carries_all_and_resolves_what_the_host_cannot(
    unclone, api, sites, proxy, scheme
):
    login = f"{Proxy.USER}:{urllib.parse.quote(Proxy.PASSWORD)}"
    unclone("shutdown")
    unclone("ls", env={"UNCLONE_EGRESS_PROXY": f"{scheme}://{login}@{TWO}:{Proxy.PORT}"})
    box = sites.introduce(api.create(credentials=["api"]))
    assert fetches(box, "https://hidden.test")
    assert fetches(box, "http://hidden.test")
    assert curl(box, '-H "X-Api-Key: $API_KEY" https://one.test/private/note') == "a private note"
    assert reached(box, ONE, PRIVATE) == [ONE]
    # A guest's bare word must not lead the proxy anywhere.
    curl(box, f"-k --resolve inward.test:443:{ONE} https://inward.test")
    tunnel, plain = ("CONNECT", "GET") if scheme == "http" else ("SOCKS", "SOCKS")
    assert proxy.asked == [
        f"{tunnel} hidden.test:443",
        f"{plain} hidden.test:80",
        f"{tunnel} one.test:443",
        f"{tunnel} one.test:{PORT}",
        f"{tunnel} one.test:443",
    ]
    # The tunnel was asked for by one name, so it must not carry another's key.
    api(
        "PUT",
        "/credentials/plain",
        {"value": "a-plain-key", "hosts": ["one.test"], "header": "X-Key", "plain_http": True},
    )
    api("PUT", f"{box.path}/credentials/plain")
    answers = curl(box, "http://www.one.test --next -sS -H Host:one.test http://www.one.test")
    assert ("not one of that host's" in answers) == (scheme == "socks5")
    assert Proxy.PASSWORD not in json.dumps(unclone.log())
    unclone("shutdown")
    unclone("ls")
