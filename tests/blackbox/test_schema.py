"""Schemathesis against the OpenAPI file and a real daemon, in a network with only loopback."""

import collections
import contextlib
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from back_end import SLOWNESS
from faulty_proxy import FaultyProxy
from harness import PROGRAM, ROOT
from lab import Namespace

from api import SPEC

pytestmark = pytest.mark.slow

OPERATIONS = {one["operationId"] for methods in SPEC["paths"].values() for one in methods.values()}
CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
    "each_line_conforms",
]
# Only their refusals are seen here. Their successes are checked against the schema by other tests.
NEVER_SUCCEED = {
    "shutDown": "it is left out",
    "buildTemplate": "no made-up text is a template file",
    **dict.fromkeys(["removeTemplate", "tagBuild", "removeTag"], "the only template is base"),
    "watchFiles": "its stream has no end",
    "openTunnel": "its stream has no end",
    **dict.fromkeys(["listNodes", "drainNode", "endDrain"], "a single host has no nodes"),
}
# IDs that it picked up from answers would let one operation remove what the others need.
CONFIGURATION = """
generation.with-security-parameters = false
phases.coverage.extra-data-sources.responses = false
phases.fuzzing.extra-data-sources.responses = false
"""
# Without these, a request could bake or run for ever.
FORCED = {
    "createSandbox": {"only_if_baked": "true", "bake_only": "false"},
    "streamEvents": {"follow": "false"},
    "watchFiles": {"user": "no-such-user"},
}


@pytest.fixture
def network(own_unclone):
    with contextlib.closing(Namespace()) as namespace:
        own_unclone.command = [*namespace.prefix, PROGRAM]
        yield namespace


def things_that_exist(unclone):
    """Values for parameters and fields, by name: for all operations, and for single ones."""
    # The quotas bound what the made-up forks, creates and checkpoints can cost.
    # Its creates may not bake, so their tenant shares the owner's bake.
    api = unclone.api(listen="0", max_sandboxes=8, max_checkpoints=4, bake_per_tenant="false")
    box, quiet, parked, expiring, doomed = (api.create(secrets={"old": "x"}) for _ in range(5))
    resting = api.create()
    resting.do("park")
    mark, spare = parked.checkpoint(), doomed.checkpoint()
    box.sh("echo text >/tmp/file; touch /tmp/doomed /tmp/moved")
    terminal = box.start("trap '' $(seq 64); exec sleep 3600", terminal={})
    for volume in ("new", "doomed"):
        api("POST", "/volumes", {"name": volume})
    for name in ("new", "old", "doomed"):
        api("PUT", f"/credentials/{name}", {"value": "some-value", "hosts": ["a.test"]})
    api("PUT", f"{box.path}/credentials/old")
    for path in ("/tmp/file", "/tmp/doomed", "/tmp/moved"):
        api("PUT", "/volumes/new/files", content=b"text", params={"path": path})
    real = {"id": box.id, "template": "base", "tenant": "default", "name": "new"}
    real |= {"path": "/tmp/file", "user": "root", "cwd": "/tmp", "cold": False}
    return real, {
        "attachProcess": {"id": quiet.id, "process": quiet.start("echo out; echo err >&2")},
        "checkpointSandbox": {"id": parked.id},
        "diffSandbox": {"snapshot": mark},
        "createVolume": {"name": "another"},
        "forkSandbox": {"id": parked.id},
        "getSnapshot": {"snapshot": mark},
        "listBuilds": {"name": "base"},
        "listFiles": {"path": "/tmp"},
        "listVolumeFiles": {"path": "/tmp"},
        "makeDirectory": {"path": "/tmp/folder"},
        "makeLink": {"path": "/tmp/link"},
        "makeVolumeDirectory": {"path": "/tmp/folder"},
        "makeVolumeLink": {"path": "/tmp/link"},
        "moveFile": {"path": "/tmp/moved", "to": "/tmp/moved"},
        "moveVolumeFile": {"path": "/tmp/moved", "to": "/tmp/moved"},
        "parkSandbox": {"id": parked.id},
        "removeCredential": {"name": "doomed"},
        "removeFile": {"path": "/tmp/doomed"},
        "removeKey": {"key": api("POST", "/keys")["id"]},
        "removeSandbox": {"id": doomed.id},
        "removeSnapshot": {"snapshot": spare},
        "removeVolume": {"name": "doomed"},
        "removeVolumeFile": {"path": "/tmp/doomed"},
        "resizeTerminal": {"process": terminal},
        "resumeSandbox": {"id": resting.id},
        "revokeCredential": {"name": "old"},
        "rollbackSandbox": {"id": parked.id, "snapshot": mark},
        "setSnapshotLimits": {"snapshot": expiring.checkpoint(cold=True)},
        "setTtl": {"id": expiring.id},
        "signalProcess": {"process": box.start("sleep 3600")},
        "sizePool": {"name": "base"},
        "verifySnapshot": {"snapshot": mark},
        "withdrawSecret": {"name": "old"},
        "writeInput": {"process": box.start("cat >/dev/null", stdin=True)},
    }


def test_made_up_requests_get_no_5xx_and_no_reply_outside_the_schema(
    own_unclone, network, tmp_path
):
    real, real_for = things_that_exist(own_unclone)
    url = [line["url"] for line in own_unclone.log() if line["message"] == "serving"][-1]
    tally = tmp_path / "tally"
    (tmp_path / "schemathesis.toml").write_text(CONFIGURATION)
    command = [Path(sys.executable).with_name("schemathesis"), "run", ROOT / "docs/openapi.json"]
    command += [f"--url={url}", f"--checks={','.join(CHECKS)}", "--exclude-operation-id=shutDown"]
    command += ["--seed", os.environ.get("UNCLONE_TEST_SEED", "1"), "--generation-database=none"]
    command += ["--max-examples", os.environ.get("UNCLONE_TEST_EXAMPLES", "5"), "--no-shrink"]
    command += ["--phases=coverage,fuzzing", "--suppress-health-check=all", "--warnings=off"]
    command += ["--max-redirects=0", f"--request-timeout={120 * SLOWNESS}"]
    with network.call(lambda: FaultyProxy(own_unclone.home)) as owner:
        settings = {"real": real, "real_for": real_for, "forced": FORCED}
        settings |= {"owner_url": owner.url, "tally": str(tally)}
        variables = {
            "SCHEMATHESIS_HOOKS": "schema_hooks",
            "SCHEMA_TEST_SETTINGS": json.dumps(settings),
            "USERS_KEY": own_unclone("key", "create"),
            # With a quota of its own, which the forks cannot use up.
            "CREATORS_KEY": own_unclone("key", "create", "--tenant", "creator"),
            "PYTHONPATH": str(Path(__file__).parent),
            "NO_PROXY": "*",
            "no_proxy": "*",
        }
        done = subprocess.run(
            [*network.prefix, *command],
            env=os.environ | variables,
            cwd=tmp_path,
            capture_output=True,
            text=True,
            check=False,
        )
    assert done.returncode == 0, done.stdout + done.stderr

    # Refusals alone would pass too, so each operation must also have done its work.
    answers = collections.Counter(tuple(line.split()) for line in tally.read_text().splitlines())
    print(f"{answers.total()} requests")
    assert {name for name, _ in answers} == OPERATIONS - {"shutDown"}
    succeeded = {name for name, status in answers if status.startswith("2")}
    assert OPERATIONS - succeeded == set(NEVER_SUCCEED)
    assert max(line["status"] for line in own_unclone.log() if "status" in line) < 500
