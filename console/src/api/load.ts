// Loads what a component shows, and keeps it fresh.
import { useEffect, useRef, useState } from "preact/hooks";
import { pause, whileVisible } from "../visibility";
import { news } from "./events";
import type { DaemonEvent } from "./types";

export interface Loaded<T> {
  /** After a failure, the last one that loaded. */
  value?: T;
  error?: Error;
  reload: () => void;
}

export interface Refresh {
  /** Seconds between loads, for what changes without an event. */
  every: number;
  /** The events that call for a load sooner. What the user does always calls for one. */
  on?: (event: DaemonEvent) => boolean;
}

const SHORTEST_REST_MS = 250;

/** One load at a time, however many events come, and a rest after it that grows with what it took. */
async function keepFresh(
  load: () => Promise<void>,
  refresh: Refresh,
  signal: AbortSignal,
): Promise<void> {
  let stale = new AbortController();
  const stopWatching = news.watch((batch) => {
    if (batch.length === 0 || (refresh.on && batch.some(refresh.on))) stale.abort();
  });
  while (!signal.aborted) {
    stale = new AbortController();
    const start = performance.now();
    await load();
    const took = performance.now() - start;
    await pause(Math.min(2 * took, refresh.every * 1000), signal);
    await pause(refresh.every * 1000, signal, stale.signal);
    // An event may come just before its change is on record, and seldom comes alone.
    await pause(SHORTEST_REST_MS, signal);
  }
  stopWatching();
}

/** `key` names what is loaded: when it changes, the old value goes. Without `refresh`, it loads once. */
export function useLoad<T>(
  key: string,
  load: (signal: AbortSignal) => Promise<T>,
  refresh?: Refresh,
): Loaded<T> {
  const [state, setState] = useState<{ key: string; value?: T; error?: Error }>({ key });
  const [round, setRound] = useState(0);
  const latest = useRef(load);
  latest.current = load;

  useEffect(() => {
    const loadOnce = async (signal: AbortSignal) => {
      const outcome = await latest.current(signal).then(
        (value) => ({ value, error: undefined }),
        (error: Error) => ({ error }),
      );
      if (!signal.aborted) setState((old) => ({ ...(old.key === key && old), key, ...outcome }));
    };
    if (refresh)
      return whileVisible((signal) => keepFresh(() => loadOnce(signal), refresh, signal));
    const once = new AbortController();
    void loadOnce(once.signal);
    return () => once.abort();
  }, [key, round]);

  const reload = () => {
    setState((old) => (refresh ? old : { key }));
    setRound((old) => old + 1);
  };
  return { ...(state.key === key && state), reload };
}
