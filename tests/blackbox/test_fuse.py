"""A FUSE mount whose server is a program of the sandbox: busy, stalled, or dead."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from compilers import c_program
from harness import eventually

READERS = [
    "exec dd if=/srv/mount/zeros of=/dev/null bs=512",
    "exec dd if=/srv/mount/zeros of=/dev/null bs=512",
    "while :; do head -c 9999 /srv/mount/zeros >/dev/null || exit; done",
    "while :; do ls -l /srv/mount >/dev/null || exit; done",
]
WAITING = "grep -lsE 'request_wait|fuse_simple' /proc/[0-9]*/task/*/wchan | wc -l"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    libraries = ["-Wl,-Bstatic", "-lfuse3", "-Wl,-Bdynamic"]
    return c_program(tmp_path_factory.mktemp("server"), "zeros_fs.c", *libraries)


@pytest.fixture
def mounted(box, server):
    box.write("/bin/zeros_fs", server, mode="755")
    box.sh("mkdir /srv/mount; echo kept >/srv/beside; zeros_fs /srv/mount")
    return box


def names_in(box, path):
    return {entry["name"]: entry for entry in box.files("GET", "/list", path=path)["items"]}


@pytest.mark.slow
def test_a_busy_mount_fails_no_fork_and_its_readers_go_on(mounted):
    for reader in READERS:
        mounted.start(reader)
    for _ in range(5):
        mounted.fork()[0].remove()
    [child] = mounted.fork()
    progress = "grep -h rchar $(pgrep -x dd | sed 's|.*|/proc/&/io|')"
    for box in mounted, child:
        before = box.sh(progress).splitlines()
        assert len(before) == 2
        eventually(
            lambda box=box, before=before: not set(before) & set(box.sh(progress).splitlines()),
            "both readers have read more",
        )
        assert int(box.sh("pgrep -fc '[w]hile :; do (head|ls)'")) >= 2


def test_a_stalled_mount_holds_up_only_the_calls_that_touch_it(mounted):
    files = f"{mounted.path}/files"
    with (
        ThreadPoolExecutor() as pool,
        mounted.api.http.stream("GET", files, params={"path": "/srv/mount/zeros"}) as body,
    ):
        pieces = body.iter_bytes()
        next(pieces)
        mounted.sh("pkill -STOP zeros_fs")
        listing = pool.submit(names_in, mounted, "/srv/mount")
        command = pool.submit(mounted.sh, "ls", cwd="/srv/mount")
        try:
            eventually(lambda: int(mounted.sh(WAITING)) >= 2, "the calls wait for the server")
            mounted.write("/srv/large", b"x" * 1_000_000)
            assert mounted.read("/srv/large") == b"x" * 1_000_000
            with mounted.api.lines("GET", f"{files}/watch", params={"path": "/tmp"}) as lines:
                assert next(lines)["type"] == "start"
                mounted.sh("mkdir /tmp/new")
                assert next(lines) == {"type": "created", "path": "/tmp/new"}
            assert not listing.done()
            assert not command.done()
        finally:
            mounted.sh("pkill -CONT zeros_fs")
        assert list(listing.result()) == ["zeros"]
        assert command.result() == "zeros"


@pytest.mark.slow
def test_a_call_on_a_stalled_mount_times_out_and_fails_no_fork(mounted):
    mounted.sh("pkill -STOP zeros_fs")
    listing = f"{mounted.path}/files/list"
    mounted.api.refused("504 timeout", "GET", listing, params={"path": "/srv/mount"})
    [child] = mounted.fork()
    child.sh("pkill -CONT zeros_fs")
    assert list(names_in(child, "/srv/mount")) == ["zeros"]

    mounted.start("exec stat /srv/mount")
    eventually(lambda: int(mounted.sh(WAITING)) >= 2, "stat waits for the server")
    assert "stat (PID" in mounted.refuses("502 guest_failed", "fork")
    mounted.sh("pkill -CONT zeros_fs; while pgrep -x stat; do sleep 0.1; done")
    assert mounted.fork()


def test_a_listing_marks_the_mount_of_a_dead_server_and_has_the_rest(mounted, unclone, tmp_path):
    mounted.sh("pkill -KILL zeros_fs; while stat /srv/mount; do sleep 0.1; done")
    entries = names_in(mounted, "/srv")
    assert "not connected" in entries["mount"]["problem"]
    assert (entries["beside"]["size"], "problem" in entries["beside"]) == (5, False)
    assert "not connected" in unclone.fails(125, "cp", f"{mounted.id}:/srv", tmp_path / "copy")
