"""Telling one command from another, though a rollback gives out their IDs and PIDs again."""

import math
from dataclasses import dataclass

from unclone.errors import NotFoundError
from unclone.records import ProcessInfo


@dataclass(frozen=True)
class Sighting:
    """A command, and how many rollbacks there had been when it was first seen."""

    info: ProcessInfo
    rollbacks: int


class History:
    """One sandbox's, as far as one object has made it. The API tells no start from a like one."""

    def __init__(self) -> None:
        self._rollbacks = 0
        # IDs rise, so the last rollback took back every command from this one on.
        self._first_new_id = math.inf

    def rolled_back(self) -> None:
        self._rollbacks += 1
        self._first_new_id = math.inf

    def started(self, info: ProcessInfo) -> Sighting:
        self._first_new_id = min(self._first_new_id, info.id)
        return self.found(info)

    def found(self, info: ProcessInfo) -> Sighting:
        return Sighting(info, self._rollbacks)

    def check(self, known: Sighting, now: ProcessInfo | None) -> None:
        """Requires that `now`, which has that ID, is still the same command."""
        was = known.info
        undone = known.rollbacks < self._rollbacks and was.id >= self._first_new_id
        alike = now and (now.pid, now.command, now.user) == (was.pid, was.command, was.user)
        if undone or not alike:
            raise NotFoundError(f"process {was.id} is gone")
