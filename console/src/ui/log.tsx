import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { LogLine, Progress } from "../api/job";
import { Failure } from "./failure";

/** Programs colour their output for a terminal. */
export function withoutEscapes(text: string): string {
  // eslint-disable-next-line no-control-regex
  return text.replace(/\x1b\[[0-?]*[ -/]*[@-~]/g, "");
}

/** Text that grows at its end. It follows that end, unless the reader has scrolled up. */
export function Log({ label, children }: { label: string; children: ComponentChildren }) {
  const box = useRef<HTMLPreElement>(null);
  const follows = useRef(true);
  useLayoutEffect(() => {
    if (follows.current) box.current?.scrollTo(0, box.current.scrollHeight);
  });
  const onScroll = ({ currentTarget: at }: { currentTarget: HTMLElement }) => {
    follows.current = at.scrollHeight - at.scrollTop - at.clientHeight < 30;
  };
  return (
    <pre class="log" ref={box} role="log" aria-label={label} tabIndex={0} onScroll={onScroll}>
      {children}
    </pre>
  );
}

export function JobLog({ label, progress }: { label: string; progress: Progress<LogLine> }) {
  return (
    <>
      {(progress.stop || progress.log.length > 0) && (
        <Log label={label}>
          {progress.log.map((line) => (
            <div class={line.type}>{withoutEscapes(line.text ?? "")}</div>
          ))}
          {progress.stop && <span class="spinner" />}
        </Log>
      )}
      {progress.error && <Failure error={progress.error} />}
    </>
  );
}
