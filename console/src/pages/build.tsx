// Builds a template from pasted text, and shows the log as it grows.
import { askToCreate } from "../actions/create";
import { Job } from "../api/job";
import type { BuildLine } from "../api/types";
import { tarOf } from "../files/tar";
import { Store, useStore } from "../store";
import { Button } from "../ui/button";
import { Answers, Check, Choices, Field, Input } from "../ui/form";
import { Card, Note, Page } from "../ui/layout";
import { JobLog } from "../ui/log";

export const build = new Job<BuildLine>("/templates", "template");

const EXAMPLES = {
  "template file":
    'name = "web"\nrun = ["mkdir -p /srv && echo hello > /srv/index.html"]\n\n[[start]]\ncommand = "python3 -m http.server 8000 -d /srv"\n',
  Dockerfile: "FROM python:3.12-slim\nRUN pip install flask\n",
};
type Kind = keyof typeof EXAMPLES;

/** What was typed lasts while the user visits other pages. */
const draft = new Store({ kind: "template file" as Kind, name: "", texts: EXAMPLES });

function start(event: SubmitEvent): void {
  event.preventDefault();
  const { kind, name, texts } = draft.value;
  const cache = !new Answers(event.target as HTMLFormElement).flag("no_cache");
  if (kind === "template file") return void build.run({ json: { file: texts[kind], cache } });
  const head = JSON.stringify({ dockerfile: "Dockerfile", name: name.trim(), cache });
  void build.run({ body: new Blob([head, tarOf("Dockerfile", texts[kind])]) });
}

export function BuildPage() {
  const { kind, name, texts } = useStore(draft);
  const edit = (change: Partial<typeof draft.value>) => draft.set({ ...draft.value, ...change });
  const progress = useStore(build);
  const built = progress?.result?.template;
  return (
    <Page
      title="Build a template"
      about="A name that exists is replaced, but only if the build succeeds."
    >
      <div class="tiles">
        <Card
          title="Recipe"
          actions={
            <Choices
              label="Kind"
              all={Object.keys(EXAMPLES) as Kind[]}
              chosen={kind}
              choose={(kind) => edit({ kind })}
            />
          }
        >
          <form class="stack padded" onSubmit={start}>
            {kind === "Dockerfile" && (
              <Input
                label="Name"
                required
                value={name}
                onInput={(typed) => edit({ name: typed.currentTarget.value })}
              />
            )}
            <Field label="Text" hint="To copy files into a template, use ‘unclone template build’.">
              <textarea
                rows={14}
                required
                spellcheck={false}
                value={texts[kind]}
                onInput={(typed) =>
                  edit({ texts: { ...texts, [kind]: typed.currentTarget.value } })
                }
              />
            </Field>
            <div class="row spread">
              <Check name="no_cache" label="Run every step, without the cache" />
              <button class="button primary" disabled={Boolean(progress?.stop)}>
                Build
              </button>
            </div>
          </form>
        </Card>
        <Card
          title="Log"
          actions={progress?.stop && <Button label="Stop" tone="danger" run={progress.stop} />}
        >
          {progress ? (
            <JobLog label="Build log" progress={progress} />
          ) : (
            <p class="nothing">The build's steps and output will appear here.</p>
          )}
          {built && (
            <Note tone="good">
              <div class="row spread">
                Built {built.name}, generation {built.generation}.
                <Button label="New sandbox" run={() => askToCreate(built.name)} />
              </div>
            </Note>
          )}
        </Card>
      </div>
    </Page>
  );
}
