"""An episode in which the agent may take a step back, as rollback rewinds a running program.

The environment's generator is rewound with it, so both actions of a step meet the same chance.
"""

import json

from unclone import Process, Unclone

ENVIRONMENT = """
import json, random, sys
total = 0
for action in sys.stdin:
    die = random.randint(1, 6)
    total += 1 if (die > 3) == (action.strip() == "high") else -1
    print(json.dumps({"die": die, "total": total}), file=open("state.json", "w"), flush=True)
    print("done", flush=True)
"""


def step(environment: Process, number: int, action: str) -> dict[str, int]:
    environment.write(f"{action}\n")
    next(environment.output(stdout_offset=number * len("done\n")))
    state: dict[str, int] = json.loads(sandbox.filesystem.read("state.json"))
    print(f"step {number}: guessed {action}, the die was {state['die']}, total {state['total']}")
    return state


with Unclone() as client, client.sandboxes.create(ttl_seconds=600) as sandbox:
    environment = sandbox.start(["python3", "-c", ENVIRONMENT], stdin=True)
    total = step(environment, 0, "low")["total"]
    for number in (1, 2):
        mark = sandbox.checkpoint(copyable=False, ttl_seconds=600)
        outcomes = {}
        for action in ("low", "high"):
            outcomes[step(environment, number, action)["total"]] = action
            sandbox.rollback(mark)
        total = step(environment, number, outcomes[max(outcomes)])["total"]
        client.snapshots.remove(mark)
    print(f"return: {total}")
