// A sandbox's page, and its tabs.
import type { ComponentType } from "preact";
import { askToResume, sandboxActions } from "../actions/sandbox";
import { call, hasCode, path, request } from "../api/http";
import { useLoad } from "../api/load";
import type { Sandbox } from "../api/types";
import { FileBrowser } from "../files/browser";
import { nameOf, shape } from "../format";
import { EventList } from "../pages/events";
import { go, href } from "../router";
import { selection } from "../tree/selection";
import { Button } from "../ui/button";
import { Await } from "../ui/failure";
import { Card, Empty, Page } from "../ui/layout";
import { Log, withoutEscapes } from "../ui/log";
import { State } from "../ui/values";
import { Changes } from "./changes";
import { SandboxNotes } from "./facts";
import { Overview } from "./overview";
import { Ports } from "./ports";
import { Processes } from "./processes";
import { Renewal } from "./renewal";
import { TerminalTab } from "./terminal";

interface TabProps {
  sandbox: Sandbox;
  /** The address's segments after the tab's. */
  rest: string[];
}

function Files({ sandbox: { id }, rest }: TabProps) {
  return (
    <FileBrowser
      api={path`/sandboxes/${id}/files`}
      page={href("sandboxes", id, "files")}
      segments={rest}
    />
  );
}

function BootLog({ sandbox: { id } }: TabProps) {
  const load = async (signal: AbortSignal) =>
    (await request("GET", path`/sandboxes/${id}/logs`, { signal })).text();
  return (
    <Card title="Boot log" about="The last 64 KiB that the guest wrote to its serial console.">
      <Await loaded={useLoad(id, load, { every: 5 })}>
        {(text) => (
          <Log label="Boot log">{withoutEscapes(text) || "The guest has written nothing."}</Log>
        )}
      </Await>
    </Card>
  );
}

const TABS: { name: string; label: string; Tab: ComponentType<TabProps>; needsVm?: boolean }[] = [
  { name: "", label: "Overview", Tab: Overview },
  { name: "terminal", label: "Terminal", Tab: TerminalTab, needsVm: true },
  { name: "files", label: "Files", Tab: Files, needsVm: true },
  { name: "changes", label: "Changes", Tab: Changes },
  { name: "processes", label: "Processes", Tab: Processes, needsVm: true },
  { name: "ports", label: "Ports", Tab: Ports },
  { name: "events", label: "Events", Tab: ({ sandbox }) => <EventList sandbox={sandbox.id} /> },
  { name: "renewal", label: "Renewal", Tab: Renewal },
  { name: "log", label: "Boot log", Tab: BootLog },
];

function Stopped({ sandbox }: { sandbox: Sandbox }) {
  const resume = (
    <Button label="Resume it" icon="resume" tone="primary" run={() => askToResume(sandbox)} />
  );
  return (
    <div class="card">
      <Empty
        icon="park"
        title={`This sandbox is ${sandbox.state}`}
        actions={sandbox.state !== "starting" && resume}
      >
        Its terminal, files and processes need it to run.
      </Empty>
    </div>
  );
}

function Tabs({ sandbox, rest: [name = "", ...rest] }: TabProps) {
  const { Tab, needsVm } = TABS.find((tab) => tab.name === name) ?? { Tab: Overview };
  return (
    <Page
      title={nameOf(sandbox)}
      badge={<State of={sandbox} />}
      about={[sandbox.name && sandbox.id, sandbox.template, shape(sandbox)]
        .filter(Boolean)
        .join(" · ")}
      actions={sandboxActions(sandbox).map((action) => (
        <Button key={action.label} {...action} shortcut={undefined} />
      ))}
    >
      <nav class="tabs" aria-label="Parts of the sandbox">
        {TABS.map((tab) => (
          <a
            key={tab.name}
            href={href("sandboxes", sandbox.id, tab.name)}
            aria-current={tab.Tab === Tab ? "page" : undefined}
          >
            {tab.label}
          </a>
        ))}
      </nav>
      <SandboxNotes of={sandbox} />
      {needsVm && sandbox.state !== "running" ? (
        <Stopped sandbox={sandbox} />
      ) : (
        <Tab sandbox={sandbox} rest={rest} />
      )}
    </Page>
  );
}

/** `name` is an ID, the start of one, or a name. */
export function SandboxPage({ name, rest }: { name: string; rest: string[] }) {
  let id = name;
  const load = async (signal: AbortSignal) => {
    const sandbox = await call<Sandbox>("GET", path`/sandboxes/${name}`, { signal });
    selection.set((id = sandbox.id));
    return sandbox;
  };
  const loaded = useLoad(name, load, { every: 5, on: (event) => event.sandbox === id });
  if (!hasCode(loaded.error, "not_found", "invalid_request"))
    return (
      <Await loaded={loaded}>
        {(sandbox) => <Tabs key={sandbox.id} sandbox={sandbox} rest={rest} />}
      </Await>
    );
  return (
    <Page title={name}>
      <div class="card">
        <Empty
          icon="sandbox"
          title="This sandbox is not here"
          actions={<Button label="See all sandboxes" run={() => go()} />}
        >
          {loaded.error.message}
        </Empty>
      </div>
    </Page>
  );
}
