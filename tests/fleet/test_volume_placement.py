"""A volume lives on one node, and takes its calls and its sandboxes there."""

import contextlib
import os

from harness import Unclone, eventually

from api import Api


def test_a_volume_keeps_its_sandboxes_on_its_node_through_a_drain_and_a_death(fleet):
    a, b, c = fleet.nodes
    a("volume", "create", "data", "--node", "b")
    c("volume", "create", "results")
    moving = a.json("volume", "create", "moving")["id"]
    a("volume", "create", "far", "--node", "c")
    where = {volume["name"]: volume["node"] for volume in a.json("volume", "ls")}
    assert where == {"data": "b", "results": "b", "moving": "b", "far": "c"}

    user, data = Api(a.home, key=a("key", "create")), os.urandom(3 << 20)
    user("PUT", "/volumes/data/files", content=data, params={"path": "rows"})
    assert a.json("volume", "ls")[0]["used_bytes"] >= len(data)
    both = ["--volume=data:/a", "--volume=far:/b"]
    assert "data is on node b and volume far is on node c" in a.fails(2, "create", "base", *both)
    assert "must run there" in a.fails(2, "create", "base", both[0], "--node", "c")
    assert "is on node b" in a.fails(2, "create", "base", both[0], f"--volume={fleet.folder}/s3:/b")

    box = user.create(volumes=[{"name": "data", "path": "/data"}])
    [child] = box.fork()
    assert [a.box(one).inspect()["node"] for one in (box, child)] == ["b", "b"]
    child.sh("cp /data/rows /data/copy")
    child.remove()
    assert c.owner("GET", "/volumes/data/files", params={"path": "copy"}) == data

    drained = a.json("node", "drain", "b")
    assert (drained["moved"], drained["parked"]) == (0, 1)
    assert "volumes stay on node b" in drained["warnings"][0]
    assert "what it mounts is there" in box.inspect()["reason"]
    assert "is on node b" in a.fails(2, "resume", box.id, "--node", "c")
    assert "draining" in box.refuses("503 unavailable", "resume")

    with b.dead():
        eventually(lambda: "b" not in fleet.states(a), "b has left the fleet")
        assert "data is on node b, which is out of reach" in a.fails(125, "resume", box.id)
        assert "out of reach" in user("GET", "/volumes/data")["problem"]
        user.refused("503 unavailable", "GET", "/volumes/data/files", params={"path": "rows"})
        c("volume", "rm", "results")
        (b.home / "volumes" / moving).rename(c.home / "volumes" / moving)
        c("shutdown")
        c("ls")
        eventually(lambda: user("GET", "/volumes/moving")["node"] == "c", "c has taken it over")
    fleet.settle()
    box.do("resume")
    assert (a.box(box).inspect()["node"], box.read("/data/copy")) == ("b", data)
    eventually(lambda: len([*b.home.glob("volumes/*")]) == 1, "b has deleted the removed volume")
    box.remove()
    a("volume", "rm", "data", "far", "moving")
    assert [*fleet.folder.glob("*/volumes/*")] == []


def test_a_home_that_is_moved_in_brings_its_volumes(fleet, tmp_path):
    with contextlib.closing(Unclone(tmp_path / "home")) as old:
        old("volume", "create", "data")
        old("cp", "/dev/stdin", "volume:data:/note", stdin=b"kept")
        old("shutdown")
        fleet.b("node", "import", old.home)
    assert [volume["node"] for volume in fleet.a.json("volume", "ls")] == ["b"]
    assert fleet.a("cp", "volume:data:/note", "/dev/stdout") == "kept"
    fleet.a("volume", "rm", "data")
