"""A guest keeps checksums of its memory and files, while random things are done to it."""

import contextlib
import dataclasses
import os
import random
import threading

import httpx
import pytest
from harness import rounds
from talking import hear, put, start

from api import Refusal, Sandbox

ROUNDS = rounds(1, in_a_soak=5)
SEED = int(os.environ.get("UNCLONE_TEST_SEED", "1"))
MIB = int(os.environ.get("UNCLONE_TEST_MIB", "32"))
MOST_SANDBOXES = 2


@dataclasses.dataclass
class Member:
    box: Sandbox
    marks: list
    # The marks that each of its checkpoints has.
    checkpoints: dict = dataclasses.field(default_factory=dict)

    def ask(self, mark):
        return hear(self.box, "checksums", f"echo {mark} 1<>/run/checksums.in")

    def check(self):
        self.marks = [*self.marks, os.urandom(4).hex()]
        answer = self.ask(self.marks[-1])
        assert answer["wrong"] == []
        assert answer["marks"] == self.marks


def first_member(api):
    box = api.create()
    put(box, "checksums.py")
    start(box, "checksums", f"python3 /srv/checksums.py {MIB}")
    return Member(box, [])


class Family:
    def __init__(self, unclone):
        self.unclone, self.api = unclone, unclone.api()
        self.random = random.Random(SEED)
        self.members = [first_member(self.api)]

    def add(self, box, marks):
        self.members.append(Member(box, marks))
        self.members[-1].check()
        while len(self.members) > MOST_SANDBOXES:
            self.members.pop(self.random.randrange(len(self.members) - 1)).box.remove()

    def checkpoint(self, member):
        member.checkpoints[member.box.checkpoint(max_live=None)] = member.marks

    def any_checkpoint(self, member):
        if not member.checkpoints:
            self.checkpoint(member)
        return self.random.choice([*member.checkpoints])

    def checkpoint_until_merged(self, member):
        for _ in range(10):
            self.checkpoint(member)

    def fork(self, member):
        self.add(member.box.fork()[0], member.marks)

    def branch(self, member):
        mark = self.any_checkpoint(member)
        self.add(self.api.create(snapshot=mark), member.checkpoints[mark])

    def roll_back(self, member):
        mark = self.any_checkpoint(member)
        member.box.do("rollback", snapshot=mark)
        member.marks = member.checkpoints[mark]

    def park(self, member):
        member.box.do("park")
        member.box.do("resume")

    def remove_checkpoints(self, member):
        for mark in [mark for mark in member.checkpoints if self.random.random() < 0.6]:
            self.api("DELETE", f"/snapshots/{mark}")
            del member.checkpoints[mark]
        self.unclone("snapshot", "gc")

    def grow_past_its_image(self, member):
        """Its next capture makes a new image, and the memory is then freed again."""
        member.box.sh("yes | head -c 190M >/dev/shm/ballast")
        self.checkpoint(member)
        member.box.sh("rm /dev/shm/ballast")
        member.checkpoints.popitem()

    def kill_the_daemon_in_captures(self, member):
        killer = threading.Timer(self.random.uniform(0, 1.5), self.unclone.kill_daemon)
        killer.start()
        with contextlib.suppress(httpx.TransportError, Refusal):
            while killer.is_alive():
                self.checkpoint(member)
        killer.join()
        self.unclone("ls")

    def play_round(self):
        moves = [
            self.checkpoint_until_merged,
            self.fork,
            self.branch,
            self.roll_back,
            self.roll_back,
            self.park,
            self.remove_checkpoints,
            self.grow_past_its_image,
            self.kill_the_daemon_in_captures,
            self.kill_the_daemon_in_captures,
        ]
        self.random.shuffle(moves)
        for move in moves:
            member = self.random.choice(self.members)
            print(move.__name__, member.box.id)
            move(member)
            if member in self.members:
                member.check()


@pytest.mark.soak
@pytest.mark.timeout(600 * ROUNDS)
def test_no_byte_is_wrong_after_forks_rollbacks_merges_and_kills(own_unclone):
    family = Family(own_unclone)
    for _ in range(ROUNDS):
        family.play_round()
    own_unclone("snapshot", "verify")

    # The control: it does see a byte that changes behind its back.
    member = family.members[-1]
    member.box.sh("dd if=/dev/urandom of=/srv/direct bs=1M count=8 conv=notrunc,fsync")
    assert {page.split()[0] for page in member.ask("last")["wrong"]} == {"/srv/direct"}
