"""A key works in a parent and its forks, and is in none of them."""

import contextlib
import re
from pathlib import Path

import pytest
from harness import data_of
from sites import curl

from api import Sandbox

pytestmark = [pytest.mark.single_host, pytest.mark.usefixtures("in_lab")]

CLONE = """rm -rf /srv/repo; export GIT_SSL_CAINFO=/usr/local/share/ca-certificates/unclone.crt
    git clone -q https://git:$API_KEY@one.test/private/repo.git /srv/repo
    cat /srv/repo/note; sync"""


def vmm_holds(pid, sought):
    """In any of its memory, of which the guest's is a part."""
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            start, end = (int(edge, 16) for edge in re.split("[- ]", line)[:2])
            for at in range(start, end, 1 << 24) if " rw-" in line else ():
                with contextlib.suppress(OSError):
                    memory.seek(at)
                    if sought in memory.read(min(end - at, (1 << 24) + len(sought))):
                        return True
    return False


def places_of(unclone, key, snapshot):
    rules = unclone.home.parent / "rules.toml"
    rules.write_text(f"[[rule]]\nname = 'the-key'\npattern = '{key[:19]}'")
    sought = key[:19].encode()
    files = [
        *unclone.home.glob("vms/*/**/*"),
        *unclone.home.glob("catalog*"),
        unclone.home / "daemon.log",
    ]
    found = {
        "memory": any(vmm_holds(pid, sought) for pid in unclone.vms()),
        "disks": any(sought in data_of(file) for file in files if file.is_file()),
        "snapshot": b"the-key"
        in unclone.attempt("scan", snapshot, "--rules", rules, "--json").stdout,
    }
    return [place for place, has_it in found.items() if has_it]


def test_git_clones_in_a_parent_and_its_forks_and_none_has_the_key(unclone, api, key, sites):
    parent = Sandbox(api, unclone.json("create", "base", "--credential", "api"))
    assert parent.sh("echo $API_KEY") == "unclone-placeholder-api"
    assert parent.sh(CLONE) == "a private note"
    assert "*" * len(key) in curl(
        parent, '-H "Authorization: Bearer $API_KEY" https://one.test/echo -i | tee /srv/echo'
    )
    assert sites.last_token() == key
    children = parent.fork(2)
    assert [child.sh(CLONE) for child in children] == ["a private note"] * 2
    assert places_of(unclone, key, children[0].checkpoint()) == []


def test_the_same_search_finds_a_key_that_is_given_as_a_variable(unclone, api, key):
    box = api.create(env={"API_KEY": key})
    box.sh(
        "git init -q /srv/repo; git -C /srv/repo remote add origin https://$API_KEY@one.test; sync"
    )
    assert places_of(unclone, key, box.checkpoint()) == ["memory", "disks", "snapshot"]
