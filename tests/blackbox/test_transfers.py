"""Uploads and downloads give no wrong byte, and leave nothing behind."""

import contextlib
import random

import httpx
import pytest
from harness import PROGRAM, eventually

from api import Api, Sandbox

MIB = 1 << 20
# The agent takes 256 KiB in one call.
each_size = pytest.mark.parametrize("size", [100 << 10, 600 << 10], ids=["short", "long"])


@pytest.fixture(scope="module")
def shared(unclone):
    box = unclone.api().create()
    yield box
    box.api.remove_all()


def fill(path, letter):
    """A command that writes more than all buffers between the guest and a client hold."""
    return f"yes {letter} | head -c 8M | dd of={path} bs=1M conv=notrunc status=none"


def content(letter):
    return f"{letter}\n".encode() * 4 * MIB


def copy_out_during(unclone, box, script):
    """Returns the exit status, the message, and whether the copy is the file as it began."""
    box.sh(f"rm -f /srv/f; {fill('/srv/f', 'a')}")
    with unclone.start("cp", f"{box.id}:/srv/f", "/dev/stdout") as copy:
        got = copy.stdout.read(1000)
        box.sh(script)
        got += copy.stdout.read()
        return copy.wait(), copy.stderr.read().decode(), got == content("a")


@pytest.mark.parametrize(
    "script",
    [f"{fill('/srv/g', 'b')}; mv /srv/g /srv/f", "rm /srv/f", "echo more >>/srv/f"],
    ids=["replaced", "removed", "appended to"],
)
def test_a_download_is_the_version_that_it_began_with(unclone, shared, script):
    assert copy_out_during(unclone, shared, script) == (0, "", True)
    eventually(lambda: "/srv/f" not in shared.sh("ls -l /proc/1/fd"), "the agent has closed it")


@pytest.mark.parametrize("script", [fill("/srv/f", "b"), ": >/srv/f"], ids=["rewritten", "emptied"])
def test_a_download_fails_rather_than_splice_two_versions(unclone, shared, script):
    status, message, _ = copy_out_during(unclone, shared, script)
    assert (status, "rewritten meanwhile" in message) == (125, True), message


def test_a_download_sees_writes_through_a_mapping(unclone, shared):
    writer = """
import mmap
file = open("/srv/mapped", "w+b")
file.truncate(8 << 20)
pages = mmap.mmap(file.fileno(), 0)
for letter in b"a", b"b":
    pages[:] = letter * len(pages)
    open(b"/run/filled-" + letter, "w")
    input()"""
    process = shared.start(["python3", "-c", writer], stdin=True)
    shared.sh("until [ -e /run/filled-a ]; do sleep 0.1; done")
    with unclone.start("cp", f"{shared.id}:/srv/mapped", "/dev/stdout") as copy:
        copy.stdout.read(1000)
        shared.send(process, b"\n")
        shared.sh("until [ -e /run/filled-b ]; do sleep 0.1; done")
        copy.stdout.read()
        assert copy.wait() == 125


@each_size
@pytest.mark.parametrize("links", [1, 2])
def test_on_a_full_disk_the_old_file_stays(unclone, shared, tmp_path, size, links):
    (tmp_path / "new").write_bytes(bytes(size))
    folder = shared.sh("d=$(mktemp -d); mount -t tmpfs -o size=2m none $d; echo $d")
    shared.sh(f"cd {folder}; echo old >f; {'ln f g;' * (links - 1)} ! cat /dev/zero >filler")
    # With a link, there is room to gather it but none to copy it into the file.
    shared.sh(f"truncate -s -{(size + 8192) * (links - 1)} {folder}/filler")
    copy = ["cp", tmp_path / "new", f"{shared.id}:{folder}/f"]
    assert "No space left" in unclone.fails(125, *copy)
    assert shared.read(f"{folder}/f") == b"old\n"
    shared.sh(f"rm {folder}/filler")
    unclone(*copy)
    assert shared.sh(f"cd {folder}; stat -c %s $(ls -A)").split() == [str(size)] * links


@each_size
def test_a_write_changes_only_the_content(shared, size):
    data, folder = random.Random(size).randbytes(size), f"/srv/kinds-{size}"
    shared.sh(f"""mkdir -m 777 {folder}; cd {folder}; mkdir closed
        for f in plain linked end roots marked closed/f; do yes old | head -c 200K >$f; done
        chown user plain linked end marked closed/f; chmod 640 plain; chmod 666 roots
        ln linked twin; ln -s end link; ln -s later dangling
        python3 -c 'import os; os.setxattr("marked", "user.mark", b"kept")'""")
    describe = f"cd {folder}; stat -c '%n %F %U %G %a %h' plain linked link end roots closed/f"
    before = shared.sh(describe)
    for name in ("plain", "linked", "link", "dangling", "roots", "marked", "closed/f"):
        shared.write(f"{folder}/{name}", data, user="user")
    assert shared.sh(describe) == before
    for name in ("plain", "twin", "end", "later", "roots", "marked", "closed/f"):
        assert shared.read(f"{folder}/{name}") == data, name
    mark = f"""python3 -c 'import os; print(os.getxattr("{folder}/marked", "user.mark"))'"""
    assert shared.sh(mark) == "b'kept'"


