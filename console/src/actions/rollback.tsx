import { call, list, path } from "../api/http";
import { useLoad } from "../api/load";
import type { Sandbox, Snapshot } from "../api/types";
import { duration, nameOf } from "../format";
import { ask } from "../ui/dialog";
import { Await } from "../ui/failure";
import { Check, Select } from "../ui/form";
import { tell } from "../ui/toasts";

/** The sandbox's own, newest first, as the options of a list. */
export async function checkpointsOf(
  { id }: Sandbox,
  signal: AbortSignal,
): Promise<[string, string][]> {
  return (await list<Snapshot>("/snapshots", { signal }))
    .filter(({ kind, stored, source }) => kind === "checkpoint" && stored && source === id)
    .map((one): [string, string] => [
      one.id,
      `${one.id}, taken ${duration(Date.now() - Date.parse(one.created_at))} ago`,
    ])
    .reverse();
}

function CheckpointField({ of }: { of: Sandbox }) {
  const loaded = useLoad(of.id, (signal) => checkpointsOf(of, signal));
  return (
    <Await loaded={loaded}>
      {(options) =>
        options.length > 0 ? (
          <Select label="Checkpoint" name="snapshot" options={options} />
        ) : (
          <p>This sandbox has no checkpoint of its own yet.</p>
        )
      }
    </Await>
  );
}

/** Without `checkpoint`, the user picks one. */
export function askToRollBack(sandbox: Sandbox, checkpoint?: string): void {
  ask({
    title: `Roll back ${nameOf(sandbox)}?`,
    verb: "Roll back",
    danger: true,
    body: (
      <>
        <p>
          Its memory and disk return to {checkpoint ?? "the checkpoint"}. What it has done since
          then is lost.
        </p>
        {!checkpoint && <CheckpointField of={sandbox} />}
        <Check
          name="cold"
          label="Boot from the checkpoint's disk"
          hint="The checkpoint's memory is not used."
        />
      </>
    ),
    async run(answers) {
      const snapshot = checkpoint ?? answers.text("snapshot");
      if (!snapshot)
        throw new Error("Take a checkpoint first. A sandbox can return only to one of its own.");
      const json = { snapshot, cold: answers.flag("cold") };
      const { warnings } = await call<Sandbox>("POST", path`/sandboxes/${sandbox.id}/rollback`, {
        json,
      });
      tell(`Rolled back ${nameOf(sandbox)}.`, warnings);
    },
  });
}
