"""A template's process with `on_exit = "restart"`."""

import itertools

import pytest
from harness import eventually

pytestmark = pytest.mark.slow

RECIPE = """
name = "kept"
memory = "128MiB"
ready = "test -e /run/kept -a -e /run/fresh -a -e /run/plain"

[[start]]
command = "echo $WORD >>/run/kept; exec sleep 1001"
on_exit = "restart"

[[start]]
command = "echo >>/run/fresh; exec sleep 1002"
on_exit = "restart"
on_clone = "restart"

[[start]]
command = "echo >>/run/plain; exec sleep 1003"

[[start]]
command = "until [ -e /run/go ]; do sleep 1; done; cut -d' ' -f1 /proc/uptime >>/run/brief"
on_exit = "restart"
"""


def test_it_is_started_again_once_for_each_end(unclone, api):
    def sleepers(box):
        return box.sh("pgrep -ax sleep | grep -o ' 100[0-9]$' | sort").split()

    unclone("template", "build", unclone.recipe(RECIPE))
    parent = api.create(template="kept", env={"WORD": "given"})
    [child] = parent.fork()
    for box in parent, child:
        eventually(lambda box=box: sleepers(box) == ["1001", "1002", "1003"], "each runs once")
        box.sh("pkill -9 -xf 'sleep 100[123]'")
        eventually(lambda box=box: sleepers(box) == ["1001", "1002"], "two are back")
        assert box.read("/run/kept") == b"\ngiven\n"

    child.sh("touch /run/go /run/brief; until [ $(wc -l </run/brief) -ge 5 ]; do sleep 0.3; done")
    times = [float(time) for time in child.read("/run/brief").split()[:5]]
    pauses = [later - earlier for earlier, later in itertools.pairwise(times)]
    assert all(pause >= least for pause, least in zip(pauses, [0, 0.24, 0.49, 0.99], strict=True))
    assert sleepers(child) == ["1001", "1002"]
