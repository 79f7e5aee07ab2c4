// The one modal dialog: a question with a form, or something to read.
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { refreshAll } from "../api/events";
import { hasCode } from "../api/http";
import { Store, useStore } from "../store";
import { Failure } from "./failure";
import { Answers } from "./form";
import { tellFailure } from "./toasts";

interface Question {
  title: string;
  body: ComponentChildren;
  /** The button's label, and what it does. Without it, the dialog only shows something. */
  verb?: string;
  run?: (answers: Answers) => Promise<unknown>;
  /** The focus starts on Cancel, so that a stray Enter destroys nothing. */
  danger?: boolean;
  wide?: boolean;
}

const open = new Store<(Question & { id: number }) | undefined>(undefined);
let lastId = 0;

export function ask(question: Question): void {
  open.set({ ...question, id: ++lastId });
}

export function askToRemove(
  what: string,
  consequence: ComponentChildren,
  run: () => Promise<unknown>,
): void {
  ask({ title: `Remove ${what}?`, body: <p>{consequence}</p>, verb: "Remove", danger: true, run });
}

function Dialog({ question }: { question: Question }) {
  const { title, body, verb, run, danger, wide } = question;
  const dialog = useRef<HTMLDialogElement>(null);
  const [isBusy, setBusy] = useState(false);
  const [error, setError] = useState<Error>();
  const close = () => dialog.current?.close();

  useLayoutEffect(() => {
    dialog.current?.showModal();
    return close;
  }, []);

  async function submit(event: SubmitEvent) {
    event.preventDefault();
    if (isBusy) return;
    setBusy(true);
    setError(undefined);
    try {
      await run?.(new Answers(event.target as HTMLFormElement));
      close();
    } catch (failure) {
      // The user need not wait for a slow call, and must still hear of its failure.
      if (!dialog.current?.open) return tellFailure(failure as Error);
      setError(failure as Error);
      // The overrides of a policy are among the folded options.
      if (hasCode(failure, "policy_refused") && failure.message.includes("allow_"))
        dialog.current.querySelector("details")?.setAttribute("open", "");
    } finally {
      setBusy(false);
      refreshAll();
    }
  }

  return (
    <dialog
      ref={dialog}
      class={wide ? "wide" : ""}
      aria-labelledby="dialog-title"
      onClose={() => open.value === question && open.set(undefined)}
    >
      <form onSubmit={submit}>
        <h2 id="dialog-title">{title}</h2>
        <div class="dialog-body">{body}</div>
        {error && <Failure error={error} />}
        <footer class="row">
          <button type="button" class="button" onClick={close} autofocus={danger}>
            {isBusy ? "Hide" : verb ? "Cancel" : "Close"}
          </button>
          {verb && (
            <button class={`button primary ${danger ? "danger" : ""}`} aria-disabled={isBusy}>
              {isBusy && <span class="spinner" />}
              {verb}
            </button>
          )}
        </footer>
      </form>
    </dialog>
  );
}

export function Dialogs() {
  const question = useStore(open);
  return question ? <Dialog key={question.id} question={question} /> : null;
}
