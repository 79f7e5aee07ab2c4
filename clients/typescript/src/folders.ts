// Copying a whole folder, file by file. Nothing that the guest says of its files is trusted.
// Paths are bytes, as a name may be any.
import { randomBytes } from "node:crypto";
import * as fs from "node:fs/promises";
import { basename } from "node:path";

import { ConflictError, GuestFailedError } from "./errors.js";
import type { Files } from "./filesystem.js";
import type { File } from "./types.js";

const DEEPEST = 256;
const OWNERS_BITS = 0o700;
/** No set-user-ID or set-group-ID bit comes out of a sandbox. */
const KEPT_BITS = 0o1777;

export const below = (folder: Buffer, name: Buffer | string) =>
  Buffer.concat([folder, Buffer.from(folder.at(-1) === 0x2f ? "" : "/"), Buffer.from(name)]);

const exact = (text = "", base64?: string) => (base64 ? Buffer.from(base64, "base64") : Buffer.from(text));
const quoted = (text: Buffer | string) => JSON.stringify(text.toString());
const isOpen = (mode: number) => (mode & OWNERS_BITS) === OWNERS_BITS;

function leaveOut(path: Buffer, why = "it is no file, folder or link"): void {
  process.emitWarning(`left out ${quoted(path)}: ${why}`, "UncloneWarning");
}

function checkedName(entry: File): Buffer {
  const name = exact(entry.name, entry.name_base64);
  const text = name.toString("latin1");
  if (/^\.{0,2}$/.test(text) || name.includes(0) || basename(text) !== text) {
    throw new GuestFailedError("the sandbox lists a name that no file can have");
  }
  return name;
}

/** Of a link that many folders below the top. After another link, `..` could lead anywhere. */
function staysInside(target: string, depth: number): boolean {
  const steps = target.split("/").filter((step) => step !== "" && step !== ".");
  const ups = steps.filter((step) => step === "..").length;
  const isPlain = steps.every((step) => basename(step) === step);
  return isPlain && !target.startsWith("/") && ups <= depth && !steps.includes("..", ups);
}

async function setMode(path: Buffer, entry: File): Promise<void> {
  await fs.chmod(path, parseInt(entry.mode, 8) & KEPT_BITS).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== "EPERM") throw error; // A file system may have no modes.
  });
}

/** Through a new name beside it. So a failure leaves the old file, and no link is followed. */
async function replace(folder: Buffer, name: Buffer, make: (partial: Buffer) => Promise<void>) {
  const partial = below(folder, `.unclone-download-${randomBytes(8).toString("hex")}`);
  try {
    await make(partial);
    await fs.rename(partial, below(folder, name));
  } catch (error) {
    await fs.unlink(partial).catch(() => undefined);
    throw error;
  }
}

export class FolderCopy {
  readonly #files: Files;
  readonly #as: { user?: string };
  readonly #outsideLinks: boolean;

  constructor(files: Files, user: string | undefined, outsideLinks = false) {
    this.#files = files;
    this.#as = { user };
    this.#outsideLinks = outsideLinks;
  }

  async sendFolder(source: Buffer, path: Buffer): Promise<void> {
    const names = await fs.readdir(source, { encoding: "buffer" });
    await this.#makeFolder(path, (await fs.stat(source)).mode & 0o7777, names.length > 0);
    for (const name of names) await this.#send(below(source, name), below(path, name));
  }

  /** A folder that is there already keeps its mode. A link in its place is an error. */
  async fetchFolder(path: Buffer, to: Buffer, entry: File, depth = 0): Promise<void> {
    if (depth === DEEPEST) throw new GuestFailedError(`the folder is nested more than ${DEEPEST} deep`);
    const listed = await this.#files.list(path, this.#as);
    const isNew = !(await fs.lstat(to).catch(() => undefined))?.isDirectory();
    if (isNew) await fs.mkdir(to, OWNERS_BITS);
    for (const inner of listed) await this.#fetchEntry(path, to, inner, depth);
    if (isNew) await setMode(to, entry);
  }

  /** The API sets a mode only as it makes a folder, and only root can fill a read-only one. */
  async #makeFolder(path: Buffer, mode: number, toBeFilled: boolean): Promise<void> {
    await this.#files.mkdir(path, { ...this.#as, mode });
    if (!toBeFilled || isOpen(mode)) return;
    const made = await this.#files.stat(below(path, ""), this.#as);
    if (made.uid === 0 || isOpen(parseInt(made.mode, 8))) return;
    try {
      await this.#files.remove(path, this.#as);
      await this.#files.mkdir(path, { ...this.#as, mode: mode | OWNERS_BITS });
    } catch (error) {
      if (!(error instanceof ConflictError)) throw error; // It has content, so it was there before.
    }
  }

  async #send(source: Buffer, path: Buffer): Promise<void> {
    const status = await fs.lstat(source);
    if (status.isDirectory()) return this.sendFolder(source, path);
    if (status.isSymbolicLink()) {
      return this.#files.link(path, await fs.readlink(source, "buffer"), this.#as);
    }
    if (!status.isFile()) return leaveOut(source);
    const content = (await fs.open(source)).createReadStream();
    try {
      await this.#files.write(path, content, { ...this.#as, mode: status.mode & 0o7777 });
    } finally {
      content.destroy();
    }
  }

  async #fetchEntry(folder: Buffer, to: Buffer, entry: File, depth: number): Promise<void> {
    const name = checkedName(entry);
    const path = below(folder, name);
    if (entry.problem) {
      throw new GuestFailedError(`${quoted(path)} cannot be examined: ${quoted(entry.problem)}`);
    }
    if (entry.type === "directory") return this.fetchFolder(path, below(to, name), entry, depth + 1);
    if (entry.type === "file") {
      return replace(to, name, async (partial) => {
        await fs.writeFile(partial, this.#files.download(path, this.#as), { flag: "wx", mode: 0o600 });
        await setMode(partial, entry);
      });
    }
    if (entry.type !== "link") return leaveOut(path);
    const target = exact(entry.target, entry.target_base64);
    if (target.length === 0 || target.includes(0)) {
      throw new GuestFailedError("the sandbox lists a target that no link can have");
    }
    if (!this.#outsideLinks && !staysInside(target.toString("latin1"), depth)) {
      return leaveOut(path, "the link may lead outside the folder");
    }
    return replace(to, name, (partial) => fs.symlink(target, partial));
  }
}
