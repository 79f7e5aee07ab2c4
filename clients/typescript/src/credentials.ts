// Credentials: keys that the host adds to sandboxes' requests, and that no guest has.
import { route } from "./call.js";
import type { Connection } from "./connection.js";
import type { Binding, Credential } from "./types.js";

export class Credentials {
  readonly #connection: Connection;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  /** With the value alone, that changes for every sandbox and the rest stays. */
  async set(name: string, value: string, binding: Binding = {}): Promise<Credential> {
    const [path, body] = [route("credentials", name), { ...binding, value }];
    return this.#connection.json({ method: "PUT", path, body, repeatable: true });
  }

  async get(name: string): Promise<Credential> {
    return this.#connection.json({ method: "GET", path: route("credentials", name) });
  }

  /** Every sandbox loses it. */
  async remove(name: string): Promise<void> {
    await this.#connection.read({ method: "DELETE", path: route("credentials", name) });
  }

  list(): Promise<Credential[]> {
    return this.#connection.items({ method: "GET", path: "/credentials" });
  }
}
