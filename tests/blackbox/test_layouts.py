"""Who shares an address-space layout: the clones of one bake, and nobody else."""

import collections
import time

import e2b_server
import pytest
from e2b import Sandbox
from e2b.exceptions import ServiceBusyException
from harness import eventually

from api import Api, race

pytestmark = pytest.mark.slow

# The agent's stack and the kernel's text.
LAYOUT = "grep stack /proc/1/maps; grep -m1 ' _text' /proc/kallsyms"


def build(unclone, keys):
    return unclone("template", "build", unclone.recipe(f'name = "t"\nmemory = "256MiB"\n{keys}'))


def layout(api, **origin):
    box = api.create(**(origin or {"template": "t"}))
    found = box.sh(LAYOUT)
    box.remove()
    return found


def stored_bakes(unclone):
    return [s for s in unclone.json("snapshot", "ls") if s["template"] == "t" and s["stored"]]


def test_clones_are_spread_over_the_bakes(unclone, api):
    assert layout(api, template="base") == layout(api, template="base")
    build(unclone, "bakes = 2")
    assert sorted(collections.Counter(layout(api) for _ in range(4)).values()) == [2, 2]


def test_no_bake_has_more_clones_than_its_limit_even_when_creates_race(unclone, api):
    build(unclone, "rotate_after_clones = 2")
    assert sorted(collections.Counter(race(5, lambda: layout(api))).values()) == [1, 2, 2]
    assert len(stored_bakes(unclone)) == 1


def test_a_successor_is_baked_before_a_bake_is_worn_out(unclone, api):
    build(unclone, "rotate_after_clones = 6")
    [old] = stored_bakes(unclone)
    first = {layout(api) for _ in range(6)}
    eventually(lambda: [s for s in stored_bakes(unclone) if s["id"] != old["id"]], "it is baked")
    assert len(first) == 1
    assert layout(api) not in first


def test_an_old_bake_is_not_used(unclone, api):
    build(unclone, 'rotate_after = "10s"')
    worn_at = time.monotonic() + 10
    first = layout(api)
    time.sleep(max(worn_at - time.monotonic(), 0))  # The age is the subject.
    assert layout(api) != first


def tenants_of(unclone):
    keys = [unclone("key", "create", "--tenant", tenant) for tenant in ("a", "b")]
    return [Api(unclone.home, key=key) for key in keys]


def test_no_two_tenants_share_a_layout_and_each_has_a_pool_and_a_standby(own_unclone):
    build(own_unclone, "public = true\npool = 1")
    owner, (one, other) = own_unclone.api(), tenants_of(own_unclone)
    box = one.create(template="t")
    own = box.sh(LAYOUT)
    assert len({own, layout(other), layout(owner)}) == 3
    other.refused("404 not_found", "POST", "/sandboxes", {"snapshot": box.record["snapshot"]})

    eventually(lambda: owner.metric("unclone_pool_ready") == 3, "each has a clone ready")
    assert one("GET", "/templates")["items"][-1]["pool"] == {"size": 1, "ready": 1}
    pooled = one.create(template="t")
    assert one.events(sandbox=pooled.id, detail="create, from the pool")
    assert pooled.sh(LAYOUT) == own

    own_unclone("template", "pool", "t", 0)
    eventually(lambda: len(own_unclone.standbys()) == 3, "each has a standby")

    # One that is still starting is passed over.
    def takes_a_standby():
        waiting = set(own_unclone.standbys())
        assert one.create(template="t", identity="replay").sh(LAYOUT) == own
        return waiting & set(own_unclone.vms())

    assert takes_a_standby() or takes_a_standby()


@pytest.mark.parametrize("apart", ["false", "true"])
def test_a_host_may_share_bakes_unless_the_template_forbids_it(own_unclone, apart):
    own_unclone.api(bake_per_tenant="false")
    build(own_unclone, f"public = true\nbake_per_tenant = {apart}")
    assert len(set(map(layout, tenants_of(own_unclone)))) == (2 if apart == "true" else 1)


def test_an_sdk_is_told_to_try_again_before_its_timeout_and_the_bake_goes_on(own_unclone):
    build(own_unclone, 'public = true\nready = "sleep 60"\nready_timeout = "5m"')
    with e2b_server.serving(own_unclone, tenant="a"):
        with pytest.raises(ServiceBusyException, match=r"being baked.*try again"):
            Sandbox.create("t")
        eventually(lambda: len(stored_bakes(own_unclone)) == 2, "it is baked", timeout=240)
        assert Sandbox.create("t").commands.run("echo in").stdout == "in\n"
