"""E2B's rules for headers, its secrets and its egress proxy, through its real SDK."""

import contextlib
import json
import os
import subprocess
import sys

import pytest
from lab import PRIVATE, TWO
from sites import Proxy

pytestmark = [pytest.mark.single_host, pytest.mark.usefixtures("in_lab")]

PRELUDE = """
import json
from e2b import Sandbox, Secret
def setting(**headers):
    return [{"transform": {"headers": headers}}]
def fetch(box, url):
    return box.commands.run(f"curl -sSk -H X-A:own {url} 2>&1 || :").stdout
"""


@pytest.fixture(scope="module")
def sdk(unclone, lab):
    """Runs a program on the lab's host, and returns the value of its last line."""
    unclone.api(listen="0")
    variables = os.environ | unclone.json("env") | {"no_proxy": "*"}

    def run(*lines):
        program = "\n".join([PRELUDE, *lines[:-1], f"print(json.dumps({lines[-1]}))"])
        command = [*lab.host.prefix, sys.executable, "-c", program]
        done = subprocess.run(command, env=variables, capture_output=True, text=True, check=False)
        return json.loads(done.stdout) if done.returncode == 0 else done.stderr

    return run


def test_the_closest_rule_sets_its_headers_with_the_secrets_of_the_moment(sdk, api, key, sites):
    before = len(sites.heard())
    *answers, shown, version = sdk(
        "Secret.create('Token', 'the-first-value')",
        "rules = {'*.test': setting(**{'X-A': 'wide', 'X-Api-Key': 'a-literal-key-4711'}),",
        "         'one.test': setting(Authorization='Bearer ' + Secret.fill('token'))}",
        "box = Sandbox.create(network={'rules': rules})",
        "seen = [fetch(box, url) for url in ('https://one.test', 'https://two.test', 'one.test')]",
        "version = Secret.update('token', 'the-second-value').version",
        "seen += [fetch(box.fork(count=1)[0], 'https://one.test')]",
        "shown = box.get_info().network['rules']",
        "box.update_network({'rules': {'one.test': setting(Authorization=Secret.fill('api'))}})",
        "seen += [fetch(box, 'https://one.test'), fetch(box, 'https://two.test')]",
        "[*seen, shown, version]",
    )
    headers = [request["headers"] for request in sites.heard()[before:]]
    assert [(one["x-a"], one.get("authorization"), one.get("x-api-key")) for one in headers] == [
        ("own", "Bearer the-first-value", None),
        ("wide", None, "a-literal-key-4711"),
        ("own", None, None),
        ("own", "Bearer the-second-value", None),
        ("own", None, None),
    ]
    assert "names the secret 'api', which does not exist" in answers[4]
    assert not any(value in json.dumps([answers, shown]) for value in ("-value", "4711", key))
    assert shown["*.test"] == [{"transform": {"headers": {"X-A": "wide", "X-Api-Key": "***"}}}]
    assert version == 2


def test_a_sandboxs_own_proxy_carries_its_tcp_or_nothing_does(sdk, api, lab):
    def through(address):
        proxy = {"address": address, "username": Proxy.USER, "password": Proxy.PASSWORD}
        return sdk(
            f"fetch(Sandbox.create(network={{'egress_proxy': {proxy}}}), 'https://one.test')"
        )

    with contextlib.closing(Proxy(lab)) as proxy:
        assert '"headers"' in through(f"two.test:{Proxy.PORT}")
    assert proxy.asked == ["SOCKS one.test:443"]
    assert "reset" in through(f"{TWO}:{Proxy.PORT}")
    assert any("the sandbox's proxy" in event["detail"] for event in api.events(type="egress"))
    assert "it is private" in through(f"{PRIVATE}:{Proxy.PORT}")
