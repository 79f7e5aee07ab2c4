"""One client's random operations, and all that the daemon may show after them."""

import collections
import random

from api import Sandbox

MOST_SANDBOXES = MOST_CHECKPOINTS = 4


class Model:
    """For each of its sandboxes, the states that it may be in, and the contents of one file there.

    The file is synced, and read from the disk too, so it must survive the loss of a VM.
    An operation may have had either outcome until it is acknowledged.
    """

    def __init__(self, api, seed):
        self.api, self.path, self.label = api, "/srv/a", str(seed)
        self.random = random.Random(seed)
        self.possible = {}
        self.checkpoints = {}
        # Those found lost, though nobody was removing them, each with its number of boots by then.
        self.losses, self.boots = set(), collections.Counter()
        # A resume that is cut short can leave a lost sandbox parked.
        self.reviving = set()
        # Those restored since the last check, and the generation that each restore had.
        self.restored, self.generations = set(), []

    def plan(self):
        """Returns the next operation."""
        if not self.possible:
            return self.create
        if len(self.checkpoints) > MOST_CHECKPOINTS:
            oldest = next(iter(self.checkpoints))
            del self.checkpoints[oldest]
            return lambda: self.api("DELETE", f"/snapshots/{oldest}")
        name = self.random.choice(list(self.possible))
        box = Sandbox(self.api, {"id": name})
        [(state, content)] = self.possible[name]
        marks = [mark for mark, (source, _) in self.checkpoints.items() if source == name]
        action = self.random.choice(self.choices(state, marks))
        mark = self.random.choice(marks or [None])
        new = self.random.randbytes(4) * (400_000 if action == "upload" else 1)
        outcomes = {
            "park": (("parked", content), lambda: box.do("park")),
            "resume": (("running", content), lambda: box.do("resume")),
            "write": (("running", new), lambda: self.write(box, new)),
            "upload": (("running", new), lambda: self.write(box, new)),
            "remove": (None, box.remove),
            "create": ((state, content), self.create),
            "fork": ((state, content), lambda: self.adopt(box.fork(2), content)),
            "checkpoint": (
                (state, content),
                lambda: self.checkpoints.update({box.checkpoint(): (name, content)}),
            ),
            "rollback": (
                ("running", self.checkpoints.get(mark, (0, 0))[1]),
                lambda: box.do("rollback", snapshot=mark),
            ),
        }
        outcome, perform = outcomes[action]
        self.possible[name] |= {outcome}

        def run():
            perform()
            self.possible[name] = {outcome}
            if action in {"resume", "rollback", "fork", "checkpoint"}:
                self.restored.add(name)

        return run

    def choices(self, state, marks):
        if len(self.possible) > MOST_SANDBOXES:
            return ["remove"]
        own = ["park", "write", "fork", "checkpoint", "upload"]
        choices = own if state == "running" else ["resume"] * 3
        choices += ["rollback"] * 2 * bool(marks)
        return [*choices, "remove" if len(self.possible) > 2 else "create"]

    def create(self):
        self.adopt([self.api.create(labels={"client": self.label})], b"")

    def write(self, box, content):
        box.write(self.path, content)
        box.sh(f"sync -f {self.path}")

    def adopt(self, boxes, content):
        for box in boxes:
            self.possible[box.id] = {("running", content)}
            self.restored.add(box.id)

    def observe(self, box, state):
        if state != "running":
            return {one for one in self.possible[box.id] if one and one[0] == state}
        generation = box.sh(f"touch {self.path}; sync -f /srv; cut -c -32 /run/unclone/generation")
        if box.id in self.restored:
            self.restored.remove(box.id)
            self.generations.append(generation)
        content = box.read_from_disk(self.path)
        assert box.read(self.path) == content, f"the cache of {box.id} differs from its disk"
        return {(state, content)}

    def revive(self, name):
        """It boots on whichever disk it had."""
        self.losses |= {(name, self.boots[name])}
        self.possible[name] |= {("running", content) for _, content in self.possible[name]}
        self.reviving.add(name)
        Sandbox(self.api, {"id": name}).do("resume")
        self.boots[name] += 1
        self.restored.add(name)

    def check(self):
        """It may be repeated after a request of its own has failed."""
        mine = self.api("GET", "/sandboxes", params={"label": f"client={self.label}"})
        states = {item["id"]: item["state"] for item in mine["items"]}
        for name, possible in list(self.possible.items()):
            if name not in states:
                assert None in possible, f"{name} is gone"
                del self.possible[name]
            elif states[name] == "lost" and None in possible:
                del self.possible[name]
            else:
                if states[name] == "lost" or (states[name] == "parked" and name in self.reviving):
                    self.revive(name)
                    states[name] = "running"
                self.reviving.discard(name)
                seen = self.observe(Sandbox(self.api, {"id": name}), states[name])
                assert seen & self.possible[name], (
                    f"{name} is {states[name]}, with a wrong state or content"
                )
                self.possible[name] = seen
        # What was made but never acknowledged is whole, and is ours to remove.
        for name in states.keys() - self.possible.keys():
            self.api("DELETE", f"/sandboxes/{name}")
        stored = {s["id"] for s in self.api("GET", "/snapshots")["items"] if s["stored"]}
        assert self.checkpoints.keys() <= stored

    def check_the_parked(self):
        """Only a resume shows what they hold."""
        for name, [(state, content)] in self.possible.items():
            if state == "parked":
                Sandbox(self.api, {"id": name}).do("resume")
                self.possible[name] = {("running", content)}
        self.check()

    def running(self):
        return sum(state == "running" for [(state, _)] in self.possible.values())


def remove_everything(unclone):
    api = unclone.api()
    api.remove_all()
    for snapshot in unclone.json("snapshot", "ls"):
        if snapshot["kind"] == "checkpoint":
            unclone("snapshot", "rm", snapshot["id"])
    unclone("snapshot", "gc")
