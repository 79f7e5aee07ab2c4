// The way in: sandboxes, snapshots and templates, and scans and audits.
import { randomUUID } from "node:crypto";

import { encoding, route } from "./call.js";
import { type ClientOptions, Connection } from "./connection.js";
import { Credentials } from "./credentials.js";
import { Daemon, Keys, Logins, Nodes } from "./daemon.js";
import { ConnectionLostError, UnreachableError } from "./errors.js";
import type { Abortable } from "./processes.js";
import { Sandbox, snapshotId } from "./sandbox.js";
import type {
  AuditReport,
  Build,
  BuildLine,
  CreateRequest,
  Event,
  Finding,
  Limits,
  SandboxInfo,
  ScanReport,
  Snapshot,
  Template,
  Verification,
} from "./types.js";
import { Volumes } from "./volumes.js";

export interface CreateOptions extends Omit<CreateRequest, "snapshot"> {
  snapshot?: Snapshot | string;
  /** This port is opened to anyone, at the sandbox's `url`. */
  publicPort?: number;
  onlyIfBaked?: boolean;
  /** While the sandbox exists, the same key and options return it again. */
  idempotencyKey?: string;
}

export interface SandboxFilter {
  state?: SandboxInfo["state"];
  template?: string;
  labels?: Record<string, string>;
}

export interface BuildOptions extends Omit<Build, "file" | "dockerfile" | "context">, Abortable {
  /** A plain archive of what the template copies. */
  tar?: Uint8Array;
  onLog?: (text: string) => void;
}

export interface AuditOptions {
  template?: string;
  /** As `--all`, with which the template is `runtimes` by default, and not `base`. */
  allRuntimes?: boolean;
  clones?: number;
  modes?: string[];
  /** By name, commands whose output must differ in every clone. */
  probes?: Record<string, string>;
  /** Audits another platform through this program, and needs no daemon. */
  driver?: string;
  driverTimeoutSeconds?: number;
}

const pairs = (map: Record<string, string> = {}) => Object.entries(map).map((p) => p.join("="));

async function expose(sandbox: Sandbox, port: number, orRemove: boolean): Promise<void> {
  try {
    sandbox.url = await sandbox.ports.expose(port);
  } catch (error) {
    if (orRemove) await sandbox.remove().catch(() => undefined);
    if (!(error instanceof UnreachableError)) throw error;
    // That class would say that nothing has happened.
    throw new ConnectionLostError(`sandbox ${sandbox.id} was made, but ${error.message}`);
  }
}

