// Volumes: folders that outlive sandboxes, and that several can mount at once.
import { route } from "./call.js";
import type { Connection } from "./connection.js";
import { Files } from "./filesystem.js";
import type { Volume, VolumeOptions } from "./types.js";

export class Volumes {
  readonly #connection: Connection;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  create(name: string, options: VolumeOptions = {}): Promise<Volume> {
    return this.#connection.json({ method: "POST", path: "/volumes", body: { ...options, name } });
  }

  async get(name: string): Promise<Volume> {
    return this.#connection.json({ method: "GET", path: route("volumes", name) });
  }

  async setSize(name: string, size_mib: number): Promise<Volume> {
    const path = route("volumes", name, "size");
    return this.#connection.json({ method: "PUT", path, body: { size_mib }, repeatable: true });
  }

  /** They need no sandbox. */
  files(name: string): Files {
    return new Files(this.#connection, route("volumes", name));
  }

  /** With its files. It is refused while a sandbox in any state mounts it. */
  async remove(name: string): Promise<void> {
    await this.#connection.read({ method: "DELETE", path: route("volumes", name) });
  }

  list(): Promise<Volume[]> {
    return this.#connection.items({ method: "GET", path: "/volumes" });
  }
}
