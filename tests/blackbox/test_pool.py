"""The warm pool when something around it fails."""

import contextlib
import os
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import eventually


@pytest.fixture
def pooled(unclone, api):
    """The PID of the one clone in the pool."""
    api("PUT", "/templates/base/pool", {"size": 1})
    eventually(lambda: api.metric("unclone_pool_ready") == 1, "the pool is full")
    eventually(lambda: len(unclone.vms()) == 1, "it is the only VM")
    return unclone.vms()[0]


@pytest.mark.single_host
def test_a_catalog_that_cannot_be_read_leaves_the_pool_alone(unclone, pooled):
    def is_reported():
        return "counting the pools failed" in (unclone.home / "daemon.log").read_text()

    with contextlib.closing(sqlite3.connect(unclone.home / "catalog.db", timeout=30)) as catalog:
        catalog.execute("ALTER TABLE snapshots RENAME COLUMN bake TO hidden")
        try:
            eventually(lambda: is_reported() or not unclone.vms(), "the daemon has noticed")
        finally:
            catalog.execute("ALTER TABLE snapshots RENAME COLUMN hidden TO bake")
    assert unclone.vms() == [pooled]


@pytest.mark.single_host
def test_a_claim_that_fails_is_reported_and_the_create_goes_on(api, pooled):
    os.kill(pooled, signal.SIGSTOP)
    with ThreadPoolExecutor(1) as threads:
        created = threads.submit(api.create)
        eventually(lambda: api.metric("unclone_pool_ready") == 0, "the clone is taken")
        os.kill(pooled, signal.SIGKILL)
    assert created.result().sh("echo in") == "in"
    [failure] = api.events(type="restore", ok=False)
    assert failure["detail"].startswith("create, from the pool: ")
