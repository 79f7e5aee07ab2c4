// The tab's one stream of events, which tells every page when to load again.
import { Store } from "../store";
import { pause, whileVisible } from "../visibility";
import { batches, request } from "./http";
import type { DaemonEvent } from "./types";

const KEPT = 10_000;
const RETRY_MS = 2000;

/** Oldest first. */
export const events = new Store<DaemonEvent[]>([]);
/** The latest batch. An empty one says that anything may have changed. */
export const news = new Store<DaemonEvent[]>([]);
export const isConnected = new Store(true);

export function refreshAll(): void {
  news.set([]);
}

/** A daemon that restarts counts from 1 again, so a stream cannot simply go on after the last ID. */
async function forgetIfRestarted(signal: AbortSignal): Promise<void> {
  const last = events.value.at(-1);
  if (!last) return;
  const response = await request("GET", "/events", {
    query: { after: last.id - 1, follow: false },
    signal,
  });
  for await (const [first] of batches<DaemonEvent>(response)) {
    if (first?.id === last.id && first.time === last.time) return;
    if (first) break;
  }
  events.set([]);
}

async function follow(signal: AbortSignal): Promise<void> {
  await forgetIfRestarted(signal);
  const response = await request("GET", "/events", {
    query: { after: events.value.at(-1)?.id },
    signal,
  });
  if (!isConnected.value) refreshAll();
  isConnected.set(true);
  for await (const batch of batches<DaemonEvent>(response)) {
    if (batch.length === 0) continue;
    events.set(events.value.concat(batch).slice(-KEPT));
    news.set(batch);
  }
}

export function followEvents(): () => void {
  return whileVisible(async (signal) => {
    while (!signal.aborted) {
      await follow(signal).catch(() => signal.aborted || isConnected.set(false));
      await pause(RETRY_MS, signal);
    }
  });
}
