// The files of a sandbox or of a volume. In a sandbox, a path is absolute or from the home of
// `user`, whose rights apply. In a volume it is from the top folder, and there is no `user`.
import { mkdir, realpath } from "node:fs/promises";
import { dirname, resolve } from "node:path";

import type { Call, Content, Query } from "./call.js";
import type { Connection } from "./connection.js";
import { below, FolderCopy } from "./folders.js";
import type { Abortable } from "./processes.js";
import type { Change, File } from "./types.js";

/** As bytes, if it is not UTF-8. */
type Path = string | Uint8Array;

interface As {
  user?: string;
}

const octal = (mode: number | undefined) => mode?.toString(8).padStart(4, "0");

export class Files {
  readonly #connection: Connection;
  readonly #path: string;

  constructor(connection: Connection, holder: string) {
    this.#connection = connection;
    this.#path = `${holder}/files`;
  }

  /** `maxBytes` is 1 GiB by default, and null for no limit. */
  read(path: Path, options: As & { maxBytes?: number | null } = {}): Promise<Buffer> {
    const { maxBytes, ...rest } = options;
    return this.#connection.read(this.#call("GET", "", { path, ...rest }), maxBytes);
  }

  async readText(path: Path, options: As = {}): Promise<string> {
    return (await this.read(path, options)).toString();
  }

  /** A file of any size, in pieces. */
  download(path: Path, { signal, ...rest }: As & Abortable & { offset?: number } = {}) {
    return this.#connection.pieces({ ...this.#call("GET", "", { path, ...rest }), signal });
  }

  /** Makes missing folders. An upload that is cut short leaves the old file. */
  async write(path: Path, content: Content, options: As & { mode?: number } = {}): Promise<void> {
    const query = { path, ...options, mode: octal(options.mode) };
    await this.#connection.read({ ...this.#call("PUT", "", query), content });
  }

  /** Copies what is in the local folder `source` into `path`, with its modes and links. */
  async uploadFolder(source: string, path: Path, { user }: As = {}): Promise<void> {
    await new FolderCopy(this, user).sendFolder(Buffer.from(source), Buffer.from(path));
  }

  /**
   * Copies what is in `path` into the local folder `to`, and writes nothing outside that.
   * A link that may lead outside is left out with a warning, unless `outsideLinks` is given.
   */
  async downloadFolder(path: Path, to: string, how: As & { outsideLinks?: boolean } = {}): Promise<void> {
    const from = Buffer.from(path);
    const entry = await this.stat(from.length > 0 ? below(from, "") : from, { user: how.user });
    const top = await realpath(to).catch(() => resolve(to));
    await mkdir(dirname(top), { recursive: true });
    await new FolderCopy(this, how.user, how.outsideLinks).fetchFolder(from, Buffer.from(top), entry);
  }

  stat(path: Path, options: As = {}): Promise<File> {
    return this.#connection.json(this.#call("GET", "/stat", { path, ...options }));
  }

  list(path: Path, options: As = {}): Promise<File[]> {
    return this.#connection.items(this.#call("GET", "/list", { path, ...options }));
  }

  async remove(path: Path, options: As & { recursive?: boolean } = {}): Promise<void> {
    await this.#connection.read(this.#call("DELETE", "", { path, ...options }));
  }

  async move(path: Path, to: Path, options: As = {}): Promise<void> {
    await this.#connection.read(this.#call("POST", "/move", { path, to, ...options }));
  }

  async mkdir(path: Path, options: As & { mode?: number } = {}): Promise<void> {
    const query = { path, ...options, mode: octal(options.mode) };
    await this.#connection.read(this.#call("POST", "/mkdir", query));
  }

  async link(path: Path, target: Path, options: As = {}): Promise<void> {
    await this.#connection.read(this.#call("POST", "/link", { path, target, ...options }));
  }

  #call(method: Call["method"], action: string, query: Query): Call {
    return { method, path: this.#path + action, query };
  }
}

export class Filesystem extends Files {
  readonly #connection: Connection;
  readonly #watchPath: string;

  constructor(connection: Connection, sandbox: string) {
    super(connection, sandbox);
    this.#connection = connection;
    this.#watchPath = `${sandbox}/files/watch`;
  }

  /** The first change is `start`: the watch is in place. After `overflow`, some were missed. */
  watch(path: Path, { signal, ...rest }: As & Abortable & { recursive?: boolean } = {}) {
    const call = { method: "GET", path: this.#watchPath, query: { path, ...rest }, signal } as const;
    return this.#connection.lines<Change>(call);
  }
}
