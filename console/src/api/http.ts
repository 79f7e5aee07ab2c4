// Calls to /v1.
import { dropToken, token } from "./token";
import type { Problem } from "./types";

export class ApiError extends Error {
  readonly code: Problem["code"] | "offline";

  constructor(problem: { code: ApiError["code"]; message: string }) {
    super(problem.message);
    this.code = problem.code;
  }
}

export function hasCode(error: unknown, ...codes: ApiError["code"][]): error is ApiError {
  return error instanceof ApiError && codes.includes(error.code);
}

type Method = "GET" | "POST" | "PUT" | "DELETE";

export interface Options {
  query?: Record<string, string | number | boolean | null | undefined>;
  json?: unknown;
  body?: Blob;
  signal?: AbortSignal;
}

/** A path below /v1, in which each value is one segment. */
export function path(literals: TemplateStringsArray, ...values: (string | number)[]): string {
  return String.raw(literals, ...values.map(encodeURIComponent));
}

function addressOf(target: string, query: Options["query"] = {}): string {
  const pairs = Object.entries(query).flatMap(([name, value]) =>
    (value ?? "") === "" ? [] : `${name}=${encodeURIComponent(String(value))}`,
  );
  const joint = target.includes("?") ? "&" : "?";
  return `/v1${target}${pairs.length > 0 ? joint : ""}${pairs.join("&")}`;
}

/** The browser's own words for a broken connection name no cause. */
export function lostConnection(): never {
  throw new ApiError({ code: "offline", message: "The connection to the daemon failed." });
}

export async function request(
  method: Method,
  target: string,
  options: Options = {},
): Promise<Response> {
  const { query, json, body, signal } = options;
  const sent = token.value;
  const response = await fetch(addressOf(target, query), {
    method,
    signal,
    cache: "no-store",
    body: body ?? JSON.stringify(json),
    headers: {
      ...(sent && { Authorization: `Bearer ${sent}` }),
      ...(method !== "GET" && {
        "Content-Type": body ? "application/octet-stream" : "application/json",
      }),
    },
  }).catch(lostConnection);
  if (response.ok) return response;
  if (response.status === 401 && sent && sent === token.value && target !== "/logins/redeem")
    dropToken("Your login has ended.");
  // A proxy in front of the daemon answers in its own way.
  const answer: { error?: Problem } | null = await response.json().catch(() => null);
  throw new ApiError(
    answer?.error ?? { code: "unavailable", message: `The answer was HTTP ${response.status}.` },
  );
}

export async function call<T = undefined>(
  method: Method,
  target: string,
  options?: Options,
): Promise<T> {
  const response = await request(method, target, options);
  return response.status === 204 ? (undefined as T) : response.json().catch(lostConnection);
}

/** Every page of a list. */
export async function list<T>(target: string, options: Options = {}): Promise<T[]> {
  const items: T[] = [];
  let after: string | null | undefined;
  do {
    const query = { ...options.query, after };
    const page = await call<{ items: T[]; next?: string | null }>("GET", target, {
      ...options,
      query,
    });
    for (const item of page.items) items.push(item);
    after = page.next;
  } while (after);
  return items;
}

/** A stream's JSON lines, in the batches in which they arrive. */
export async function* batches<T>(response: Response): AsyncGenerator<T[]> {
  if (!response.body) return;
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  try {
    for (;;) {
      const { value, done } = await reader.read().catch(lostConnection);
      if (done) return;
      const whole = (rest + value).split("\n");
      rest = whole.pop() ?? "";
      yield whole.filter(Boolean).map((line) => JSON.parse(line) as T);
    }
  } finally {
    reader.cancel().catch(() => undefined);
  }
}

export async function* lines<T>(
  method: Method,
  target: string,
  options?: Options,
): AsyncGenerator<T> {
  for await (const batch of batches<T>(await request(method, target, options))) yield* batch;
}
