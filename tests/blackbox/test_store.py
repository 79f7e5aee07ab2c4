"""Snapshots at rest: encrypted, shared, verified, expired, and moved between hosts."""

import contextlib
import fcntl
import json
import os
import secrets
import shutil
import sqlite3
import stat
import subprocess
from pathlib import Path

import pytest
from harness import Unclone, data_of, eventually, flip_a_byte, some

from api import Api, race


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def files_with(home, text):
    paths = (path for path in home.rglob("*") if path.is_file() and path.parent.name != "layers")
    return [path for path in paths if text.encode() in data_of(path)]


def test_after_a_park_a_canary_is_nowhere_in_the_clear_and_all_is_private(own_unclone):
    home, canary = own_unclone.home, secrets.token_hex(16)
    box = own_unclone.api().create()
    box.sh(f"yes {canary} | head -c 1M | tee /srv/a >/run/a; sync")
    assert files_with(home, canary), "while it runs, its disk is a plain file"
    for pid in (own_unclone.daemon(), *some(own_unclone.vms())):
        assert int(Path(f"/proc/{pid}/coredump_filter").read_text(), 16) == 0
    box.do("park")
    assert files_with(home, canary) == []
    for path in (home, home / "master.key", *some((home / "store").rglob("*"))):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path


def test_a_capture_stores_what_changed_and_outlives_its_parents(own_unclone):
    api, store = own_unclone.api(), own_unclone.home / "store"
    box = api.create()
    marks, sizes = [], [size_of(store)]
    for change in ("head -c 10M /dev/urandom >/srv/a; sync", "head -c 100M /dev/zero >/dev/shm/z"):
        box.sh(change)
        marks.append(box.checkpoint())
        sizes.append(size_of(store))
    assert 10 << 20 < sizes[1] - sizes[0] < 25 << 20
    assert sizes[2] - sizes[1] < 5 << 20
    expected = box.sh("cksum /srv/a")
    own_unclone("snapshot", "rm", marks[0])
    own_unclone("template", "rm", "base")
    own_unclone("snapshot", "gc")
    box.remove()
    assert own_unclone.api(listen="").create(snapshot=marks[1]).sh("cksum /srv/a") == expected


@pytest.mark.slow
def test_checkpoints_and_forks_count_what_they_share_once(own_unclone):
    def keys():
        return {path.stem for path in unclone.home.glob("store/keys/dl_*")}

    unclone, data = own_unclone, 24 << 20
    config = 'bake_per_tenant = false\n[[tenant]]\nname = "small"\nmax_disk = "160MiB"'
    (unclone.home / "config.toml").write_text(config)
    api = Api(unclone.home, key=unclone("key", "create", "--tenant", "small"))
    box, of_templates = api.create(), keys()
    expected = box.sh(f"head -c {data} /dev/urandom >/srv/a; sync; cksum /srv/a")
    box.sh("echo 1 >/proc/sys/vm/drop_caches")
    marks = [box.checkpoint()]
    assert api("GET", f"/snapshots/{marks[0]}")["alone_bytes"] > data
    # Counted in full, these would be far past the quota.
    marks += [box.checkpoint() for _ in range(6)]
    last = api("GET", f"/snapshots/{marks[-1]}")
    assert last["alone_bytes"] < data / 3
    assert last["shared_bytes"] > data

    box.do("rollback", snapshot=marks[-1])
    assert box.sh("cksum /srv/a") == expected
    [child] = box.fork()
    sizes = child.inspect()
    assert sizes["alone_bytes"] < data / 3 < data < sizes["shared_bytes"]
    for command in ["ls"], ["snapshot", "ls"]:
        header, *rows = unclone(*command).lower().splitlines()
        assert {"alone", "shared"} <= set(header.split())
        assert "mib" in rows[-1]

    assert keys() > of_templates
    for mark in marks[:-1]:
        api("DELETE", f"/snapshots/{mark}")
    assert api("GET", f"/snapshots/{marks[-1]}")["alone_bytes"] > data
    assert api("POST", f"/snapshots/{marks[-1]}/verify")["ok"]
    api("DELETE", f"/snapshots/{marks[-1]}")
    eventually(lambda: keys() <= of_templates, "their deltas have no keys")


