// Volumes, and the files of one.
import { useCapacity, useTenantQuery } from "../api/caller";
import { call, list, path } from "../api/http";
import { useLoad } from "../api/load";
import type { Volume } from "../api/types";
import { FileBrowser } from "../files/browser";
import { MIB, sandboxes, size } from "../format";
import { href } from "../router";
import { Button, IconButton } from "../ui/button";
import { ask, askToRemove } from "../ui/dialog";
import { Await } from "../ui/failure";
import { Input } from "../ui/form";
import { Empty, Page } from "../ui/layout";
import { Table } from "../ui/table";
import { Badge, Meter, SandboxLink, Time } from "../ui/values";

const SIZE_FIELD = { label: "Size in MiB", name: "size", type: "number", min: 1 };

function askForVolume(): void {
  ask({
    title: "New volume",
    verb: "Create",
    body: (
      <div class="pair">
        <Input label="Name" name="name" required />
        <Input {...SIZE_FIELD} placeholder="the host's default" />
      </div>
    ),
    run: (answers) =>
      call("POST", "/volumes", {
        json: { name: answers.text("name"), size_mib: answers.number("size") },
      }),
  });
}

function Use({ of: { name, used_bytes, size_mib } }: { of: Volume }) {
  if (used_bytes === null) return <>{size(size_mib * MIB)}</>;
  return (
    <div class="row">
      <Meter label={`Use of ${name}`} used={used_bytes} limit={size_mib * MIB} />
      {size(used_bytes)} of {size(size_mib * MIB)}
    </div>
  );
}

export function VolumesPage() {
  const { owner, host } = useCapacity();
  const tenantOf = useTenantQuery();
  const loaded = useLoad("volumes", (signal) => list<Volume>("/volumes", { signal }), {
    every: 10,
    on: ({ type }) => type === "volume",
  });

  const resize = (volume: Volume) =>
    ask({
      title: `Resize ${volume.name}`,
      verb: "Save",
      body: <Input {...SIZE_FIELD} defaultValue={String(volume.size_mib)} required />,
      run: (answers) =>
        call("PUT", path`/volumes/${volume.name}/size`, {
          query: tenantOf(volume),
          json: { size_mib: answers.number("size") },
        }),
    });
  const remove = (volume: Volume) =>
    askToRemove(`the volume ${volume.name}`, "Its files are lost for good.", () =>
      call("DELETE", path`/volumes/${volume.name}`, { query: tenantOf(volume) }),
    );
  return (
    <Page
      title="Volumes"
      about="Folders that outlive sandboxes, and are in no snapshot."
      actions={<Button label="New volume" icon="plus" tone="primary" run={askForVolume} />}
    >
      <div class="card">
        <Await loaded={loaded}>
          {(volumes) => (
            <Table
              rows={volumes}
              keyOf={({ id }) => id}
              wide="Name"
              columns={{
                Name: ({ tenant, name, problem }) => (
                  <div class="row">
                    <a href={href("volumes", tenant, name)}>{name}</a>
                    {problem && <Badge tone="bad">{problem}</Badge>}
                  </div>
                ),
                Tenant: owner && (({ tenant }) => tenant),
                Node: Boolean(host?.fleet) && (({ node }) => node),
                Used: (volume) => <Use of={volume} />,
                "Mounted by": ({ sandboxes: [first, ...others] }) =>
                  first && others.length === 0 ? (
                    <SandboxLink id={first} />
                  ) : first ? (
                    sandboxes(others.length + 1)
                  ) : (
                    "none"
                  ),
                Created: ({ created_at }) => <Time at={created_at} />,
              }}
              actions={(volume) => (
                <>
                  <IconButton label="Resize" icon="edit" run={() => resize(volume)} />
                  <IconButton
                    label="Remove"
                    icon="remove"
                    tone="danger"
                    run={() => remove(volume)}
                  />
                </>
              )}
              empty={
                <Empty icon="volume" title="No volumes yet">
                  Make one, and mount it when you create a sandbox.
                </Empty>
              }
            />
          )}
        </Await>
      </div>
    </Page>
  );
}

export function VolumePage({
  tenant,
  name,
  rest,
}: {
  tenant: string;
  name: string;
  rest: string[];
}) {
  const whose = useTenantQuery()({ tenant });
  return (
    <Page title={name} about="The volume's files.">
      <FileBrowser
        api={path`/volumes/${name}/files`}
        page={href("volumes", tenant, name)}
        segments={rest}
        {...whose}
      />
    </Page>
  );
}
