// What can be done with a sandbox. The tree and the sandbox's page offer the same.
import { call, hasCode, path } from "../api/http";
import type { Sandbox } from "../api/types";
import { count, nameOf, sandboxes } from "../format";
import { go, route } from "../router";
import type { Action } from "../ui/button";
import { ask, askToRemove } from "../ui/dialog";
import { Check, Input, More, Select } from "../ui/form";
import { tell } from "../ui/toasts";
import { askToCheckpoint } from "./checkpoint";
import { CopyOptions, copyOptions, LabelsField, lifetime, LIFETIMES } from "./copy-options";
import { askToRollBack } from "./rollback";

function askToFork(sandbox: Sandbox): void {
  ask({
    title: `Fork ${nameOf(sandbox)}`,
    verb: "Fork",
    body: (
      <>
        <p>Each copy runs on from this instant, with the same memory, processes and disk.</p>
        <div class="pair">
          <Input
            label="Copies"
            name="count"
            type="number"
            min={1}
            max={256}
            defaultValue="1"
            required
          />
          <Select label="Expires" name="ttl" options={[["", "as the parent does"], ...LIFETIMES]} />
        </div>
        <LabelsField hint="The copies have the parent's too." />
        <More>
          <CopyOptions />
        </More>
      </>
    ),
    async run(answers) {
      const json = { count: answers.number("count"), ...copyOptions(answers) };
      const made = await call<{ items: Sandbox[]; warnings?: string[] }>(
        "POST",
        path`/sandboxes/${sandbox.id}/fork`,
        { json },
      );
      tell(
        `Forked ${nameOf(sandbox)} into ${count(made.items.length, "copy", "copies")}.`,
        made.warnings,
      );
    },
  });
}

function askToSwitch(
  sandbox: Sandbox,
  operation: "park" | "resume",
  effect: string,
  cold?: [string, string],
): void {
  const verb = operation === "park" ? "Park" : "Resume";
  ask({
    title: `${verb} ${nameOf(sandbox)}`,
    verb,
    body: (
      <>
        <p>{effect}</p>
        {cold && <Check name="cold" label={cold[0]} hint={cold[1]} />}
      </>
    ),
    async run(answers) {
      const json = { cold: answers.flag("cold") };
      const { state, warnings } = await call<Sandbox>(
        "POST",
        path`/sandboxes/${sandbox.id}/${operation}`,
        { json },
      );
      tell(`${nameOf(sandbox)} is ${state}.`, warnings);
    },
  });
}

function askToPark(sandbox: Sandbox): void {
  askToSwitch(
    sandbox,
    "park",
    "Stores it and frees its memory. A resume continues where it stopped.",
    ["Store the disk alone", "Its processes end, and a resume boots it."],
  );
}

export function askToResume(sandbox: Sandbox): void {
  if (sandbox.state === "lost")
    return askToSwitch(sandbox, "resume", "Its memory is gone, so it boots from its disk.");
  askToSwitch(sandbox, "resume", "Continues it from what was stored.", [
    "Boot from its disk",
    "Its stored memory is given up, with its processes.",
  ]);
}

export function askForExpiry(sandbox: Sandbox): void {
  const outcomes: [string, string][] = [
    ["remove", "remove it"],
    ["park", "park it"],
    ["park-cold", "park its disk alone"],
  ];
  const isCurrent = ([outcome]: [string, string]) => Number(outcome === sandbox.on_expiry);
  ask({
    title: `Expiry of ${nameOf(sandbox)}`,
    verb: "Save",
    body: (
      <div class="pair">
        <Select label="Expires" name="ttl" options={[["", "as before"], ...LIFETIMES]} />
        <Select
          label="Then"
          name="on_expiry"
          options={outcomes.sort((a, b) => isCurrent(b) - isCurrent(a))}
        />
      </div>
    ),
    async run(answers) {
      let ttl_seconds = lifetime(answers);
      if (ttl_seconds === undefined) {
        const { expires_at } = await call<Sandbox>("GET", path`/sandboxes/${sandbox.id}`);
        ttl_seconds = expires_at ? Math.max(1, (Date.parse(expires_at) - Date.now()) / 1000) : null;
      }
      const json = { ttl_seconds, on_expiry: answers.text("on_expiry") };
      await call("POST", path`/sandboxes/${sandbox.id}/ttl`, { json });
    },
  });
}

export function askToRemoveAll(doomed: Sandbox[]): void {
  const what = doomed.length === 1 ? doomed.map(nameOf).join() : sandboxes(doomed.length);
  const tenants = [...new Set(doomed.map(({ tenant }) => tenant))].join(", ");
  const loss = `Tenant: ${tenants}. Memory and disk are lost for good. Checkpoints and forks stay.`;
  askToRemove(what, loss, async () => {
    for (const { id } of doomed) {
      await call("DELETE", path`/sandboxes/${id}`).catch(
        (error) => hasCode(error, "not_found") || Promise.reject(error),
      );
    }
    if (doomed.some(({ id, name }) => route.value[1] === id || route.value[1] === name)) go();
    tell(`Removed ${what}.`);
  });
}

export function sandboxActions(sandbox: Sandbox): Action[] {
  const rollBack: Action = {
    label: "Roll back",
    icon: "rollback",
    shortcut: "r",
    run: () => askToRollBack(sandbox),
  };
  const remove: Action = {
    label: "Remove",
    icon: "remove",
    tone: "danger",
    shortcut: "Delete",
    run: () => askToRemoveAll([sandbox]),
  };
  if (sandbox.state === "starting") return [remove];
  if (sandbox.state !== "running")
    return [
      { label: "Resume", icon: "resume", shortcut: "p", run: () => askToResume(sandbox) },
      rollBack,
      remove,
    ];
  return [
    { label: "Fork", icon: "fork", shortcut: "f", run: () => askToFork(sandbox) },
    { label: "Checkpoint", icon: "checkpoint", shortcut: "c", run: () => askToCheckpoint(sandbox) },
    rollBack,
    { label: "Park", icon: "park", shortcut: "p", run: () => askToPark(sandbox) },
    remove,
  ];
}
