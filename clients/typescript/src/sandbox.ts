// One sandbox.
import { type Call, hiding, route } from "./call.js";
import type { Connection } from "./connection.js";
import { NotFoundError } from "./errors.js";
import { Filesystem } from "./filesystem.js";
import { History, type Sighting } from "./history.js";
import { Ports } from "./ports.js";
import {
  type Abortable,
  collect,
  follow,
  listProcesses,
  Process,
  type WaitOptions,
} from "./processes.js";
import type {
  CheckpointOptions,
  Command,
  CommandOptions,
  CredentialUse,
  Diff,
  ForkOptions,
  GrantTerms,
  Network,
  ProcessInfo,
  Result,
  Sample,
  SandboxInfo,
  Secret,
  ResumeOptions,
  Snapshot,
  TtlOptions,
} from "./types.js";

type Foreground = Omit<CommandOptions, "stdin">;

export function snapshotId(snapshot: Snapshot | string): string {
  return typeof snapshot === "string" ? snapshot : snapshot.id;
}

/** With `await using`, it is removed at the end. Its forks and checkpoints are not. */
export class Sandbox implements AsyncDisposable {
  readonly id: string;
  readonly name: string | null;
  /** The URL of the create's `publicPort`. */
  url: string | undefined;
  /** What the daemon last said of it. */
  info: SandboxInfo;
  readonly filesystem: Filesystem;
  readonly ports: Ports;
  readonly #connection: Connection;
  readonly #path: string;
  readonly #history = new History();

  constructor(connection: Connection, info: SandboxInfo) {
    this.id = info.id;
    this.name = info.name;
    this.info = hiding(info, "access_token");
    this.#connection = connection;
    this.#path = route("sandboxes", info.id);
    this.filesystem = new Filesystem(connection, this.#path);
    this.ports = new Ports(connection, this.#path);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.remove();
  }

  async refresh(): Promise<SandboxInfo> {
    await this.#update("GET", "");
    return this.info;
  }

  /** It is no error if the sandbox is gone already. */
  async remove(): Promise<void> {
    try {
      await this.#connection.read({ ...this.#call("DELETE", ""), repeatable: true });
    } catch (error) {
      if (!(error instanceof NotFoundError)) throw error;
    }
  }

  /** Runs a command to its end. */
  exec(command: Command, options: Foreground & WaitOptions = {}): Promise<Result> {
    const { check, onStdout, onStderr, maxOutput, ...rest } = options;
    return collect(this.stream(command, rest), { check, onStdout, onStderr, maxOutput });
  }

  /** Starts the command when it is first read. If it is left early, the command runs on. */
  stream(command: Command, { signal, ...rest }: Foreground & Abortable = {}) {
    const call = { ...this.#call("POST", "/exec", { command, ...rest }), signal };
    return follow(this.#connection, this.#path, this.#history, call);
  }

  /** Starts a command in the background. */
  async start(command: Command, options: CommandOptions = {}): Promise<Process> {
    const call = this.#call("POST", "/processes", { command, ...options });
    return this.#process(this.#history.started(await this.#connection.json<ProcessInfo>(call)));
  }

  /** The commands that run, or lately did. */
  async processes(): Promise<Process[]> {
    const infos = await listProcesses(this.#connection, this.#path);
    return infos.map((info) => this.#process(this.#history.found(info)));
  }

  /** Makes all children or none. */
  async fork(options: ForkOptions = {}): Promise<Sandbox[]> {
    const infos = await this.#connection.items<SandboxInfo>(this.#call("POST", "/fork", options));
    return infos.map((info) => new Sandbox(this.#connection, info));
  }

  /** The sandbox runs on, and holds one of the `max_live` places. */
  checkpoint(policy: CheckpointOptions = {}): Promise<Snapshot> {
    return this.#connection.json(this.#call("POST", "/checkpoint", policy));
  }

  /** With `cold` it boots on the checkpoint's disk. */
  async rollback(snapshot: Snapshot | string, options: ResumeOptions = {}): Promise<void> {
    await this.#update("POST", "/rollback", { snapshot: snapshotId(snapshot), ...options });
    this.#history.rolledBack();
  }

  /** The files that differ from a checkpoint's, or by default from the template's. */
  diff(since?: Snapshot | string, options: { path?: string; limit?: number } = {}): Promise<Diff> {
    const snapshot = since === undefined ? undefined : snapshotId(since);
    return this.#connection.json({ ...this.#call("GET", "/diff"), query: { snapshot, ...options } });
  }

  /** With `cold` only its disk is kept. */
  park(options: { cold?: boolean } = {}): Promise<void> {
    return this.#update("POST", "/park", options);
  }

  /** It boots on its disk if `cold` says so, or if it has no memory. `info.cold` tells. */
  async resume(options: ResumeOptions = {}): Promise<void> {
    await this.#update("POST", "/resume", options);
    if (this.info.cold) this.#history.rolledBack();
  }

  /** From now on. Null is for no limit. */
  setTtl(seconds: number | null, options: Pick<TtlOptions, "on_expiry"> = {}): Promise<void> {
    return this.#update("POST", "/ttl", { ttl_seconds: seconds, ...options });
  }

  setNetwork(rules: Network): Promise<void> {
    return this.#update("PUT", "/network", rules);
  }

  async setSecret(name: string, secret: string | Secret): Promise<void> {
    const body = typeof secret === "string" ? { value: secret } : secret;
    await this.#connection.read(this.#call("PUT", route("secrets", name), body));
  }

  async withdrawSecret(name: string): Promise<void> {
    await this.#connection.read(this.#call("DELETE", route("secrets", name)));
  }

  /** If it has the credential already, the terms that are left out stay. */
  async grant(credential: string, terms: GrantTerms = {}): Promise<void> {
    await this.#connection.read(this.#call("PUT", route("credentials", credential), terms));
  }

  async revoke(credential: string): Promise<void> {
    await this.#connection.read(this.#call("DELETE", route("credentials", credential)));
  }

  /** Those that it has or has had, with its uses. */
  credentials(): Promise<CredentialUse[]> {
    return this.#connection.items(this.#call("GET", "/credentials"));
  }

  /** Oldest first. Sampling begins with the first call, so that one finds none. */
  stats(query: { last?: number } = {}): Promise<Sample[]> {
    return this.#connection.items({ ...this.#call("GET", "/stats"), query });
  }

  /** The end of its console. */
  async logs(): Promise<string> {
    return (await this.#connection.read(this.#call("GET", "/logs"))).toString();
  }

  #process(known: Sighting): Process {
    return new Process(this.#connection, this.#path, this.#history, known);
  }

  #call(method: Call["method"], action: string, body?: object): Call {
    return { method, path: this.#path + action, body };
  }

  async #update(method: Call["method"], action: string, body?: object): Promise<void> {
    const call = { ...this.#call(method, action, body), repeatable: method === "PUT" };
    this.info = hiding(await this.#connection.json<SandboxInfo>(call), "access_token");
  }
}