@pytest.mark.slow
def test_chunks_are_not_shared_across_tenants(own_unclone):
    store, data, grown = own_unclone.home / "store", secrets.token_bytes(8 << 20), []
    for tenant in "aab":
        box = Api(own_unclone.home, key=own_unclone("key", "create", "--tenant", tenant)).create()
        box.write("/srv/data", data)
        box.sh("sync; echo 1 >/proc/sys/vm/drop_caches")
        before = size_of(store)
        box.checkpoint()
        grown.append(size_of(store) - before)
    assert grown[1] < len(data) < grown[2]


def test_gc_beside_captures_and_restores_harms_none(api):
    def cycle():
        box = api.create()
        for number in range(3):
            box.sh(f"echo {number} >/srv/n")
            api("DELETE", f"/snapshots/{box.checkpoint()}")
            box.do("park")
            api.attempt("POST", "/gc")
            box.do("resume")
            assert box.sh("cat /srv/n") == str(number)

    race(3, cycle)


def test_the_master_key_is_rotated_with_no_data_rewritten(own_unclone, tmp_path):
    unclone, key = own_unclone, own_unclone.home / "master.key"
    box = unclone.api().create(secrets={"token": "sealed under the old key"})
    box.do("park")
    unclone("shutdown")
    packs = {path: path.stat().st_mtime_ns for path in some(unclone.packs())}
    old = key.read_bytes()
    unclone("store", "rotate-key")
    new = key.read_bytes()
    key.write_bytes(old)
    assert "master key" in unclone.attempt("ls").stderr
    key.write_bytes(new)

    (tmp_path / "kms").write_text(secrets.token_hex(32) + "\n")
    unclone("store", "rotate-key", "--to-command", f"cat {tmp_path}/kms")
    key.unlink()
    assert {path: path.stat().st_mtime_ns for path in unclone.packs()} == packs
    unclone("resume", box.id, env={"UNCLONE_MASTER_KEY_COMMAND": f"cat {tmp_path}/kms"})
    assert box.sh("cat /run/secrets/token") == "sealed under the old key"


def test_a_checkpoint_expires_with_its_key_and_a_park_does_not(own_unclone):
    api = own_unclone.api(checkpoint_ttl="3s")
    box = api.create()
    kept, mark = box.checkpoint(ttl_seconds=None), box.checkpoint()
    assert list(own_unclone.home.glob(f"store/keys/{mark}.*"))
    box.do("park")
    eventually(lambda: api.events(type="expiry", snapshot=mark), "it has expired")
    assert not list(own_unclone.home.glob(f"store/keys/{mark}.*"))
    box.refuses("404 not_found", "rollback", snapshot=mark)
    box.do("resume")
    box.do("rollback", snapshot=kept)


def test_a_removal_destroys_the_deltas_keys_at_once_while_the_sandbox_runs_on(own_unclone):
    def keys():
        return set(own_unclone.home.glob("store/keys/dl_*"))

    api = own_unclone.api()
    box, of_templates = api.create(), keys()
    for rolls_back in (False, True):
        expected = box.sh("head -c 1M /dev/urandom >/srv/a; sync; cksum /srv/a")
        mark = box.checkpoint()
        if rolls_back:
            box.do("rollback", snapshot=mark)
        assert keys() > of_templates
        api("DELETE", f"/snapshots/{mark}")
        assert keys() == of_templates
        assert box.sh("echo 3 >/proc/sys/vm/drop_caches; cksum /srv/a") == expected


