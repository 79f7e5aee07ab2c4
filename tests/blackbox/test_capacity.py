"""The warm pool, admission, memory pressure and quotas."""

import time

import pytest
from harness import eventually

from api import Api


def fill_pool(api, size):
    api("PUT", "/templates/base/pool", {"size": size})
    eventually(lambda: api.metric("unclone_pool_ready") == size, "the pool is full")


@pytest.mark.slow
def test_pooled_clones_are_used_once_and_get_their_clock_and_environment_at_the_claim(own_unclone):
    tick = "while :; do date +%s.%N >> /run/ticks; sleep 0.2; done"
    recipe = f'name = "ticker"\npool = 2\n[[start]]\ncommand = "{tick}"'
    own_unclone("template", "build", own_unclone.recipe(recipe))
    api = own_unclone.api()
    eventually(lambda: api.metric("unclone_pool_ready") == 2, "the pool is full")
    renewed = time.time()
    eventually(lambda: time.time() > renewed + 1, "the clones have waited")
    claimed = time.time()
    boxes = [api.create(template="ticker", env={"N": str(n)}) for n in range(2)]
    for n, box in enumerate(boxes):
        assert box.sh("echo $N; hostname") == f"{n}\n{box.id.replace('_', '-')}"
        assert api.events(sandbox=box.id, detail="create, from the pool")
        ticks = [float(tick) for tick in box.sh("sleep 0.5; cat /run/ticks").split()]
        assert not [tick for tick in ticks if renewed < tick < claimed - 0.1], "it ran in the pool"
        assert ticks[-1] > claimed
    eventually(lambda: len(own_unclone.vms()) == 4, "the pool has refilled")
    own_unclone("template", "pool", "ticker", 0)
    eventually(lambda: len(own_unclone.vms()) == 2, "the pool is gone")


def test_a_pool_that_cannot_refill_backs_off(own_unclone):
    own_unclone.api(renewal_timeout="1ms")("PUT", "/templates/base/pool", {"size": 1})

    def pauses():
        messages = [line["message"] for line in own_unclone.log()]
        return [
            text.split("again in ")[1].split(":")[0] for text in messages if "refilling" in text
        ]

    eventually(lambda: len(pauses()) >= 3, "it has failed three times")
    assert pauses()[:3] == ["1s", "2s", "4s"]


def test_admission_counts_measured_memory_and_the_pool_gives_way(own_unclone):
    api = own_unclone.api(memory_limit="1200MiB")
    fill_pool(api, 2)
    api.refused("429 over_capacity", "POST", "/sandboxes", {"template": "base", "memory_mib": 9000})
    assert api.metric("unclone_pool_ready") == 2, "it gave way although that could not help"
    request = ("POST", "/sandboxes", {"template": "base", "identity": "replay"})
    while (answer := api.attempt(*request)).is_success:
        assert len(api.ids()) < 40
    assert (answer.status_code, answer.json()["error"]["code"]) == (429, "over_capacity")
    assert int(answer.headers["Retry-After"]) > 0
    assert len(api.ids()) > 2 * 1200 // 512
    assert api.metric("unclone_pool_ready") < 2
    api.refused("429 over_capacity", "POST", f"/sandboxes/{api.ids()[0]}/fork", {"count": 3})
    api("PUT", "/templates/base/pool", {"size": 0})
    for sandbox in api.ids()[:3]:
        api("DELETE", f"/sandboxes/{sandbox}")
    api(*request)


def test_a_standby_gives_way_to_a_create_that_lacks_only_its_room(own_unclone):
    api = own_unclone.api(memory_limit="850MiB")
    box = api.create()
    [waiting] = eventually(own_unclone.standbys, "a VMM stands by")

    def lack():
        box.inspect()  # Measures it anew.
        return api.metric('unclone_memory_bytes{kind="committed"}') / (1 << 20) + 512 - 850

    def grow():
        box.sh("head -c 2M /dev/zero >>/dev/shm/a")
        return lack() >= 4

    assert lack() < -32, "it must grow for long enough that the standby is counted"
    eventually(grow, "a create lacks 4 MiB")
    assert api.create().sh("echo it runs") == "it runs"
    assert waiting not in own_unclone.vmms(), "with room it would have taken the guest"


@pytest.mark.slow
def test_growth_drains_the_pool_and_then_parks_the_idlest(own_unclone):
    api = own_unclone.api(memory_limit="2GiB", high_watermark=30)
    idle, busy = api.create(), api.create()
    idle.sh("yes | head -c 120M > /dev/shm/a")
    fill_pool(api, 1)
    for piece in range(20):
        busy.sh(
            f"yes | head -c 16M > /run/{piece}"
            if piece % 2
            else f"yes | head -c 16M > /dev/shm/{piece}; sleep 0.6"
        )
        if idle.inspect()["state"] == "parked":
            break
    assert "short of memory" in eventually(lambda: idle.inspect()["reason"], "it is parked")
    assert busy.inspect()["state"] == "running"
    assert api.metric("unclone_pool_ready") == 0
    busy.remove()
    idle.do("resume")
    assert idle.sh("stat -c %s /dev/shm/a") == str(120 << 20)


@pytest.mark.slow
def test_each_tenant_has_its_own_quota(own_unclone):
    config = """
        max_sandboxes = 1
        [[tenant]]
        name = "big"
        max_sandboxes = 3
        max_memory = "1GiB"
        max_checkpoints = 1"""
    (own_unclone.home / "config.toml").write_text(config)
    small, big = (
        Api(own_unclone.home, key=own_unclone("key", "create", "--tenant", name))
        for name in ("small", "big")
    )
    assert "max_sandboxes = 1" in small.create().refuses("429 over_quota", "fork")
    first, second = big.create(), big.create()
    assert "max_memory = 1GiB" in big.refused(
        "429 over_quota", "POST", "/sandboxes", {"template": "base"}
    )
    second.do("park")
    first.fork()
    second.refuses("429 over_quota", "resume")
    first.checkpoint()
    first.refuses("429 over_quota", "checkpoint")
