// A sandbox's ports. A guest's page opens only in a tab of its own, under the port's own host name.
import { call, list, path, request } from "../api/http";
import { useLoad } from "../api/load";
import type { Port, Sandbox } from "../api/types";
import { readStart } from "../files/transfer";
import { Button, IconButton } from "../ui/button";
import { ask } from "../ui/dialog";
import { Await } from "../ui/failure";
import { Answers, Check } from "../ui/form";
import { Card } from "../ui/layout";
import { Table } from "../ui/table";
import { attempt } from "../ui/toasts";
import { Badge, Copyable } from "../ui/values";

const MOST_LISTENERS = 32;
/** A row of /proc/net/tcp in the state 0A, and its local port. The kernel puts such rows first. */
const LISTENER = /^ *\d+: \w+:(\w{4}) \w+:\w{4} 0A/gm;

async function listeningPorts(id: string, signal: AbortSignal): Promise<number[]> {
  let tables = "";
  for (const table of ["/proc/net/tcp", "/proc/net/tcp6"]) {
    // A guest may lack either, and the rules are still worth showing.
    tables += await request("GET", path`/sandboxes/${id}/files`, { query: { path: table }, signal })
      .then(async (response) => new TextDecoder().decode(await readStart(response, 64 * 1024)))
      .catch(() => "");
  }
  const ports = [...tables.matchAll(LISTENER)].map(([, port = ""]) => parseInt(port, 16));
  return [...new Set(ports)].filter(Boolean).slice(0, MOST_LISTENERS);
}

async function loadPorts({ id, state }: Sandbox, signal: AbortSignal) {
  const ports = await list<Port>(path`/sandboxes/${id}/ports`, { signal });
  const listening = state === "running" ? await listeningPorts(id, signal) : [];
  for (const number of listening) {
    if (!ports.some(({ port }) => port === number))
      ports.push(await call<Port>("GET", path`/sandboxes/${id}/ports/${number}`, { signal }));
  }
  return ports
    .sort((a, b) => a.port - b.port)
    .map((port) => ({ ...port, listens: listening.includes(port.port) }));
}

async function openPort(id: string, port: number): Promise<void> {
  const { url } = await call<{ url: string }>("POST", path`/sandboxes/${id}/ports/${port}/login`);
  if (new URL(url).origin === location.origin)
    throw new Error(
      "This port has the console's own address. Open the console by the daemon's address instead.",
    );
  open(url, "_blank", "noopener,noreferrer");
}

function askForRule(id: string, rule: Port): void {
  const target = path`/sandboxes/${id}/ports/${rule.port}`;
  ask({
    title: `Port ${rule.port}`,
    verb: "Save",
    body: (
      <>
        <Check
          name="public"
          label="Public"
          hint="Anyone who can reach the daemon gets in."
          defaultChecked={rule.public}
        />
        <Check
          name="wake"
          label="Wake"
          hint="A request resumes the sandbox if it is parked."
          defaultChecked={rule.wake}
        />
        <Check
          name="logout"
          label="Log browsers out"
          hint="Ends this port's login links and their cookies."
        />
      </>
    ),
    async run(answers) {
      const json = { public: answers.flag("public"), wake: answers.flag("wake") };
      await (json.public || json.wake ? call("PUT", target, { json }) : call("DELETE", target));
      if (answers.flag("logout")) await call("DELETE", `${target}/login`);
    },
  });
}

export function Ports({ sandbox }: { sandbox: Sandbox }) {
  const { id } = sandbox;
  const loaded = useLoad(id, (signal) => loadPorts(sandbox, signal), { every: 5 });
  const openOther = (event: SubmitEvent) => {
    event.preventDefault();
    void attempt(openPort(id, new Answers(event.target as HTMLFormElement).number("port") ?? 0));
  };
  return (
    <Card
      title="Ports"
      about="Those that listen, and those that have a rule."
      actions={
        <form class="row" onSubmit={openOther}>
          <input
            name="port"
            type="number"
            min={1}
            max={65535}
            required
            aria-label="Another port"
            placeholder="Another port"
          />
          <button class="button">Open port</button>
        </form>
      }
    >
      <Await loaded={loaded}>
        {(ports) => (
          <Table
            rows={ports}
            keyOf={({ port }) => port}
            wide="Address"
            columns={{
              Port: ({ port }) => <strong class="mono">{port}</strong>,
              Server: ({ listens }) => (
                <Badge tone={listens ? "good" : "plain"}>{listens ? "listening" : "none"}</Badge>
              ),
              Access: (rule) => (
                <Badge
                  tone={rule.public ? "warn" : "plain"}
                >{`${rule.public ? "public" : "private"}${rule.wake ? ", wakes" : ""}`}</Badge>
              ),
              Address: ({ url, host }) => <Copyable text={url ?? host} />,
            }}
            actions={(rule) => (
              <>
                <IconButton label="Edit the rule" icon="edit" run={() => askForRule(id, rule)} />
                <Button label="Open" icon="external" run={() => attempt(openPort(id, rule.port))} />
              </>
            )}
            empty="Nothing listens. Start a server in the terminal, and its port will appear here."
          />
        )}
      </Await>
    </Card>
  );
}
