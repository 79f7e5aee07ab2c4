// Commands and their output.
import { StringDecoder } from "node:string_decoder";
import { setTimeout as sleep } from "node:timers/promises";

import { backoff, type Call } from "./call.js";
import type { Connection } from "./connection.js";
import { ConnectionLostError, ExitError, UnreachableError } from "./errors.js";
import type { History, Sighting } from "./history.js";
import type { Output, OutputLine, ProcessInfo, Result } from "./types.js";

export interface Abortable {
  /** Ends the stream. A command runs on. */
  signal?: AbortSignal;
}

export interface WaitOptions extends Abortable {
  /** Throw an `ExitError` if the status is not 0. */
  check?: boolean;
  onStdout?: (text: string) => void;
  onStderr?: (text: string) => void;
  /** How many bytes of each stream the result keeps: 64 MiB, or all if null. Callbacks get all. */
  maxOutput?: number | null;
}

/** A stream that lasted so long did work, even if a gateway then ended it for its silence. */
const STEADY_MS = 1000;

/** If the stream breaks, this attaches to the same process again. It never starts another. */
export async function* follow(
  connection: Connection,
  sandbox: string,
  history: History,
  call: Call,
  known?: Sighting,
): AsyncGenerator<Output, void> {
  let attachedAt: number | undefined;
  const offsets = { ...call.query };
  for (let breaks = 0; ; breaks++) {
    let lost = new ConnectionLostError("the stream ended before the command did");
    const began = performance.now();
    try {
      for await (const line of connection.lines<Required<OutputLine>>(call)) {
        if (line.type === "start") {
          known ??= history.started(line.process);
          history.check(known, line.process);
          attachedAt = performance.now();
        } else if (line.type === "exit") {
          return yield { type: "exit", exit: line.exit };
        } else if (line.type === "stdout" || line.type === "stderr") {
          const data = Buffer.from(line.data, "base64");
          offsets[`${line.type}_offset`] = line.offset + data.length;
          breaks = 0;
          yield { type: line.type, offset: line.offset, data };
        }
      }
    } catch (error) {
      // That class would say that nothing has happened.
      if (attachedAt !== undefined && error instanceof UnreachableError) {
        throw new ConnectionLostError(`the command was started, but ${error.message}`);
      }
      if (!(error instanceof ConnectionLostError)) throw error;
      lost = error;
    }
    if (!known || attachedAt === undefined) throw lost;
    if (began <= attachedAt && attachedAt <= performance.now() - STEADY_MS) breaks = 0;
    if (breaks >= connection.retries) throw lost;
    const { signal } = call;
    await sleep(backoff(breaks), undefined, { signal });
    const path = `${sandbox}/processes/${known.info.id}/output`;
    call = { method: "GET", path, query: offsets, signal };
  }
}

export function listProcesses(connection: Connection, sandbox: string): Promise<ProcessInfo[]> {
  return connection.items({ method: "GET", path: `${sandbox}/processes` });
}

/** One of a command's streams, to which a hostile guest may write any amount. */
class Capture {
  readonly #pieces: Buffer[] = [];
  // A character may be split between two pieces.
  readonly #decoder = new StringDecoder();
  #kept = 0;
  truncated = false;

  constructor(
    readonly onText: ((text: string) => void) | undefined,
    readonly most: number | null = 64 << 20,
  ) {}

  add(offset: number, data: Buffer): void {
    const part = data.subarray(0, (this.most ?? Infinity) - this.#kept);
    if (part.length > 0) this.#pieces.push(part);
    this.#kept += part.length;
    this.truncated = this.#kept < offset + data.length;
    if (this.onText) this.#tell(this.#decoder.write(data));
  }

  finish(): Buffer {
    this.#tell(this.#decoder.end());
    return Buffer.concat(this.#pieces);
  }

  #tell(text: string): void {
    if (text) this.onText?.(text);
  }
}

export async function collect(outputs: AsyncIterable<Output>, how: WaitOptions): Promise<Result> {
  const out = new Capture(how.onStdout, how.maxOutput);
  const err = new Capture(how.onStderr, how.maxOutput);
  let result: Result | undefined;
  for await (const piece of outputs) {
    if (piece.type === "exit") {
      const [stdoutBytes, stderrBytes] = [out.finish(), err.finish()];
      const [stdout, stderr] = [stdoutBytes.toString(), stderrBytes.toString()];
      const truncated = out.truncated || err.truncated;
      result = { ...piece.exit, stdout, stderr, stdoutBytes, stderrBytes, truncated };
    } else {
      (piece.type === "stdout" ? out : err).add(piece.offset, piece.data);
    }
  }
  if (!result) throw new ConnectionLostError("the stream ended before the command did");
  if (how.check && result.status !== 0) throw new ExitError(result);
  return result;
}

/**
 * A command in the background. Its `id` holds after a resume, and in forks.
 * Once a rollback has taken the command back, every method throws a `NotFoundError`.
 */
export class Process {
  readonly id: number;
  readonly info: ProcessInfo;
  readonly #connection: Connection;
  readonly #sandbox: string;
  readonly #history: History;
  readonly #known: Sighting;
  readonly #path: string;

  constructor(connection: Connection, sandbox: string, history: History, known: Sighting) {
    this.id = known.info.id;
    this.info = known.info;
    this.#connection = connection;
    this.#sandbox = sandbox;
    this.#history = history;
    this.#known = known;
    this.#path = `${sandbox}/processes/${this.id}`;
  }

  /** Its output from the oldest that is kept, and last its exit. */
  output(options: Abortable & { stdout_offset?: number; stderr_offset?: number } = {}) {
    const { signal, ...query } = options;
    const call: Call = { method: "GET", path: `${this.#path}/output`, query, signal };
    return follow(this.#connection, this.#sandbox, this.#history, call, this.#known);
  }

  wait(options: WaitOptions = {}): Promise<Result> {
    return collect(this.output({ signal: options.signal }), options);
  }

  /** Writes to its input, which needs `stdin: true` or a terminal. */
  async write(content: string | Uint8Array, query: { close?: boolean } = {}): Promise<void> {
    const path = `${this.#path}/stdin`;
    await this.#act({ method: "POST", path, query, content, piecemeal: true });
  }

  async signal(signal: string | number = "TERM"): Promise<void> {
    await this.#act({ method: "POST", path: `${this.#path}/signal`, body: { signal } });
  }

  async resize(rows: number, columns: number): Promise<void> {
    const path = `${this.#path}/resize`;
    await this.#act({ method: "POST", path, body: { rows, columns }, repeatable: true });
  }

  /** The daemon goes by the ID alone, which may be another command's by now. */
  async #act(call: Call): Promise<void> {
    const listed = await listProcesses(this.#connection, this.#sandbox);
    const now = listed.find(({ id }) => id === this.id);
    this.#history.check(this.#known, now);
    await this.#connection.read(call);
  }
}
