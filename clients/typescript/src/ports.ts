// The URLs of a sandbox's ports, and who may use them.
import type { Socket } from "node:net";

import { hiding, route } from "./call.js";
import type { Connection } from "./connection.js";
import { ConflictError } from "./errors.js";
import type { LoginLink, Port, PortRule } from "./types.js";

export class Ports {
  readonly #connection: Connection;
  readonly #path: string;

  constructor(connection: Connection, sandbox: string) {
    this.#connection = connection;
    this.#path = `${sandbox}/ports`;
  }

  async get(port: number): Promise<Port> {
    return this.#connection.json({ method: "GET", path: this.#path + route(port) });
  }

  /** Replaces the port's rule. With `wake`, a request resumes the sandbox if it is parked. */
  async set(port: number, body: PortRule = {}): Promise<Port> {
    const path = this.#path + route(port);
    return this.#connection.json({ method: "PUT", path, body, repeatable: true });
  }

  /** Removes the port's rule, so that it is private and wakes nothing. */
  async reset(port: number): Promise<void> {
    await this.#connection.read({ method: "DELETE", path: this.#path + route(port), repeatable: true });
  }

  /** Returns once the server in the sandbox has accepted. Each side may end on its own. */
  async connect(port: number): Promise<Socket> {
    const headers = { Connection: "Upgrade", Upgrade: "tcp" };
    return this.#connection.upgrade({ method: "GET", path: this.#path + route(port, "tunnel"), headers });
  }

  /** While the port is private, a request needs the access token in `Unclone-Token`. */
  async url(port: number): Promise<string> {
    const { url } = await this.get(port);
    if (url) return url;
    throw new ConflictError("the daemon has no TCP listener; run 'unclone serve --listen PORT'");
  }

  /** Lets anyone in, and returns the URL. */
  async expose(port: number, options: Pick<PortRule, "wake"> = {}): Promise<string> {
    const url = await this.url(port);
    await this.set(port, { ...options, public: true });
    return url;
  }

  /** A link that lets one browser into a private port. */
  async login(port: number): Promise<LoginLink> {
    const path = this.#path + route(port, "login");
    const link = await this.#connection.json<LoginLink>({ method: "POST", path, repeatable: true });
    return hiding(link, "url");
  }

  /** Revokes the port's login links, and the cookies that they have set. */
  async logout(port: number): Promise<void> {
    const path = this.#path + route(port, "login");
    await this.#connection.read({ method: "DELETE", path, repeatable: true });
  }

  /** The ports that have a rule. */
  list(): Promise<Port[]> {
    return this.#connection.items({ method: "GET", path: this.#path });
  }
}
