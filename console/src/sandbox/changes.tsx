// The files that differ from a checkpoint's or the template's.
import { useState } from "preact/hooks";
import { checkpointsOf } from "../actions/rollback";
import { call, path } from "../api/http";
import { useLoad } from "../api/load";
import type { Diff, Sandbox } from "../api/types";
import { encodePath } from "../files/paths";
import { printable, size } from "../format";
import { href } from "../router";
import { Button } from "../ui/button";
import { Await } from "../ui/failure";
import { Card, Note } from "../ui/layout";
import { Table } from "../ui/table";
import { Badge } from "../ui/values";

const MOST = 20_000;
const TONES = { added: "good", changed: "warn", removed: "bad" } as const;

function Comparison({
  sandbox,
  checkpoints,
}: {
  sandbox: Sandbox;
  checkpoints: [string, string][];
}) {
  // A checkpoint of another sandbox counts too, if this one started from it.
  const origin = sandbox.lineage?.find(
    ({ kind, source }) => kind === "checkpoint" && source !== sandbox.id,
  );
  const bases = [
    ...checkpoints,
    ...(origin ? [[origin.id, `${origin.id}, an ancestor`]] : []),
    ["", "the template"],
  ];
  const [snapshot, setSnapshot] = useState(
    checkpoints.some(([id]) => id === sandbox.snapshot) ? sandbox.snapshot : "",
  );
  const [folder, setFolder] = useState("");
  // A comparison pauses the sandbox for a moment, so it is not repeated unasked.
  const diff = useLoad(`${snapshot} ${folder}`, (signal) =>
    call<Diff>("GET", path`/sandboxes/${sandbox.id}/diff`, {
      query: { snapshot, path: folder, limit: MOST },
      signal,
    }),
  );

  const pathOf = (file: Diff["items"][number]) => {
    const text = printable(file.path) + (file.type === "directory" ? "/" : "");
    const target = href("sandboxes", sandbox.id, "files") + encodePath(file.path, file.path_base64);
    return (
      <span class="mono">
        {file.change === "removed" || sandbox.state !== "running" ? (
          text
        ) : (
          <a href={target}>{text}</a>
        )}
      </span>
    );
  };
  return (
    <Card
      title="Changed files"
      actions={
        <>
          <input
            aria-label="Only below"
            placeholder="Only below, such as /srv"
            onChange={(edit) => setFolder(edit.currentTarget.value.trim())}
          />
          <select
            aria-label="Since"
            value={snapshot}
            onChange={(edit) => setSnapshot(edit.currentTarget.value)}
          >
            {bases.map(([id, text]) => (
              <option key={id} value={id}>
                Since {text}
              </option>
            ))}
          </select>
          <Button label="Compare again" run={diff.reload} />
        </>
      }
    >
      <Await loaded={diff}>
        {({ items, truncated, warnings = [] }) => (
          <>
            {warnings.map((warning) => (
              <Note>{warning}</Note>
            ))}
            {truncated && (
              <Note>
                There are more changes than these. Keep to one folder, or use ‘unclone diff’.
              </Note>
            )}
            <Table
              rows={items}
              keyOf={(file) => file.path_base64 ?? file.path}
              wide="Path"
              columns={{
                Change: ({ change }) => <Badge tone={TONES[change]}>{change}</Badge>,
                Path: pathOf,
                Size: (file) => file.type === "file" && size(file.size),
              }}
              empty="No file has changed."
            />
          </>
        )}
      </Await>
    </Card>
  );
}

export function Changes({ sandbox }: { sandbox: Sandbox }) {
  const loaded = useLoad(sandbox.snapshot, (signal) => checkpointsOf(sandbox, signal));
  return (
    <Await loaded={loaded}>
      {(checkpoints) => <Comparison sandbox={sandbox} checkpoints={checkpoints} />}
    </Await>
  );
}
