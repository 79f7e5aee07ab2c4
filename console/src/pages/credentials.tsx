import { useCapacity, useTenantQuery } from "../api/caller";
import { call, list, path } from "../api/http";
import { useLoad } from "../api/load";
import type { Credential } from "../api/types";
import { Button, IconButton } from "../ui/button";
import { ask, askToRemove } from "../ui/dialog";
import { Await } from "../ui/failure";
import { Input, More } from "../ui/form";
import { Empty, Page } from "../ui/layout";
import { Table } from "../ui/table";
import { Time } from "../ui/values";

function ValueField() {
  return (
    <Input
      label="Value"
      name="value"
      type="password"
      autocomplete="new-password"
      required
      hint="It is stored encrypted, and never shown again."
    />
  );
}

function askForCredential(taken: string[]): void {
  ask({
    title: "New credential",
    verb: "Save",
    body: (
      <>
        <div class="pair">
          <Input label="Name" name="name" required placeholder="openai" />
          <Input label="Variable" name="env" placeholder="OPENAI_API_KEY" />
        </div>
        <Input
          label="Hosts"
          name="hosts"
          required
          placeholder="api.openai.com"
          hint="It goes only to these: names, *.DOMAIN or addresses."
        />
        <ValueField />
        <More>
          <div class="pair">
            <Input label="Only with the methods" name="methods" placeholder="GET, POST" />
            <Input label="Only below the paths" name="paths" placeholder="/v1" />
            <Input label="Always set the header" name="header" placeholder="Authorization" />
            <Input label="With the prefix" name="prefix" placeholder="Bearer " />
          </div>
        </More>
      </>
    ),
    async run(answers) {
      const name = answers.text("name") ?? "";
      if (taken.includes(name.toLowerCase()))
        throw new Error(
          `There is a credential ${name} already. Give it a new value, or remove it first.`,
        );
      const json = {
        value: answers.exact("value"),
        hosts: answers.words("hosts"),
        env: answers.text("env"),
        methods: answers.words("methods"),
        paths: answers.words("paths"),
        header: answers.text("header"),
        prefix: answers.exact("prefix") || undefined,
      };
      await call("PUT", path`/credentials/${name}`, { json });
    },
  });
}

export function CredentialsPage() {
  const { owner, tenant } = useCapacity();
  const tenantOf = useTenantQuery();
  const load = (signal: AbortSignal) => list<Credential>("/credentials", { signal });
  const loaded = useLoad("credentials", load, {
    every: 30,
    on: ({ type }) => type === "credential",
  });
  const own = (loaded.value ?? [])
    .filter((one) => one.tenant === tenant)
    .map(({ name }) => name.toLowerCase());

  const rotate = (one: Credential) =>
    ask({
      title: `New value for ${one.name}`,
      verb: "Save",
      body: <ValueField />,
      run: (answers) =>
        call("PUT", path`/credentials/${one.name}`, {
          query: tenantOf(one),
          json: { value: answers.exact("value") },
        }),
    });
  const remove = (one: Credential) =>
    askToRemove(`the credential ${one.name}`, "Every sandbox that has it loses it at once.", () =>
      call("DELETE", path`/credentials/${one.name}`, { query: tenantOf(one) }),
    );
  return (
    <Page
      title="Credentials"
      about="API keys that the host adds to a sandbox's requests. The guest never has them."
      actions={
        <Button
          label="New credential"
          icon="plus"
          tone="primary"
          run={() => askForCredential(own)}
        />
      }
    >
      <div class="card">
        <Await loaded={loaded}>
          {(credentials) => (
            <Table
              rows={credentials}
              keyOf={(one) => `${one.tenant}/${one.name}`}
              wide="Goes to"
              columns={{
                Name: ({ name }) => <strong>{name}</strong>,
                Tenant: owner && ((one) => one.tenant),
                "Goes to": ({ hosts, methods, paths }) => (
                  <>
                    {hosts.join(", ")} <span class="about">{[...methods, ...paths].join(" ")}</span>
                  </>
                ),
                "Used as": ({ env, header, placeholder }) => (
                  <span class="mono">{env ?? header ?? placeholder}</span>
                ),
                Version: ({ version }) => version,
                Updated: ({ updated_at }) => <Time at={updated_at} />,
              }}
              actions={(one) => (
                <>
                  <IconButton label="New value" icon="edit" run={() => rotate(one)} />
                  <IconButton label="Remove" icon="remove" tone="danger" run={() => remove(one)} />
                </>
              )}
              empty={
                <Empty icon="credential" title="No credentials yet">
                  Add one, and grant it when you create a sandbox. No fork or snapshot will hold it.
                </Empty>
              }
            />
          )}
        </Await>
      </div>
    </Page>
  );
}
