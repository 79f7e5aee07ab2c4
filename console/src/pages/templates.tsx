// Templates, and the builds of each.
import { askToCreate } from "../actions/create";
import { useCapacity, useTenantQuery } from "../api/caller";
import { call, list, path } from "../api/http";
import { useLoad } from "../api/load";
import type { Template } from "../api/types";
import { shape } from "../format";
import { go } from "../router";
import { useStore } from "../store";
import { Button, IconButton } from "../ui/button";
import { ask, askToRemove } from "../ui/dialog";
import { Await } from "../ui/failure";
import { Empty, Page } from "../ui/layout";
import { Table } from "../ui/table";
import { Badge, Time } from "../ui/values";
import { build } from "./build";

function Tags({ of }: { of: Template }) {
  return (
    <span class="labels">
      {of.tags.map((tag) => (
        <span class="label">{tag}</span>
      ))}
    </span>
  );
}

function Builds({ name, query }: { name: string; query: { tenant?: string } }) {
  const loaded = useLoad(name, (signal) =>
    list<Template>(path`/templates/${name}/builds`, { query, signal }),
  );
  return (
    <div class="card">
      <Await loaded={loaded}>
        {(builds) => (
          <Table
            rows={builds}
            keyOf={({ build }) => build}
            wide="Tags"
            columns={{
              Generation: ({ generation }) => generation,
              Build: ({ build }) => <span class="mono">{build}</span>,
              Tags: (one) => <Tags of={one} />,
              Size: shape,
              Built: ({ created_at }) => <Time at={created_at} />,
            }}
            empty="It has no builds."
          />
        )}
      </Await>
    </div>
  );
}

export function TemplatesPage() {
  const { owner, tenant } = useCapacity();
  const tenantOf = useTenantQuery();
  const loaded = useLoad("templates", (signal) => list<Template>("/templates", { signal }), {
    every: 10,
    on: ({ type }) => type === "capture",
  });
  const label = useStore(build)?.stop ? "See the running build" : "Build a template";
  const startBuild = (
    <Button label={label} icon="plus" tone="primary" run={() => go("templates", "build")} />
  );

  const showBuilds = (one: Template) =>
    ask({
      title: `Builds of ${one.name}`,
      wide: true,
      body: <Builds name={one.name} query={tenantOf(one)} />,
    });
  const remove = (one: Template) =>
    askToRemove(`the template ${one.name}`, "All its builds go. Its sandboxes run on.", () =>
      call("DELETE", path`/templates/${one.name}`, { query: tenantOf(one) }),
    );
  return (
    <Page
      title="Templates"
      about="What a sandbox starts with: its files, and the programs that already run."
      actions={startBuild}
    >
      <div class="card">
        <Await loaded={loaded}>
          {(templates) => (
            <Table
              rows={templates}
              keyOf={(one) => `${one.tenant}/${one.name}`}
              wide="Name"
              columns={{
                Name: (one) => (
                  <div class="row">
                    <strong>{one.name}</strong>
                    {one.public && <Badge tone="accent">public</Badge>}
                    {!one.healthy && <Badge tone="bad">damaged: build it again</Badge>}
                  </div>
                ),
                Tags: (one) => <Tags of={one} />,
                Tenant: owner && ((one) => one.tenant),
                Size: shape,
                Pool: ({ pool }) => (pool.size > 0 ? `${pool.ready} of ${pool.size}` : "none"),
                Built: ({ created_at }) => <Time at={created_at} />,
              }}
              actions={(one) => (
                <>
                  {(one.public || one.tenant === tenant) && (
                    <Button label="New sandbox" run={() => askToCreate(one.name)} />
                  )}
                  {(owner || one.tenant === tenant) && (
                    <>
                      <Button label="Builds" run={() => showBuilds(one)} />
                      <IconButton
                        label="Remove"
                        icon="remove"
                        tone="danger"
                        run={() => remove(one)}
                      />
                    </>
                  )}
                </>
              )}
              empty={
                <Empty icon="template" title="No templates yet">
                  The template <code>base</code> is built when it is first used. Build your own from
                  a Dockerfile or a template file.
                </Empty>
              }
            />
          )}
        </Await>
      </div>
    </Page>
  );
}
