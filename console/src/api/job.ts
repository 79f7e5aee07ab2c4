// A build or an audit: one long call, which goes on while the user looks at other pages.
import { Store } from "../store";
import { refreshAll } from "./events";
import { ApiError, lines, lostConnection, type Options } from "./http";
import type { Problem } from "./types";

const KEPT_LINES = 5000;

export interface LogLine {
  type: string;
  text?: string;
  error?: Problem;
}

export interface Progress<Last> {
  log: LogLine[];
  /** Only while it runs. */
  stop?: () => void;
  result?: Last;
  error?: Error;
}

/** Hanging up ends the work, so this stream stays open in a hidden tab, and leaving asks first. */
export class Job<Last extends LogLine> extends Store<Progress<Last> | undefined> {
  constructor(
    private readonly target: string,
    private readonly lastType: Last["type"],
  ) {
    super(undefined);
    addEventListener("beforeunload", (leaving) => this.value?.stop && leaving.preventDefault());
  }

  async run(options: Options): Promise<void> {
    const running = new AbortController();
    const log: LogLine[] = [];
    const stop = () => running.abort();
    this.set({ log, stop });
    try {
      for await (const line of lines<Last>("POST", this.target, {
        ...options,
        signal: running.signal,
      })) {
        if (line.error) throw new ApiError(line.error);
        if (line.type === this.lastType) return this.set({ log, result: line });
        if (log.push(line) > KEPT_LINES) log.shift();
        this.set({ log, stop });
      }
      lostConnection();
    } catch (error) {
      this.set({
        log,
        error: running.signal.aborted ? new Error("You stopped it.") : (error as Error),
      });
    } finally {
      refreshAll();
    }
  }
}
