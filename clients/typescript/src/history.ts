// Telling one command from another, though a rollback gives out their IDs and PIDs again.
import { isDeepStrictEqual } from "node:util";

import { NotFoundError } from "./errors.js";
import type { ProcessInfo } from "./types.js";

/** A command, and how many rollbacks there had been when it was first seen. */
export interface Sighting {
  info: ProcessInfo;
  rollbacks: number;
}

const marksOf = ({ pid, command, user }: ProcessInfo) => [pid, command, user];

/** One sandbox's, as far as one object has made it. The API tells no start from a like one. */
export class History {
  #rollbacks = 0;
  // IDs rise, so the last rollback took back every command from this one on.
  #firstNewId = Infinity;

  rolledBack(): void {
    this.#rollbacks++;
    this.#firstNewId = Infinity;
  }

  started(info: ProcessInfo): Sighting {
    this.#firstNewId = Math.min(this.#firstNewId, info.id);
    return this.found(info);
  }

  found(info: ProcessInfo): Sighting {
    return { info, rollbacks: this.#rollbacks };
  }

  /** Requires that `now`, which has that ID, is still the same command. */
  check({ info: was, rollbacks }: Sighting, now: ProcessInfo | undefined): void {
    const undone = rollbacks < this.#rollbacks && was.id >= this.#firstNewId;
    const alike = now && isDeepStrictEqual(marksOf(now), marksOf(was));
    if (undone || !alike) throw new NotFoundError(`process ${was.id} is gone`);
  }
}