export class Sandboxes {
  readonly #connection: Connection;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  /** Starts a sandbox from a template, by default `base`, or from a snapshot. */
  create(options: CreateOptions & { publicPort: number }): Promise<Sandbox & { url: string }>;
  create(options?: CreateOptions): Promise<Sandbox>;
  async create(options: CreateOptions = {}): Promise<Sandbox> {
    const { snapshot, publicPort, onlyIfBaked, idempotencyKey, ...rest } = options;
    const origin =
      snapshot === undefined
        ? { template: rest.template ?? "base" }
        : { snapshot: snapshotId(snapshot) };
    const key = idempotencyKey || randomUUID();
    try {
      const info = await this.#connection.json<SandboxInfo>({
        method: "POST",
        path: "/sandboxes",
        body: { ...rest, ...origin },
        query: { only_if_baked: onlyIfBaked },
        headers: { "Idempotency-Key": key },
        repeatable: true,
      });
      const sandbox = new Sandbox(this.#connection, info);
      // With the caller's own key, the sandbox may be older than this call.
      if (publicPort !== undefined) await expose(sandbox, publicPort, !idempotencyKey);
      return sandbox;
    } catch (error) {
      if (error instanceof ConnectionLostError) error.idempotencyKey = key;
      throw error;
    }
  }

  /** It also takes a name, or the start of an ID. */
  async get(id: string): Promise<Sandbox> {
    const path = route("sandboxes", id);
    return new Sandbox(this.#connection, await this.#connection.json({ method: "GET", path }));
  }

  async list({ labels, ...rest }: SandboxFilter = {}): Promise<Sandbox[]> {
    const call = { method: "GET", path: "/sandboxes", query: { ...rest, label: pairs(labels) } } as const;
    const infos = await this.#connection.items<SandboxInfo>(call);
    return infos.map((info) => new Sandbox(this.#connection, info));
  }
}

export class Snapshots {
  readonly #connection: Connection;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  async get(snapshot: Snapshot | string): Promise<Snapshot> {
    return this.#connection.json({ method: "GET", path: route("snapshots", snapshotId(snapshot)) });
  }

  /** Changes those of a checkpoint's limits that are given. Null is no limit. */
  async setLimits(snapshot: Snapshot | string, limits: Limits): Promise<Snapshot> {
    const path = route("snapshots", snapshotId(snapshot), "limits");
    return this.#connection.json({ method: "POST", path, body: limits, repeatable: true });
  }

  async verify(snapshot: Snapshot | string): Promise<Verification> {
    const path = route("snapshots", snapshotId(snapshot), "verify");
    return this.#connection.json({ method: "POST", path, repeatable: true });
  }

  /** Reads what they share once. */
  verifyAll(): Promise<Verification[]> {
    return this.#connection.items({ method: "POST", path: "/verify", repeatable: true });
  }

  async remove(snapshot: Snapshot | string): Promise<void> {
    const path = route("snapshots", snapshotId(snapshot));
    await this.#connection.read({ method: "DELETE", path });
  }

  /** Removes the stored data that nothing needs. Only the host's owner may. */
  async gc(): Promise<void> {
    await this.#connection.read({ method: "POST", path: "/gc", repeatable: true });
  }

  list(): Promise<Snapshot[]> {
    return this.#connection.items({ method: "GET", path: "/snapshots" });
  }
}

export class Templates {
  readonly #connection: Connection;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  /** `file` is a template file's text. */
  async build(file: string, { tar, onLog, signal, ...rest }: BuildOptions = {}): Promise<Template> {
    const head = Buffer.from(encoding(() => JSON.stringify({ file, ...rest })));
    const content = tar ? encoding(() => Buffer.concat([head, tar])) : head;
    const call = { method: "POST", path: "/templates", content, signal } as const;
    for await (const line of this.#connection.lines<BuildLine>(call)) {
      if (line.template) return line.template;
      if (line.type === "warning") process.emitWarning(line.text ?? "", "UncloneWarning");
      if (line.text !== undefined) onLog?.(line.text);
    }
    throw new ConnectionLostError("the log ended before the build did");
  }

  /** Keeps that many clones ready. Only the host's owner may. */
  async setPool(name: string, size: number): Promise<Template> {
    const path = route("templates", name, "pool");
    return this.#connection.json({ method: "PUT", path, body: { size }, repeatable: true });
  }

  /** Newest first. */
  builds(name: string): Promise<Template[]> {
    return this.#connection.items({ method: "GET", path: route("templates", name, "builds") });
  }

  /** Moves the tags to `build`, which is NAME, NAME:TAG or NAME:BUILD_ID. */
  async tag(build: string, ...tags: string[]): Promise<Template> {
    const path = route("templates", build, "tags");
    return this.#connection.json({ method: "POST", path, body: { tags } });
  }

  async untag(name: string, tag: string): Promise<void> {
    await this.#connection.read({ method: "DELETE", path: route("templates", name, "tags", tag) });
  }

  async remove(name: string): Promise<void> {
    await this.#connection.read({ method: "DELETE", path: route("templates", name) });
  }

  list(): Promise<Template[]> {
    return this.#connection.items({ method: "GET", path: "/templates" });
  }
}

/** Talks to `url` or UNCLONE_URL, or else to the local daemon, which it starts if none runs. */
export class Unclone implements Disposable {
  readonly sandboxes: Sandboxes;
  readonly snapshots: Snapshots;
  readonly templates: Templates;
  readonly credentials: Credentials;
  readonly volumes: Volumes;
  readonly keys: Keys;
  readonly logins: Logins;
  readonly nodes: Nodes;
  readonly daemon: Daemon;
  readonly #connection: Connection;

  constructor(options: ClientOptions = {}) {
    this.#connection = new Connection(options);
    this.sandboxes = new Sandboxes(this.#connection);
    this.snapshots = new Snapshots(this.#connection);
    this.templates = new Templates(this.#connection);
    this.credentials = new Credentials(this.#connection);
    this.volumes = new Volumes(this.#connection);
    this.keys = new Keys(this.#connection);
    this.logins = new Logins(this.#connection);
    this.nodes = new Nodes(this.#connection);
    this.daemon = new Daemon(this.#connection);
  }

  [Symbol.dispose](): void {
    this.close();
  }

  /** Closes the connections, which do not keep a program from ending. Sandboxes run on. */
  close(): void {
    this.#connection.endpoint.close();
  }

  events({ signal, ...query }: Abortable & { after?: number; follow?: boolean } = {}) {
    return this.#connection.lines<Event>({ method: "GET", path: "/events", query, signal });
  }

  /** Searches a snapshot, a template or a file for secrets, by running `unclone scan`. */
  async scan(
    subject: Snapshot | string,
    { allow = [], rules }: { allow?: string[]; rules?: string } = {},
  ): Promise<ScanReport> {
    const options = allow.map((entry) => `--allow=${entry}`);
    if (rules) options.push(`--rules=${rules}`);
    // Only a file's name can begin like an option.
    options.push("--json", snapshotId(subject).replace(/^-/, "./-"));
    const { clean, output } = await this.#connection.endpoint.program("scan", options);
    return { clean, findings: JSON.parse(output) as Finding[] };
  }

  /** Runs `unclone audit`. */
  async audit(how: AuditOptions = {}): Promise<AuditReport> {
    const { template, clones, modes, probes, driver, driverTimeoutSeconds: seconds } = how;
    const options = ["--json", ...pairs(probes).map((probe) => `--probe=${probe}`)];
    if (template !== undefined) options.push(`--template=${template}`);
    if (how.allRuntimes) options.push("--all");
    if (clones !== undefined) options.push(`--clones=${clones}`);
    if (modes?.length) options.push(`--mode=${modes.join(",")}`);
    if (driver !== undefined) options.push(`--driver=${driver}`);
    if (seconds !== undefined) options.push(`--driver-timeout=${seconds}s`);
    const { output } = await this.#connection.endpoint.program("audit", options, Boolean(driver));
    return JSON.parse(output) as AuditReport;
  }
}