def test_expired_data_goes_while_a_build_waits_for_its_guest(own_unclone):
    unclone, box = own_unclone, own_unclone.api().create()
    box.sh("head -c 8M /dev/urandom >/srv/a; sync")
    before, layers = set(unclone.packs()), some(unclone.home.glob("layers/*"))
    # The kernel's modules are cached for a week.
    modules = min(layers, key=lambda layer: layer.stat().st_size)
    recipe = unclone.recipe('name = "t"\nready = "sleep 600"\nready_timeout = "600s"')
    with unclone.start("template", "build", recipe) as build:
        try:
            eventually(lambda: len(unclone.vms()) == 2, "the build's guest runs")
            box.checkpoint(ttl_seconds=2)
            assert set(unclone.packs()) > before
            eventually(lambda: set(unclone.packs()) == before, "its data is gone", 30)
            # Now only the build needs the layer.
            box.remove()
            unclone("template", "rm", "base")
            unclone("snapshot", "gc")
            assert (build.poll(), list(unclone.home.glob("layers/*"))) == (None, layers)
        finally:
            build.kill()
    unclone("snapshot", "gc")
    assert unclone.stored() == {modules}


@pytest.mark.slow
def test_sweeps_spare_the_bakes_that_a_build_has_not_recorded_yet(own_unclone):
    api, sweeps = own_unclone.api(), 0
    recipe = 'name = "t"\nmemory = "256MiB"\nbakes = 2\nrun = ["echo built >/srv/a"]'
    with own_unclone.start("template", "build", own_unclone.recipe(recipe)) as build:
        while build.poll() is None:
            sweeps += api.attempt("POST", "/gc").is_success
            with contextlib.suppress(subprocess.TimeoutExpired):
                build.wait(0.5)
        assert build.returncode == 0, build.stderr.read()
    assert sweeps > 2
    assert [result["ok"] for result in own_unclone.json("snapshot", "verify")] == [True] * 3
    assert own_unclone("run", "t", "--", "cat", "/srv/a") == "built"


def test_verify_reads_what_checkpoints_share_once_and_names_all_that_it_spoils(own_unclone):
    def read_so_far():
        return int(Path(f"/proc/{own_unclone.daemon()}/io").read_text().split()[1])

    def cost():
        """What a verify reads beyond the size of the store."""
        before = read_so_far()
        own_unclone("snapshot", "verify")
        return read_so_far() - before - size_of(own_unclone.home / "store")

    box, old = own_unclone.api().create(), set(own_unclone.packs())
    box.sh("head -c 8M /dev/urandom >/dev/shm/a")
    marks = [box.checkpoint()]
    with_one = cost()
    marks += [box.checkpoint() for _ in range(3)]
    assert cost() < with_one + (4 << 20)

    def spoil():
        shared = max(set(own_unclone.packs()) - old, key=lambda path: path.stat().st_size)
        shared.write_bytes(bytes(shared.stat().st_size))
        old.add(shared)

    # While the sandbox runs, the host has a sound copy.
    spoil()
    own_unclone("snapshot", "verify")
    assert "stored again" in some(box.api.events(type="damage"))[0]["detail"]
    box.remove()
    spoil()
    done = own_unclone.attempt("snapshot", "verify", "--json")
    spoilt = [result["id"] for result in json.loads(done.stdout) if not result["ok"]]
    assert (done.returncode, spoilt) == (1, marks)


def test_verify_goes_on_when_a_snapshot_vanishes(own_unclone):
    def waits_at_the_gate():
        held = Path(f"/proc/{own_unclone.daemon()}/fd").iterdir()
        return str(gate) in map(os.path.realpath, held)

    box, gate = own_unclone.api().create(), own_unclone.home / "locks/sweep-gate"
    removed, kept = box.checkpoint(), box.checkpoint()
    box.do("park")
    with gate.open() as closed:
        fcntl.flock(closed, fcntl.LOCK_EX)
        verify = own_unclone.start("snapshot", "verify", "--json")
        eventually(waits_at_the_gate, "it has listed the snapshots")
        box.do("resume")
        own_unclone("snapshot", "rm", removed)
    out, err = verify.communicate()
    assert verify.returncode == 0, err
    assert [result["id"] for result in json.loads(out)] == [box.record["snapshot"], kept]
    assert box.api.events(type="damage") == []


@pytest.mark.parametrize("lost", ["keys/mi_*", "packs/*/0"])
def test_a_park_is_not_acknowledged_on_an_image_that_the_store_has_lost(own_unclone, lost):
    box = own_unclone.api().create()
    for path in some((own_unclone.home / "store").glob(lost)):
        path.unlink()
    box.do("park")
    own_unclone("shutdown")
    own_unclone("resume", box.id)


