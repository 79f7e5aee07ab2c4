// One class for each of the API's error codes, and four for what only a client can see.
import type { Problem, Result } from "./types.js";

export class UncloneError extends Error {
  override name = this.constructor.name;
  code = "unknown";
  /** The HTTP status, if there was one. */
  status?: number;
  /** In seconds. */
  retryAfter?: number;
}

/** The request is malformed. */
export class InvalidRequestError extends UncloneError {
  override code = "invalid_request";
}

/** There is no valid key. */
export class UnauthenticatedError extends UncloneError {
  override code = "unauthenticated";
}

/** The caller, or the guest's user, lacks the right. */
export class ForbiddenError extends UncloneError {
  override code = "forbidden";
}

/** It does not exist, or is another tenant's. */
export class NotFoundError extends UncloneError {
  override code = "not_found";
}

/** The route does not take this method. */
export class MethodNotAllowedError extends UncloneError {
  override code = "method_not_allowed";
}

/** The thing is in the wrong state. */
export class ConflictError extends UncloneError {
  override code = "conflict";
}

/** A descendant policy, an uncovered program or a secret in the snapshot forbids it. */
export class PolicyRefusedError extends UncloneError {
  override code = "policy_refused";
}

/** `onlyIfBaked` was given, and a bake is needed. */
export class NotBakedError extends UncloneError {
  override code = "not_baked";
}

/** The request, or the file that was asked for, is past a limit. */
export class TooLargeError extends UncloneError {
  override code = "too_large";
}

/** One of a template's own commands failed, or a hook before a capture. */
export class CommandFailedError extends UncloneError {
  override code = "command_failed";
}

/** The host has no room. */
export class OverCapacityError extends UncloneError {
  override code = "over_capacity";
}

/** The tenant has no room. */
export class OverQuotaError extends UncloneError {
  override code = "over_quota";
}

/** Too much else is under way. */
export class BusyError extends UncloneError {
  override code = "busy";
}

/** The host failed. */
export class InternalError extends UncloneError {
  override code = "internal";
}

/** Stored data fails its check. */
export class DamagedError extends UncloneError {
  override code = "damaged";
}

/** The guest died, or could not be renewed. */
export class GuestFailedError extends UncloneError {
  override code = "guest_failed";
}

/** The guest or the store did not answer. */
export class TimedOutError extends UncloneError {
  override code = "timeout";
}

/** The host's or the guest's disk is full. */
export class NoSpaceError extends UncloneError {
  override code = "no_space";
}

/** There is no connection to the daemon, so nothing has happened. */
export class UnreachableError extends UncloneError {
  override code = "unreachable";
}

/** The daemon's answer did not arrive whole. The call may have taken effect. */
export class ConnectionLostError extends UncloneError {
  override code = "connection_lost";
  /** After a create, the same options with this key return the sandbox if it was made. */
  idempotencyKey?: string;
}

/** A fleet's database, or the node that has the sandbox, is out of reach. */
export class UnavailableError extends ConnectionLostError {
  override code = "unavailable";
}

/** The program `unclone`, which scans and audits, is missing or failed. */
export class ProgramError extends UncloneError {
  override code = "program";
}

/** With `check`, a command's status was not 0. Its output, which may be secret, is not shown. */
export class ExitError extends UncloneError {
  override code = "exit";
  readonly #result: Result;

  constructor(result: Result) {
    const how = result.timed_out ? "timed out" : `ended with status ${result.status}`;
    super(`the command ${result.out_of_memory ? "was killed, as the sandbox ran out of memory" : how}`);
    this.#result = result;
  }

  get result(): Result {
    return this.#result;
  }
}

// This does not compile if the API has a code that is missing here.
const BY_CODE: Record<Problem["code"], typeof UncloneError> = {
  invalid_request: InvalidRequestError,
  unauthenticated: UnauthenticatedError,
  forbidden: ForbiddenError,
  not_found: NotFoundError,
  method_not_allowed: MethodNotAllowedError,
  conflict: ConflictError,
  policy_refused: PolicyRefusedError,
  not_baked: NotBakedError,
  too_large: TooLargeError,
  command_failed: CommandFailedError,
  over_capacity: OverCapacityError,
  over_quota: OverQuotaError,
  busy: BusyError,
  internal: InternalError,
  damaged: DamagedError,
  guest_failed: GuestFailedError,
  unavailable: UnavailableError,
  timeout: TimedOutError,
  no_space: NoSpaceError,
};

/** A code that is newer than this client gives the base class. */
export function errorOf({ code, message }: Problem): UncloneError {
  const Kind = Object.hasOwn(BY_CODE, code) ? BY_CODE[code] : UncloneError;
  return Object.assign(new Kind(message), { code });
}
