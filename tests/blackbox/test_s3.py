"""The store on a real S3 server."""

import itertools
import os
import secrets
import shutil
from urllib.parse import unquote

import pytest
import s3
from harness import Unclone, eventually, some

PYTHON = "python3 -c 'import numpy; print(numpy.arange(10).sum())'"
streams = pytest.mark.skipif(not os.access("/dev/fuse", os.R_OK | os.W_OK), reason="needs FUSE")


@pytest.fixture(scope="module")
def proxy(tmp_path_factory):
    with s3.seaweed(tmp_path_factory.mktemp("s3")) as port, s3.Proxy(port) as server:
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def home(proxy, baked_home, tmp_path_factory):
    unclone = Unclone(tmp_path_factory.mktemp("on-s3") / "home")
    url = f"http://127.0.0.1:{proxy.server_port}/test/some/prefix"
    unclone.env |= s3.CREDENTIALS | {"UNCLONE_S3_URL": url, "no_proxy": "*"}
    unclone("run", "base", "--", "true")
    yield unclone
    unclone.close()
    shutil.rmtree(unclone.home)


@pytest.fixture
def cold(home, proxy):
    """Starts the daemon anew with these settings and an empty cache."""

    def start(**settings):
        home("shutdown")
        shutil.rmtree(home.home / "store" / "cache", ignore_errors=True)
        api = home.api(**{"s3_patience": "20s"} | settings)
        proxy.fetched.clear()
        return api

    yield start
    proxy.fault = lambda _method, _path: None
    home.api().remove_all()


def for_packs(fault):
    return lambda method, path: fault if method == "GET" and "/packs/" in path else None


def test_a_park_survives_a_flaky_service_and_is_in_the_clear_nowhere(cold, home, proxy):
    api, canary = cold(s3_cache_size="20MiB"), secrets.token_hex(16)
    faults = itertools.cycle([None, None, "refuse", None, None, None, "cut"])
    proxy.fault = lambda _method, _path: next(faults)
    box = api.create()
    box.sh(f"yes {canary} | head -c 1M | tee /srv/a >/run/a; sync")
    box.do("park")
    for key in some(proxy.objects()):
        assert key.startswith("some/prefix/")
        stored = s3.request(proxy.upstream, "GET", f"/test/{key}")
        stored.check_returncode()
        assert canary.encode() not in stored.stdout
    box.do("resume")
    assert box.sh(f"cmp /srv/a /run/a; {PYTHON}") == "45"
    cached = [
        path.read_bytes() for path in (home.home / "store/cache").rglob("*") if path.is_file()
    ]
    assert 0 < sum(map(len, cached)) <= 21 << 20
    assert not any(canary.encode() in data or b"Linux version" in data for data in cached)


def test_a_later_checkpoint_lists_nothing_and_a_rollback_reads_only_its_own_object(cold, proxy):
    box, requests = cold().create(), []
    box.sh("head -c 4M /dev/urandom >/srv/a; sync")
    first = box.checkpoint()
    eventually(lambda: box.api.attempt("POST", "/gc").is_success, "no sweep is due")
    second = box.checkpoint()
    proxy.fault = lambda method, path: requests.append((method, unquote(path)))
    mark = box.checkpoint()
    assert [path for _, path in requests if path.endswith(("/manifests/", "/packs/"))] == []
    # Its own object, and one delta each of its memory and its disk.
    assert 1 < sum(method == "PUT" and "/manifests/" in path for method, path in requests) <= 3
    requests.clear()
    box.do("rollback", snapshot=mark)
    opened = {path.rsplit("/", 1)[1] for _, path in requests if "/manifests/" in path}
    assert opened == {mark}
    box.remove()
    for checkpoint in (first, second, mark):
        box.api("DELETE", f"/snapshots/{checkpoint}")
    eventually(lambda: box.api.attempt("POST", "/gc").is_success, "they are swept")


@streams
def test_once_all_has_arrived_the_service_is_not_needed(cold, proxy):
    api, stored = cold(stream_delay="1ms"), sum(proxy.objects().values())
    box = api.create()
    box.do("checkpoint", ttl_seconds=1)
    eventually(lambda: sum(proxy.fetched) > stored * 0.9 and box.sh(PYTHON), "it has arrived")
    proxy.fault = for_packs("refuse")
    assert box.sh("node -p 45") == "45"


@streams
def test_a_sandbox_whose_store_sends_wrong_bytes_is_lost_with_the_cause(cold, proxy):
    box = cold(stream_delay="1h", s3_patience="2s").create()
    proxy.fault = for_packs("flip")
    answer = box.api.attempt("POST", f"{box.path}/exec", {"command": PYTHON}).text
    assert "guest_failed" in answer
    assert '"stdout"' not in answer
    eventually(lambda: box.inspect()["state"] == "lost", "it is lost")
    assert "its memory could not be fetched" in box.inspect()["reason"]
    assert "check" in box.inspect()["reason"]


def test_a_park_that_cannot_be_stored_fails_and_the_sandbox_runs_on(cold, proxy):
    box = cold(s3_patience="2s", stream="false").create()
    proxy.fault = lambda method, _path: "refuse" if method == "PUT" else None
    assert "503" in box.refuses("504 timeout", "park")
    assert box.sh("echo on") == "on"


@pytest.mark.slow
def test_a_listing_of_several_pages_misses_nothing_and_needs_no_token(cold, proxy):
    api = cold()
    needed = proxy.objects()
    # The first page ends within a folder, and the keys that are needed lie before and after it.
    folders = ",".join(digit * 32 for digit in "08f")
    strays = f"/test/some/prefix/packs/{{{folders}}}/[1-700]"
    assert s3.request(proxy.upstream, "PUT", strays, "-d", "x").returncode == 0
    asked = []
    proxy.fault = lambda _method, path: asked.append(path)
    api("POST", "/gc")
    assert len([path for path in asked if "start-after=" in path]) >= 2
    assert not [path for path in asked if "continuation-token" in path]
    assert {key for key in proxy.objects() if "/packs/" in key} <= set(needed)
    assert api.create().sh(PYTHON) == "45"


def test_wrong_credentials_are_named_and_never_shown(home):
    home("shutdown")
    done = home.attempt("ls", env={"AWS_SECRET_ACCESS_KEY": "wrong-and-not-to-be-shown"})
    assert "403" in done.stderr
    assert "not-to-be-shown" not in done.stderr + (home.home / "daemon.log").read_text()
