// A browser opens six connections to an origin for all its tabs, so a hidden tab holds none.

/** Runs `work` each time the tab is shown, and aborts it when it is hidden. Returns the way to stop. */
export function whileVisible(work: (signal: AbortSignal) => unknown): () => void {
  let running: AbortController | undefined;
  const follow = () => {
    running?.abort();
    running = new AbortController();
    if (!document.hidden) work(running.signal);
  };
  follow();
  document.addEventListener("visibilitychange", follow);
  return () => {
    document.removeEventListener("visibilitychange", follow);
    running?.abort();
  };
}

/** Ends early if one of the signals is aborted. */
export function pause(milliseconds: number, ...signals: AbortSignal[]): Promise<void> {
  return new Promise((resolve) => {
    const end = () => {
      clearTimeout(timer);
      for (const signal of signals) signal.removeEventListener("abort", end);
      resolve();
    };
    const timer = setTimeout(end, signals.some((signal) => signal.aborted) ? 0 : milliseconds);
    for (const signal of signals) signal.addEventListener("abort", end);
  });
}
