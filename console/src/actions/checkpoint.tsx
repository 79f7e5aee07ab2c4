// Taking a checkpoint, and what can be done with one.
import { call, path } from "../api/http";
import type { Sandbox, Snapshot } from "../api/types";
import { nameOf } from "../format";
import type { Action } from "../ui/button";
import { ask, askToRemove } from "../ui/dialog";
import { type Answers, Check, Input, More, Select } from "../ui/form";
import { tell } from "../ui/toasts";
import { lifetime, LIFETIMES } from "./copy-options";
import { askToBranch } from "./create";
import { askToRollBack } from "./rollback";

function Limits({ policy, expiry }: { policy: Partial<Snapshot["policy"]>; expiry: string }) {
  const limit = { type: "number", min: 1, placeholder: "any number" };
  return (
    <>
      <Input
        {...limit}
        label="Live descendants"
        name="max_live"
        defaultValue={String(policy.max_live ?? "")}
        hint="The sandbox itself is one. With 1 it can roll back, and no other can start from the checkpoint. Empty is no limit."
      />
      <div class="pair">
        <Input
          {...limit}
          label="Restores in all"
          name="max_restores"
          defaultValue={String(policy.max_restores ?? "")}
        />
        <Select label="Expires" name="ttl" options={[["", expiry], ...LIFETIMES]} />
      </div>
    </>
  );
}

function limits(answers: Answers) {
  return {
    max_live: answers.number("max_live") ?? null,
    max_restores: answers.number("max_restores") ?? null,
    ttl_seconds: lifetime(answers),
  };
}

export function askToCheckpoint(sandbox: Sandbox): void {
  ask({
    title: `Checkpoint ${nameOf(sandbox)}`,
    verb: "Checkpoint",
    body: (
      <>
        <p>Stores its memory and disk as they are now, while it runs on.</p>
        <Limits policy={{ max_live: 1 }} expiry="by the host's setting" />
        <More>
          <Check
            name="cold"
            label="Store the disk alone"
            hint="Every start from the checkpoint is a boot."
          />
          <Check
            name="no_copies"
            label="Forbid its descendants to fork"
            hint="This ban cannot be lifted."
          />
        </More>
      </>
    ),
    async run(answers) {
      const json = {
        ...limits(answers),
        cold: answers.flag("cold"),
        copyable: !answers.flag("no_copies"),
      };
      const { id, warnings } = await call<Snapshot>(
        "POST",
        path`/sandboxes/${sandbox.id}/checkpoint`,
        { json },
      );
      tell(`Stored the checkpoint ${id}.`, warnings);
    },
  });
}

function askForLimits({ id, policy }: Snapshot): void {
  ask({
    title: `Limits of ${id}`,
    verb: "Save",
    body: <Limits policy={policy} expiry="as before" />,
    run: (answers) => call("POST", path`/snapshots/${id}/limits`, { json: limits(answers) }),
  });
}

/** `source` is the sandbox that took it, if that still exists. */
export function checkpointActions(snapshot: Snapshot, source?: Sandbox): Action[] {
  const remove = () =>
    askToRemove(
      `the checkpoint ${snapshot.id}`,
      "Nothing can return to it or start from it again. Its descendants run on.",
      () => call("DELETE", path`/snapshots/${snapshot.id}`),
    );
  const actions: (Action | undefined)[] = [
    source && {
      label: "Roll back",
      icon: "rollback",
      shortcut: "r",
      run: () => askToRollBack(source, snapshot.id),
    },
    { label: "Branch", icon: "plus", shortcut: "n", run: () => askToBranch(snapshot) },
    { label: "Limits", icon: "edit", shortcut: "l", run: () => askForLimits(snapshot) },
    { label: "Remove", icon: "remove", tone: "danger", shortcut: "Delete", run: remove },
  ];
  return actions.filter((action) => action !== undefined);
}
