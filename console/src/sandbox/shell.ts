// A shell in a sandbox. It outlives the connection, so a tab that was hidden or reloaded finds it again.
import { ApiError, batches, call, hasCode, list, lostConnection, path, request } from "../api/http";
import type { Exit, OutputLine, Process, Sandbox } from "../api/types";
import { fromBase64 } from "../format";

const COMMAND = ["/bin/sh", "-c", "command -v bash >/dev/null && exec bash -l; exec sh -l"];

export interface Screen {
  size(): { rows: number; columns: number };
  clear(): void;
  /** Resolves once the bytes are drawn, so that a flood of output waits in the guest. */
  write(bytes: Uint8Array, isReplay: boolean): Promise<void>;
}

/** After a rollback or a boot another command can have the same ID, so the PID must match too. */
interface Remembered {
  id: number;
  pid: number;
  /** How much of its output this tab has ever drawn. */
  seen: number;
}

export class Shell {
  private readonly key: string;
  private process?: Remembered;
  private starting?: Promise<Remembered>;
  /** What the screen holds. A rollback takes output back, and always changes the generation. */
  private drawn = { generation: -1, offset: 0 };
  private typed: BlobPart[] = [];
  /** Input waits for this, as the ID may by now be another command's. */
  private isAttached = false;
  private isSending = false;
  private resizing: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly sandbox: string,
    private readonly screen: Screen,
    private readonly onLostInput: (error: Error) => void,
  ) {
    this.key = `unclone.shell.${sandbox}`;
  }

  /** Shows its output until it ends, and starts it if there is none. */
  async attach(signal: AbortSignal, onAttached: () => void): Promise<Exit> {
    this.isAttached = false;
    const { renewal } = await call<Sandbox>("GET", path`/sandboxes/${this.sandbox}`, { signal });
    // Not aborted, and shared by attempts that overlap, or a shell could be left that nobody knows of.
    const process = await (this.starting ??= this.findOrStart().finally(
      () => (this.starting = undefined),
    ));
    signal.throwIfAborted();
    if (renewal.generation !== this.drawn.generation || process.pid !== this.process?.pid) {
      this.screen.clear();
      this.drawn = { generation: renewal.generation, offset: 0 };
    }
    this.process = process;
    const query = { stdout_offset: this.drawn.offset };
    const response = await request("GET", this.route("output"), { query, signal });
    for await (const lines of batches<OutputLine>(response)) {
      signal.throwIfAborted();
      const { error, exit } = lines.at(-1) ?? {};
      this.isAttached = !error && !exit;
      if (lines[0]?.type === "start") {
        this.resize();
        void this.send();
        onAttached();
      }
      await this.draw(process, lines);
      if (error) throw new ApiError(error);
      if (exit) {
        sessionStorage.removeItem(this.key);
        return exit;
      }
    }
    return lostConnection();
  }

  type(input: BlobPart): void {
    this.typed.push(input);
    void this.send();
  }

  resize(): void {
    const send = () =>
      this.isAttached && call("POST", this.route("resize"), { json: this.screen.size() });
    // A failure shows on the stream of output too.
    this.resizing = this.resizing.then(send).catch(() => undefined);
  }

  private route(action: string): string {
    return path`/sandboxes/${this.sandbox}/processes/${this.process?.id ?? 0}/${action}`;
  }

  private async findOrStart(): Promise<Remembered> {
    const processes = path`/sandboxes/${this.sandbox}/processes`;
    const known: Remembered | null = JSON.parse(sessionStorage.getItem(this.key) ?? "null");
    const isKnown = ({ id, pid, exit }: Process) => id === known?.id && pid === known.pid && !exit;
    if (known && (await list<Process>(processes)).some(isKnown)) return known;
    const json = { command: COMMAND, stdin: true, terminal: this.screen.size() };
    const { id, pid } = await call<Process>("POST", processes, { json });
    return this.remember({ id, pid, seen: 0 });
  }

  private remember(process: Remembered): Remembered {
    sessionStorage.setItem(this.key, JSON.stringify(process));
    return process;
  }

  /** All at once: a terminal's output comes in many small pieces, and each wait takes a frame. */
  private async draw(process: Remembered, lines: OutputLine[]): Promise<void> {
    const written = lines.map(({ data, offset = 0 }) => {
      if (!data) return Promise.resolve();
      const bytes = fromBase64(data);
      const isReplay = offset < process.seen;
      this.drawn.offset = offset + bytes.length;
      process.seen = Math.max(process.seen, this.drawn.offset);
      return this.screen.write(bytes, isReplay);
    });
    this.remember(process);
    await Promise.all(written);
  }

  /** Requests can overtake each other, so one is under way at a time, with all that was typed before it. */
  private async send(): Promise<void> {
    if (this.isSending) return;
    this.isSending = true;
    try {
      while (this.isAttached && this.typed.length > 0)
        await call("POST", this.route("stdin"), { body: new Blob(this.typed.splice(0)) });
    } catch (error) {
      // It may or may not have arrived, and the rest must not run without it.
      this.typed = [];
      if (!hasCode(error, "conflict", "not_found")) this.onLostInput(error as Error);
    }
    this.isSending = false;
  }
}
