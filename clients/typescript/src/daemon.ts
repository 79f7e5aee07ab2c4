// The daemon itself, its keys, its console's logins and its fleet's nodes.
// Most of these calls are only for the host's owner.
import { hiding, route } from "./call.js";
import type { Connection } from "./connection.js";
import { ConnectionLostError } from "./errors.js";
import type { Abortable } from "./processes.js";
import type {
  AuditLine,
  AuditReport,
  Capacity,
  ConsoleLink,
  Drain,
  Health,
  Key,
  KeyOptions,
  Listener,
  Login,
  Node,
} from "./types.js";

export interface DaemonAuditOptions extends Abortable {
  template?: string;
  clones?: number;
  onLog?: (text: string) => void;
}

export class Daemon {
  readonly #connection: Connection;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  /** It answers, whatever its catalog does. */
  alive(): Promise<Health> {
    return this.#connection.json({ method: "GET", path: "/alive" });
  }

  /** Throws unless it can serve. */
  health(): Promise<Health> {
    return this.#connection.json({ method: "GET", path: "/health" });
  }

  /** Throws a `ConflictError` if it does not listen on TCP. */
  listener(): Promise<Listener> {
    return this.#connection.json({ method: "GET", path: "/listener" });
  }

  capacity(): Promise<Capacity> {
    return this.#connection.json({ method: "GET", path: "/capacity" });
  }

  openapi(): Promise<Record<string, unknown>> {
    return this.#connection.json({ method: "GET", path: "/openapi.json" });
  }

  /** In Prometheus's text format. */
  async metrics(): Promise<string> {
    return (await this.#connection.read({ method: "GET", path: "/metrics" })).toString();
  }

  /** The daemon runs it, so this needs no program on the caller's host. */
  async audit({ onLog, signal, ...body }: DaemonAuditOptions = {}): Promise<AuditReport> {
    const call = { method: "POST", path: "/audit", body, signal } as const;
    for await (const line of this.#connection.lines<AuditLine>(call)) {
      if (line.report) return line.report as AuditReport;
      if (line.text !== undefined) onLog?.(line.text);
    }
    throw new ConnectionLostError("the log ended before the audit did");
  }

  /** Asks it to stop. Its sandboxes run on. */
  async shutdown(): Promise<void> {
    await this.#connection.read({ method: "POST", path: "/shutdown" });
  }
}

export class Keys {
  readonly #connection: Connection;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  /** Only this answer has the `key` itself. */
  async create(body: KeyOptions = {}): Promise<Key & { key: string }> {
    const call = { method: "POST", path: "/keys", body } as const;
    return hiding(await this.#connection.json<Key & { key: string }>(call), "key");
  }

  async remove(id: string): Promise<void> {
    await this.#connection.read({ method: "DELETE", path: route("keys", id) });
  }

  list(): Promise<Key[]> {
    return this.#connection.items({ method: "GET", path: "/keys" });
  }
}

export class Logins {
  readonly #connection: Connection;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  /** A link that logs one browser in to the console, with the caller's rights. */
  async create(body: { port?: number } = {}): Promise<ConsoleLink> {
    const call = { method: "POST", path: "/logins", body } as const;
    return hiding(await this.#connection.json<ConsoleLink>(call), "url");
  }

  /** Trades what follows `#login=` in a link for a token, which works as an API key. */
  async redeem(code: string): Promise<Login> {
    const call = { method: "POST", path: "/logins/redeem", body: { code } } as const;
    return hiding(await this.#connection.json<Login>(call), "token");
  }

  /** Ends the caller's own login, or all that its key or the host's owner has made. */
  async logout(): Promise<void> {
    await this.#connection.read({ method: "DELETE", path: "/logins" });
  }
}

export class Nodes {
  readonly #connection: Connection;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  /** Moves its sandboxes to other nodes, and keeps new ones away. */
  async drain(name: string): Promise<Drain> {
    return this.#connection.json({ method: "POST", path: route("nodes", name, "drain") });
  }

  async endDrain(name: string): Promise<void> {
    const path = route("nodes", name, "drain");
    await this.#connection.read({ method: "DELETE", path, repeatable: true });
  }

  list(): Promise<Node[]> {
    return this.#connection.items({ method: "GET", path: "/nodes" });
  }
}