def test_files_of_the_kernel_and_mount_points_can_be_written(shared):
    shared.write("/proc/sys/vm/swappiness", b"17\n")
    assert shared.read("/proc/sys/vm/swappiness") == b"17\n"
    shared.sh("mkdir /srv/m; cd /srv/m; echo old | tee a >b; mount --bind a b")
    shared.write("/srv/m/b", b"new")
    assert shared.sh("cd /srv/m; cat a; ls -A") == "newa\nb"


def test_a_watch_sees_an_upload_as_a_write(shared):
    def changes(path):
        with shared.api.lines("GET", f"{shared.path}/files/watch", params={"path": path}) as lines:
            assert next(lines) == {"type": "start"}
            for size in (1, MIB):
                shared.write("/srv/w/f", bytes(size))
                while (line := next(lines))["type"] != "written":
                    yield line["type"], line["path"]
                yield "written", line["path"]

    shared.sh("mkdir /srv/w")
    written = ("written", "/srv/w/f")
    assert list(changes("/srv/w")) == [("created", "/srv/w/f"), written, written]
    assert set(changes("/srv/w/f")) <= {written, ("attributes", "/srv/w/f")}


def free_mebibytes(box):
    return int(box.sh("df --output=avail -m /srv | tail -1"))


def upload_during(box, job):
    """Returns whether the upload succeeded."""

    def pieces():
        before = free_mebibytes(box)
        yield bytes(8 * MIB)
        eventually(lambda: free_mebibytes(box) < before - 5, "the upload is under way")
        job()
        yield b"end"

    with contextlib.suppress(httpx.TransportError):
        params = {"path": "/srv/up/f"}
        return box.api.attempt(
            "PUT", f"{box.path}/files", content=pieces(), params=params
        ).is_success
    return False


@pytest.mark.single_host
def test_nothing_of_an_upload_stays_in_a_fork_or_after_a_park_or_a_crash(unclone, shared):
    def assert_is_clean(box):
        assert box.sh("ls -A /srv/up; cat /srv/up/f") == "f\nold"
        eventually(lambda: free_mebibytes(box) > free - 3, "its room is free again")

    shared.write("/srv/up/f", b"old")
    free, children = free_mebibytes(shared), []
    assert not upload_during(shared, lambda: shared.do("park"))
    shared.do("resume")
    assert_is_clean(shared)
    assert not upload_during(shared, unclone.kill_daemon)
    unclone("ls")
    assert_is_clean(shared)
    assert upload_during(shared, lambda: children.extend(shared.fork()))
    assert_is_clean(children[0])
    assert shared.sh("stat -c %s /srv/up/f") == str(8 * MIB + 3)


def test_cp_reads_a_pipe(unclone, shared):
    for data in (random.Random(1).randbytes(MIB + 1), b"short", b""):
        unclone("cp", "/dev/stdin", f"{shared.id}:/srv/piped", stdin=data)
        assert shared.read("/srv/piped") == data
    assert shared.sh("stat -c %a /srv/piped") == "644"
    assert "not a plain file" in unclone.fails(2, "cp", f"{shared.id}:/dev/zero", "/dev/stdout")


def test_the_agent_of_an_earlier_release_still_moves_files(earlier):
    unclone = earlier
    box = Sandbox(Api(unclone.home), {"id": unclone("create", "base")})
    box.sh("mount -t tmpfs -o size=2m none /mnt; cd /mnt; echo old >f; ln f g")
    unclone("shutdown", "--park")
    unclone.command = [PROGRAM]
    unclone("resume", box.id)

    assert copy_out_during(unclone, box, "true") == (0, "", True)
    assert copy_out_during(unclone, box, f"{fill('/srv/g', 'b')}; mv /srv/g /srv/f")[0] == 125
    box.write("/srv/long", content("c"), mode="600")
    assert box.read("/srv/long") == content("c")
    box.write("/proc/sys/vm/swappiness", b"17")
    box.write("/mnt/f", b"new")
    box.sh("! cat /dev/zero >/mnt/filler")
    assert not box.api.attempt(
        "PUT", f"{box.path}/files", content=bytes(9000), params={"path": "/mnt/f"}
    ).is_success
    eventually(lambda: box.sh("ls -A /mnt").split() == ["f", "filler", "g"], "it is clean")
    assert box.sh("cat /mnt/g /proc/sys/vm/swappiness; stat -c %a /srv/long") == "new17\n600"