def test_a_policy_cannot_be_loosened_in_the_catalog(own_unclone):
    api = own_unclone.api()
    mark = api.create().checkpoint()
    with contextlib.closing(sqlite3.connect(own_unclone.home / "catalog.db")) as catalog, catalog:
        catalog.execute("UPDATE snapshots SET max_live = 9 WHERE id = ?", [mark])
    assert "differs from its manifest" in api.refused(
        "500 damaged", "POST", "/sandboxes", {"snapshot": mark}
    )


def test_a_home_that_lost_its_catalog_does_not_sweep_the_store(own_unclone):
    before = set(some(own_unclone.stored()))
    for path in some(own_unclone.home.glob("catalog.db*")):
        path.unlink()
    assert "has no catalog.db" in own_unclone.attempt("ls").stderr
    assert own_unclone.stored() == before


@pytest.mark.slow
def test_the_scrub_finds_a_damaged_template_which_is_then_rebuilt(own_unclone):
    api = own_unclone.api(scrub_interval="2s")
    own_unclone("template", "pool", "base", 1)
    box = api.create()
    flip_a_byte(max(own_unclone.packs(), key=lambda path: path.stat().st_size))
    eventually(lambda: not own_unclone.json("template", "ls")[0]["healthy"], "it is unhealthy")
    eventually(lambda: api.metric("unclone_pool_ready") == 0, "it has left the pool")
    eventually(lambda: own_unclone.json("template", "ls")[0]["pool"]["ready"], "it is back", 180)
    assert api.create().record["snapshot"] != box.record["snapshot"]
    # One that ran on the damaged image is stored on a sound one.
    box.do("park")
    own_unclone("shutdown")
    own_unclone("resume", box.id)


@pytest.mark.slow
def test_a_template_with_a_damaged_layer_is_built_again_from_its_recipe(own_unclone):
    before = set(own_unclone.home.glob("layers/*"))
    recipe = 'name = "t"\nmemory = "256MiB"\ndisk = "64MiB"\nrun = ["echo built >/srv/a"]'
    own_unclone("template", "build", own_unclone.recipe(recipe))
    [layer] = set(own_unclone.home.glob("layers/*")) - before
    flip_a_byte(layer)
    assert "template t is being rebuilt" in own_unclone.fails(125, "run", "t", "--", "true")
    eventually(
        lambda: {t["healthy"] for t in own_unclone.json("template", "ls")} == {True}, "it is", 180
    )
    assert own_unclone("run", "t", "--", "cat", "/srv/a") == "built"


@pytest.fixture
def other_host(tmp_path):
    other = Unclone(tmp_path / "other")
    yield other
    other.close()
    shutil.rmtree(other.home, ignore_errors=True)


@pytest.mark.slow
def test_a_snapshot_moves_to_another_host_as_an_encrypted_file(unclone, box, other_host, tmp_path):
    canary, file = secrets.token_hex(16), tmp_path / "moved"
    box.sh(f"echo {canary} | tee /srv/a >/run/a; sync")
    box.start(["sleep", "1000"])
    mark = box.checkpoint()
    unclone("snapshot", "export", mark, file)
    assert "File exists" in unclone.fails(2, "snapshot", "export", mark, file)
    assert canary.encode() not in file.read_bytes()
    (tmp_path / "wrong").write_text(secrets.token_hex(32))
    assert "key" in other_host.fails(
        2, "snapshot", "import", file, "--key-file", tmp_path / "wrong"
    )
    flip_a_byte(file)
    other_host.fails(125, "snapshot", "import", file)
    assert other_host.stored() == set()
    flip_a_byte(file)

    arrived = other_host("snapshot", "import", file)
    copy = other_host.api().create(snapshot=arrived)
    assert copy.sh("cat /srv/a /run/a; pgrep -c sleep") == f"{canary}\n{canary}\n1"
    assert "max_live = 1" in other_host.fails(2, "create", arrived)
    banned = box.checkpoint(copyable=False)
    assert "copyable = false" in unclone.fails(2, "snapshot", "export", banned, tmp_path / "no")
    assert not (tmp_path / "no").exists()
