"""Loaded into Schemathesis: it aims most requests at things that exist, and checks streams."""

import collections
import itertools
import json
import os
from pathlib import Path

import schemathesis

from api import validator

SETTINGS = json.loads(os.environ["SCHEMA_TEST_SETTINGS"])
COUNTS = collections.defaultdict(itertools.count)
LINES = "application/x-ndjson"


@schemathesis.hook
def before_call(context, case, kwargs):
    operation = case.operation.definition.raw
    name = operation["operationId"]
    real = SETTINGS["real"] | SETTINGS["real_for"].get(name, {})
    if name == "createSandbox" and isinstance(case.body, dict):
        case.body = {"template": "made-up"} | case.body
    parts = [part for part in (case.path_parameters, case.query, case.body) if type(part) is dict]
    places = [(part, key) for part in parts for key in real if key in part]
    # In every third request one of them, in turn, stays as it was made up.
    turn, rest = divmod(next(COUNTS[name]), 3)
    if places and rest == 2:
        del places[turn % len(places)]
    for part, key in places:
        part[key] = real[key]
    if rest != 2 and isinstance(case.query, dict):
        case.query.pop("node", None)  # A single host refuses any.
    if name == "sizePool" and isinstance(case.body, dict) and case.body.get("size") in range(1001):
        case.body["size"] = 0  # A pool has no quota.
    if forced := SETTINGS["forced"].get(name):
        case.query = (case.query or {}) | forced

    if "Only the host's owner" in operation.get("description", ""):
        case.operation.base_url = SETTINGS["owner_url"]
    else:
        key = os.environ["CREATORS_KEY" if name == "createSandbox" else "USERS_KEY"]
        case.headers["Authorization"] = f"Bearer {key}"


@schemathesis.check
def each_line_conforms(context, response, case):
    """Schemathesis does not know that a stream's schema describes one line."""
    operation, status = case.operation, response.status_code
    with Path(SETTINGS["tally"]).open("a") as tally:
        print(operation.definition.raw["operationId"], status, file=tally)
    if response.headers.get("content-type") == [LINES]:
        schema = validator(operation.path, operation.method.lower(), status, LINES)
        for line in response.content.splitlines():
            assert not [error.message for error in schema.iter_errors(json.loads(line))]
