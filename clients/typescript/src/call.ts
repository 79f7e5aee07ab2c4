// One call of the API, how its answer is read, and when it may be made again.
import type { IncomingMessage } from "node:http";
import { types } from "node:util";

import {
  ConnectionLostError,
  errorOf,
  InvalidRequestError,
  UncloneError,
  UnreachableError,
} from "./errors.js";
import type { Problem } from "./types.js";

export type Content = string | Uint8Array | AsyncIterable<Uint8Array>;
export type Query = Record<string, string | Uint8Array | number | boolean | string[] | undefined>;

export interface Call {
  method: "GET" | "POST" | "PUT" | "DELETE";
  path: string;
  query?: Query;
  headers?: Record<string, string>;
  body?: object;
  content?: Content;
  signal?: AbortSignal;
  /** Twice does no more than once. Every GET is so. */
  repeatable?: boolean;
  /** A part of it may have taken effect even if it is refused. */
  piecemeal?: boolean;
}

const LONGEST_PAUSE_SECONDS = 30;
const GATEWAY_STATUSES = [502, 503, 504];

/** The cause's message is dropped, as it may quote a secret. */
export function encoding<T>(job: () => T): T {
  try {
    return job();
  } catch (cause) {
    if (cause instanceof UncloneError) throw cause;
    const { code, name } = cause as NodeJS.ErrnoException;
    throw new InvalidRequestError(`an argument cannot be sent (${code ?? name})`);
  }
}

/** A name such as ".." may be resolved on the way, and lead to another route. */
export function route(...segments: (string | number)[]): string {
  if (segments.some((segment) => /^\.{0,2}$/.test(String(segment)))) {
    throw new InvalidRequestError("a name or ID cannot be empty, '.' or '..'");
  }
  return encoding(() => segments.map((segment) => `/${encodeURIComponent(segment)}`).join(""));
}

/** Infinity becomes null, which is no limit. So would NaN, which is a mistake. */
export function toJson(body: object): string {
  return encoding(() =>
    JSON.stringify(body, (name, value: unknown) => {
      if (Number.isNaN(value) || value === -Infinity) {
        throw new InvalidRequestError(`${name} cannot be ${String(value)}`);
      }
      return value;
    }),
  );
}

export function targetOf(call: Call): string {
  const pairs = Object.entries(call.query ?? {}).flatMap(([name, values]) =>
    [values ?? []].flat().map((value) =>
      types.isUint8Array(value)
        ? `${name}=${Buffer.from(value).toString("hex").replace(/../g, "%$&")}`
        : new URLSearchParams([[name, String(value)]]).toString(),
    ),
  );
  return `/v1${call.path}${pairs.length > 0 ? `?${pairs.join("&")}` : ""}`;
}

export function isStreamed(content: Content | undefined): content is AsyncIterable<Uint8Array> {
  return Symbol.asyncIterator in Object(content);
}

/** Node would throw at any other, and in a handler of an event that ends the program. */
export function checkedPiece(piece: unknown): string | Uint8Array {
  if (typeof piece === "string" || types.isUint8Array(piece)) return piece;
  throw new InvalidRequestError("content must be a string, a Uint8Array or a stream of those");
}

/** In milliseconds. */
export function backoff(attempt: number): number {
  return 100 * (1 + Math.random()) * 2 ** Math.min(attempt, 6);
}

/** How many milliseconds to wait before the next attempt, or undefined if there must be none. */
export function pauseAfter(call: Call, error: unknown, attempt: number): number | undefined {
  if (error instanceof UnreachableError) return backoff(attempt);
  if (!(error instanceof UncloneError) || call.piecemeal || isStreamed(call.content)) return;
  if (error.retryAfter !== undefined && error.retryAfter <= LONGEST_PAUSE_SECONDS) {
    return error.retryAfter * 1000 + backoff(0);
  }
  const repeatable = call.repeatable || call.method === "GET";
  return repeatable && error instanceof ConnectionLostError ? backoff(attempt) : undefined;
}

/** What the last attempt's error means if an earlier one got no answer. */
export function afterALoss(call: Call, error: unknown): unknown {
  if (call.method === "GET" || !(error instanceof UncloneError)) return error;
  if (error.status !== 429 && !(error instanceof UnreachableError)) return error;
  return new ConnectionLostError(`the call may have taken effect, and on a retry: ${error.message}`);
}

/** The parser's own error is dropped, as it quotes the text. */
function objectIn(text: Buffer): { type?: unknown; error?: Problem } | undefined {
  try {
    const value: unknown = JSON.parse(text.toString());
    return typeof value === "object" && value !== null ? value : undefined;
  } catch {
    return undefined;
  }
}

export function errorOfResponse(response: IncomingMessage, body: Buffer): UncloneError {
  const status = response.statusCode ?? 0;
  const problem = objectIn(body)?.error;
  const Kind = GATEWAY_STATUSES.includes(status) ? ConnectionLostError : UncloneError;
  // The body is not quoted: a gateway's page may repeat the request.
  const error = problem?.code
    ? errorOf(problem)
    : new Kind(`the server answered with status ${status}, and not as Unclone does`);
  error.status = status;
  const after = response.headers["retry-after"] ?? "";
  if (status === 429 && /^\d+$/.test(after)) error.retryAfter = Number(after);
  return error;
}

/** Reads a body or a line of a stream. A line that reports an error throws it. */
export function parseObject(text: Buffer): object {
  const value = objectIn(text);
  if (!value) throw new UncloneError("the server's answer is not a JSON object");
  if (value.type === "error" && value.error) throw errorOf(value.error);
  return value;
}

/** Keeps a credential out of `console.log` and `JSON.stringify`. It can still be read. */
export function hiding<T extends object>(record: T, field: keyof T): T {
  return field in record ? Object.defineProperty(record, field, { enumerable: false }) : record;
}
