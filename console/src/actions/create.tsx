// Starts a sandbox from a template or a checkpoint.
import { useCapacity } from "../api/caller";
import { call, list, path } from "../api/http";
import { useLoad } from "../api/load";
import type { Credential, Sandbox, Snapshot, Template, Volume } from "../api/types";
import { selection } from "../tree/selection";
import { ask } from "../ui/dialog";
import { type Answers, Check, Input, More, Select } from "../ui/form";
import { Note } from "../ui/layout";
import { tell, tellFailure } from "../ui/toasts";
import { SandboxLink } from "../ui/values";
import { CopyOptions, copyOptions, LabelsField, LIFETIMES } from "./copy-options";

const MOUNTS = "/mnt";

function TemplateField({ name }: { name: string }) {
  const templates = useLoad("templates", (signal) => list<Template>("/templates", { signal }));
  return (
    <>
      <Input
        label="Template"
        name="template"
        list="templates"
        defaultValue={name}
        required
        hint="A name, NAME:TAG or docker://IMAGE. The first use of an image, or of base, can take minutes."
      />
      <datalist id="templates">
        {templates.value?.map((template) => (
          <option value={template.name} />
        ))}
      </datalist>
    </>
  );
}

/** A box for each of the caller's own volumes or credentials. */
function Grants({
  kind,
  label,
}: {
  kind: "volumes" | "credentials";
  label: (name: string) => string;
}) {
  const { tenant } = useCapacity();
  const { value = [] } = useLoad(kind, (signal) =>
    list<Volume | Credential>(`/${kind}`, { signal }),
  );
  const own = value.filter((one) => one.tenant === tenant);
  return own.map(({ name }) => <Check key={name} name={kind} value={name} label={label(name)} />);
}

function Fields() {
  return (
    <>
      <div class="pair">
        <Input label="Name" name="name" placeholder="optional" autofocus />
        <Select label="Expires" name="ttl" options={[["", "never"], ...LIFETIMES.slice(0, -1)]} />
      </div>
      <LabelsField />
      <More>
        <Grants kind="volumes" label={(name) => `Mount the volume ${name} at ${MOUNTS}/${name}`} />
        <Grants kind="credentials" label={(name) => `Grant the credential ${name}`} />
        <CopyOptions />
      </More>
    </>
  );
}

async function create(
  origin: { template?: string; snapshot?: string },
  answers: Answers,
): Promise<void> {
  const json = {
    ...origin,
    ...copyOptions(answers),
    name: answers.text("name"),
    volumes: answers.ticked("volumes").map((name) => ({ name, path: `${MOUNTS}/${name}` })),
    credentials: answers.ticked("credentials"),
  };
  const sandbox = await call<Sandbox>("POST", "/sandboxes", { json });
  selection.set(sandbox.id);
  tell(
    <>
      Started <SandboxLink {...sandbox} />.
    </>,
    sandbox.warnings,
  );
}

export function askToCreate(template = "base"): void {
  ask({
    title: "New sandbox",
    verb: "Create",
    body: (
      <>
        <TemplateField name={template} />
        <Fields />
      </>
    ),
    run: (answers) => create({ template: answers.text("template") }, answers),
  });
}

export function askToBranch({ id, policy, descendants }: Snapshot): void {
  const needed = descendants.length + 1;
  ask({
    title: `New sandbox from ${id}`,
    verb: "Create",
    body: (
      <>
        {policy.max_live !== null && needed > policy.max_live && (
          <Note>
            <p>
              This checkpoint allows no more live descendants than the {policy.max_live} that it
              has. The limit keeps state such as a one-time token from running twice.
            </p>
            <Check name="raise" label={`Raise the limit to ${needed}`} />
          </Note>
        )}
        <Fields />
      </>
    ),
    async run(answers) {
      if (!answers.flag("raise")) return create({ snapshot: id }, answers);
      const allow = (max_live: number | null) =>
        call("POST", path`/snapshots/${id}/limits`, { json: { max_live } });
      await allow(needed);
      try {
        await create({ snapshot: id }, answers);
      } catch (failure) {
        await allow(policy.max_live).catch(tellFailure);
        throw failure;
      }
    },
  });
}
