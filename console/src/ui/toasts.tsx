// What came of an action. A success goes away by itself, while warnings and failures wait to be read.
import type { ComponentChildren } from "preact";
import { refreshAll } from "../api/events";
import { Store, useStore } from "../store";
import { IconButton } from "./button";
import { Failure } from "./failure";
import { Note } from "./layout";

const SUCCESS_MS = 5000;
const MOST = 6;

const toasts = new Store<{ id: number; content: ComponentChildren }[]>([]);
let lastId = 0;

function show(content: ComponentChildren): number {
  toasts.set([...toasts.value, { id: ++lastId, content }].slice(-MOST));
  return lastId;
}

function dismiss(id: number): void {
  toasts.set(toasts.value.filter((toast) => toast.id !== id));
}

export function tell(text: ComponentChildren, warnings: string[] = []): void {
  const id = show(
    <Note tone={warnings.length > 0 ? "warn" : "good"}>
      <p>{text}</p>
      {[...new Set(warnings)].map((warning) => (
        <p class="message advice" key={warning}>
          {warning}
        </p>
      ))}
    </Note>,
  );
  if (warnings.length === 0) setTimeout(() => dismiss(id), SUCCESS_MS);
}

export function tellFailure(error: Error): void {
  show(<Failure error={error} />);
}

/** For an action that needs no dialog. */
export function attempt(work: Promise<unknown>): Promise<unknown> {
  return work.catch(tellFailure).finally(refreshAll);
}

export function Toasts() {
  return (
    <div class="toasts" role="log" aria-label="Notices">
      {useStore(toasts).map(({ id, content }) => (
        <div class="toast" key={id}>
          {content}
          <IconButton label="Dismiss" icon="close" run={() => dismiss(id)} />
        </div>
      ))}
    </div>
  );
}
