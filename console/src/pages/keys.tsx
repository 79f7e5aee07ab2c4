import { call, list, path } from "../api/http";
import { useLoad } from "../api/load";
import type { Key } from "../api/types";
import { Button, IconButton } from "../ui/button";
import { ask, askToRemove } from "../ui/dialog";
import { Await } from "../ui/failure";
import { Check, Input } from "../ui/form";
import { Empty, Page } from "../ui/layout";
import { Table } from "../ui/table";
import { Badge, Copyable, Time } from "../ui/values";

function askForKey(): void {
  ask({
    title: "New key",
    verb: "Create",
    body: (
      <>
        <Input
          label="Tenant"
          name="tenant"
          placeholder="default"
          hint="A new name makes a new tenant."
        />
        <Check
          name="metrics"
          label="Only for metrics"
          hint="It reads the host's metrics, and belongs to no tenant."
        />
      </>
    ),
    async run(answers) {
      const json = { tenant: answers.text("tenant"), metrics: answers.flag("metrics") };
      const { key = "" } = await call<Key>("POST", "/keys", { json });
      const body = (
        <>
          <p>Copy it now. The daemon keeps only its digest, and cannot show it again.</p>
          <Copyable text={key} />
        </>
      );
      ask({ title: "Your new key", body });
    },
  });
}

function remove({ id }: Key): void {
  askToRemove(
    id,
    "It stops working at once, with every token and login that was obtained with it.",
    () => call("DELETE", path`/keys/${id}`),
  );
}

export function KeysPage() {
  const loaded = useLoad("keys", (signal) => list<Key>("/keys", { signal }), { every: 10 });
  return (
    <Page
      title="Keys"
      about="Each key lets a program or a person act as one tenant."
      actions={<Button label="New key" icon="plus" tone="primary" run={askForKey} />}
    >
      <div class="card">
        <Await loaded={loaded}>
          {(keys) => (
            <Table
              rows={keys}
              keyOf={({ id }) => id}
              wide="Tenant"
              columns={{
                Key: ({ id }) => <span class="mono">{id}</span>,
                Tenant: ({ tenant, metrics }) => (metrics ? <Badge>metrics only</Badge> : tenant),
                Created: ({ created_at }) => <Time at={created_at} />,
              }}
              actions={(key) => (
                <IconButton label="Remove" icon="remove" tone="danger" run={() => remove(key)} />
              )}
              empty={
                <Empty icon="key" title="No keys yet">
                  You need none on this host. Make one for each person or program that calls it over
                  the network.
                </Empty>
              }
            />
          )}
        </Await>
      </div>
    </Page>
  );
}
