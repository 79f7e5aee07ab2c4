// The daemon's events, newest first.
import { useState } from "preact/hooks";
import { events } from "../api/events";
import type { DaemonEvent } from "../api/types";
import { printable } from "../format";
import { useStore } from "../store";
import { Choices } from "../ui/form";
import { Card, Page } from "../ui/layout";
import { Table } from "../ui/table";
import { Badge, SandboxLink } from "../ui/values";

const KINDS = {
  all: () => true,
  failures: (event: DaemonEvent) => !event.ok,
  "refused connections": (event: DaemonEvent) => event.type === "egress",
};
type Kind = keyof typeof KINDS;

const TIME = new Intl.DateTimeFormat([], {
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
  hourCycle: "h23",
});

export function EventList({ sandbox }: { sandbox?: string }) {
  const [kind, setKind] = useState<Kind>("all");
  const rows = useStore(events).filter(
    (event) => (!sandbox || event.sandbox === sandbox) && KINDS[kind](event),
  );
  return (
    <Card
      title="Latest events"
      actions={
        <Choices label="Show" all={Object.keys(KINDS) as Kind[]} chosen={kind} choose={setKind} />
      }
    >
      <Table
        rows={rows.reverse()}
        keyOf={({ id }) => id}
        wide="Detail"
        columns={{
          Time: ({ time }) => <span class="about">{TIME.format(new Date(time))}</span>,
          Type: ({ type, ok }) => (
            <Badge tone={ok ? "plain" : "bad"}>
              {ok || type === "egress" ? type : `${type} failed`}
            </Badge>
          ),
          Sandbox: !sandbox && ((event) => event.sandbox && <SandboxLink id={event.sandbox} />),
          Detail: ({ detail }) => printable(detail.replace(/\s+/g, " ")),
          Took: ({ took_ms }) => took_ms !== undefined && `${Math.round(took_ms)} ms`,
        }}
        empty={`There are no ${kind === "all" ? "events" : kind} since the daemon started.`}
      />
    </Card>
  );
}

export function EventsPage() {
  return (
    <Page
      title="Events"
      about="Captures, restores, policy decisions and refused connections, as they happen."
    >
      <EventList />
    </Page>
  );
}
