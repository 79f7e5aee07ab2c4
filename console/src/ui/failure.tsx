// A failed call: the daemon's own words, and what to do about them.
import type { ComponentChildren } from "preact";
import { ApiError } from "../api/http";
import type { Loaded } from "../api/load";
import { Button } from "./button";
import { Icon } from "./icon";

const ADVICE: Partial<Record<ApiError["code"], string>> = {
  offline: "If the daemon was stopped, run ‘unclone console’ and open the new link.",
  forbidden: "This needs rights that your login, or the user in the guest, does not have.",
  over_capacity: "The host has no room. Park or remove a sandbox, and try again.",
  over_quota:
    "Remove something that you no longer need, or ask the host's owner for a larger quota.",
  busy: "Try again in a moment.",
  no_space: "Free some disk space, and try again.",
  damaged: "Run ‘unclone snapshot verify’ to see what else is damaged.",
  guest_failed: "The sandbox's events and boot log may say why.",
  timeout: "The guest may be overloaded. Look at its graphs, and try again.",
  unavailable: "Try again in a moment.",
  internal: "The daemon's log has the details, and ‘unclone doctor’ checks the host.",
};

/** The rules that can refuse a copy, by the words that the daemon names them with. */
const POLICY_ADVICE: [RegExp, string][] = [
  [
    /max_live|max_restores/,
    "Raise the checkpoint's limit, or remove a sandbox that descends from it.",
  ],
  [
    /allow_secrets/,
    "End the process that holds the secret, or allow the copy under “More options”.",
  ],
  [/allow_uncovered/, "End that process, or allow the shared generator under “More options”."],
  [/copyable/, "That ban is never lifted. Start a new sandbox from the template instead."],
];

function adviceFor(error: Error): string | undefined {
  if (!(error instanceof ApiError)) return undefined;
  if (error.code !== "policy_refused") return ADVICE[error.code];
  return POLICY_ADVICE.find(([rule]) => rule.test(error.message))?.[1];
}

export function Failure({ error, retry }: { error: Error; retry?: () => void }) {
  const advice = adviceFor(error);
  return (
    <div class="note bad" role="alert">
      <Icon name="alert" />
      <div>
        <p class="message">{error.message}</p>
        {advice && <p class="advice">{advice}</p>}
      </div>
      {retry && <Button label="Try again" run={retry} />}
    </div>
  );
}

export function Spinner({ children = "Loading…" }: { children?: ComponentChildren }) {
  return (
    <p class="nothing" role="status">
      <span class="spinner" /> {children}
    </p>
  );
}

/** Shows a value once it has loaded. A later failure appears above the last value. */
export function Await<T>({
  loaded,
  children,
}: {
  loaded: Loaded<T>;
  children: (value: T) => ComponentChildren;
}) {
  return (
    <>
      {loaded.error && <Failure error={loaded.error} retry={loaded.reload} />}
      {loaded.value === undefined ? !loaded.error && <Spinner /> : children(loaded.value)}
    </>
  );
}
