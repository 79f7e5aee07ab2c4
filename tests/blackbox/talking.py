"""Programs in a sandbox that print a line when they are ready, and one for each line of input."""

import json
from pathlib import Path

from back_end import SLOWNESS

PROGRAMS = Path(__file__).parent / "programs"


def put(box, *names):
    for name in names:
        box.write(f"/srv/{Path(name).name}", (PROGRAMS / name).read_bytes(), mode="755")


def start(box, name, command, **options):
    """It talks through FIFOs, so any copy of the sandbox can go on with the conversation."""
    box.sh(
        f"mkfifo -m 666 /run/{name}.in /run/{name}.out; install -m 666 /dev/null /run/{name}.err"
    )
    redirected = f"exec {command} <>/run/{name}.in 1<>/run/{name}.out 2>/run/{name}.err"
    box.start(["sh", "-c", redirected], **options)
    return hear(box, name)


def hear(box, name, first=""):
    line = box.sh(
        f"""{first}
        for second in {{1..{170 * SLOWNESS}}}; do
          read -r -t 1 -N 1 head <>/run/{name}.out || [[ $head ]] || continue
          read -r tail </run/{name}.out; echo "$head$tail"; exit
        done
        cat /run/{name}.err; false"""
    )
    return json.loads(line) if line.startswith("{") else line


def ask(box, name):
    return hear(box, name, f"echo 1<>/run/{name}.in")


def compare(answers):
    """The keys on which all agree, and those on which no two do."""
    counts = {key: len({answer[key] for answer in answers}) for key in answers[0]}
    same = {key for key, count in counts.items() if count == 1}
    return same, {key for key, count in counts.items() if count == len(answers)}


def keys_of(answer, *prefixes):
    return {key for key in answer if key.startswith(prefixes)}


def uncovered(box):
    """What a capture says now, as the reason for each program."""
    [child] = box.fork(allow_uncovered=True)
    child.remove()
    return {process["program"]: process["reason"] for process in child.record["uncovered"]}
