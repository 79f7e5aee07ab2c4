"""Guests that run while their memory is still on a real S3 server."""

import os
import shutil

import pytest
import s3
from back_end import SLOWNESS
from harness import eventually

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not os.access("/dev/fuse", os.R_OK | os.W_OK), reason="needs FUSE"),
]

PYTHON = "python3 -S -c 'print(sum(range(10)))'"


@pytest.fixture(scope="module")
def proxy(unclone, tmp_path_factory):
    """Moves the home's store to S3, which is quicker than baking there."""
    store = unclone.home / "store"
    with s3.seaweed(tmp_path_factory.mktemp("s3")) as port, s3.Proxy(port) as server:
        for path in filter(os.path.isfile, store.rglob("*")):
            key = f"/test/home/{path.relative_to(store)}"
            s3.request(port, "PUT", key, "--upload-file", path).check_returncode()
        shutil.rmtree(store)
        url = f"http://127.0.0.1:{server.server_port}/test/home"
        unclone.env |= s3.CREDENTIALS | {"UNCLONE_S3_URL": url, "no_proxy": "*"}
        yield server
        server.shutdown()


def cold(unclone, proxy, **settings):
    """Starts the daemon anew with these settings and an empty cache."""
    unclone("shutdown")
    shutil.rmtree(unclone.home / "store" / "cache", ignore_errors=True)
    api = unclone.api(**settings)
    proxy.fetched.clear()
    return api


def test_a_sandbox_starts_before_its_image_has_arrived_and_outlives_the_daemon(unclone, proxy):
    stored = sum(proxy.objects().values())
    cold(unclone, proxy, stream="false").create().remove()
    assert sum(proxy.fetched) > stored * 0.8

    box = cold(unclone, proxy, stream_delay="1h").create()
    assert box.sh("echo first") == "first"
    assert sum(proxy.fetched) < stored / 2
    unclone.kill_daemon()
    unclone("ls")
    assert box.sh(PYTHON) == box.fork()[0].sh(PYTHON) == "45"
    box.api.remove_all()


def test_a_page_that_cannot_be_fetched_ends_the_guest_with_the_cause(unclone, proxy):
    box = cold(unclone, proxy, stream_delay="1h", s3_patience=f"{2 * SLOWNESS}s").create()
    idle = box.api.create()
    proxy.fault = lambda method, path: "refuse" if method == "GET" and "/packs/" in path else None
    answer = box.api.attempt("POST", f"{box.path}/exec", {"command": "node -p 45"}).text
    assert "guest_failed" in answer
    assert '"stdout"' not in answer
    eventually(lambda: box.inspect()["state"] == "lost", "it is lost")
    assert "its memory could not be fetched" in box.inspect()["reason"]
    assert "503" in box.inspect()["reason"]
    eventually(lambda: idle.inspect()["state"] == "lost", "the other guest on that image is lost")

    proxy.fault = lambda method, path: None
    assert box.api.create().sh(PYTHON) == "45"
