"""The search for secrets reads what has changed, and what it calls clean hides no older copy."""

import contextlib
import secrets
from pathlib import Path

import pytest
from harness import data_of, some

pytestmark = pytest.mark.single_host

MIB = 1 << 20
KEEP = "dd if=/run/secrets/token of={} conv=fsync"
OVERWRITE = "dd if=/dev/zero of={} bs=4k count=1 conv=notrunc,fsync"


@pytest.fixture
def token():
    return secrets.token_urlsafe(30)


def holds(files, token):
    for path in files:
        with contextlib.suppress(FileNotFoundError):
            if token.encode() in data_of(path):
                return True
    return False


def memory_files(pid):
    """The images and the deltas of memory that a process has open."""
    found = {}
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if str(link.readlink()).startswith(("/memfd:unclone-memory", "/memfd:unclone-delta")):
                found[link.stat().st_ino] = link
    return some(found.values())


def test_a_capture_searches_only_what_is_new_and_still_finds_every_copy(api, token):
    def searched_by(action):
        before = api.metric("unclone_searched_bytes_total")
        result = action()
        return api.metric("unclone_searched_bytes_total") - before, result

    inherit = {"token": {"inherit": True}}
    box = api.create(secrets={"token": token})
    box.sh("yes | head -c 32M >/dev/shm/state")
    everything, mark = searched_by(box.checkpoint)
    assert everything > 64 * MIB
    assert searched_by(box.checkpoint)[0] < everything / 4
    box.do("rollback", snapshot=mark)
    searched, [child] = searched_by(lambda: box.fork(secrets=inherit))
    assert searched < everything / 4
    assert searched_by(child.checkpoint)[0] < everything / 4
    child.remove()

    # The copy is in an old delta by the second time, and the agent has seen its holder before.
    box.start(["sleep", "1000"], secret_env={"T": "token"})
    holder = f"'token' in the memory of sleep (PID {box.sh('pgrep -x sleep')})"
    for _ in range(2):
        searched, refusal = searched_by(lambda: box.refuses("409 policy_refused", "fork"))
        assert holder in refusal
        assert searched < everything / 4

    api("PUT", f"{box.path}/secrets/later", {"value": "y\ny\ny\ny\ny\ny"})
    assert "'later' in memory" in box.refuses("409 policy_refused", "fork")


@pytest.mark.parametrize("copies", [1, 4], ids=["in a delta", "in the image"])
def test_a_copy_that_was_overwritten_is_in_nothing_that_a_clean_child_has(
    own_unclone, token, copies
):
    """A fork that would need many copies of the patch gives the parent a new image instead."""
    api = own_unclone.api()
    box = api.create(secrets={"token": token})

    def disk_files(vmm):
        # A served disk's name leads to its server.
        files = own_unclone.vmms()[vmm].rglob("*")
        return some(path for path in files if not path.is_symlink() and path.is_file())

    places = ["/dev/shm/kept", "/srv/kept"]
    box.sh(
        "; ".join(KEEP.format(place) for place in places) + "; yes | head -c 1M >/srv/other; sync"
    )
    if copies > 1:
        box.sh("yes | head -c 40M >/dev/shm/state")
    box.refuses("409 policy_refused", "fork", count=copies)
    box.sh("; ".join(OVERWRITE.format(place) for place in places))
    assert holds(memory_files(own_unclone.daemon()), token)
    [parent] = own_unclone.vms()
    assert holds(disk_files(parent), token)
    assert holds(memory_files(parent), token) == (copies > 1)

    [child] = box.fork()
    assert child.sh("tr -d '\\0' </srv/kept; wc -c </srv/other") == str(MIB)
    [vmm] = set(own_unclone.vms()) - {parent}
    assert not holds(memory_files(vmm), token)
    assert not holds(disk_files(vmm), token)
    # That takes the parent off its image too.
    box.checkpoint()
    assert not holds(memory_files(own_unclone.daemon()), token)
