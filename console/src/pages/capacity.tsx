// What the caller's tenant uses, and for the owner what the host and the fleet have.
import { useCapacity } from "../api/caller";
import { call, list, path } from "../api/http";
import { useLoad } from "../api/load";
import type { Allowance, Capacity, FleetNode } from "../api/types";
import { count, MIB, size } from "../format";
import { Button } from "../ui/button";
import { ask } from "../ui/dialog";
import { Await } from "../ui/failure";
import { Card, Page } from "../ui/layout";
import { Table } from "../ui/table";
import { attempt, tell } from "../ui/toasts";
import { Badge, Meter } from "../ui/values";

const NODE_TONES = { ready: "good", draining: "warn", silent: "bad" } as const;

function Tile({
  title,
  used,
  limit,
  format = size,
  about,
}: Allowance & { title: string; format?: typeof size; about?: string }) {
  return (
    <div class="card tile" role="group" aria-label={title}>
      <span class="about">{title}</span>
      <div>
        <strong>{format(used)}</strong>{" "}
        {limit !== null && <span class="about">of {format(limit)}</span>}
      </div>
      {limit !== null && <Meter label={title} used={used} limit={limit} />}
      <small>{about ?? (limit === null && "No quota")}</small>
    </div>
  );
}

function Host({ host }: { host: NonNullable<Capacity["host"]> }) {
  return (
    <>
      <h2>
        {host.fleet ? "This node" : "Host"}{" "}
        <span class="about">
          {[host.name, host.vmm, count(host.cpus, "CPU")].filter(Boolean).join(" · ")}
        </span>
      </h2>
      <div class="tiles">
        <Tile
          title="Committed memory"
          used={host.memory_committed_bytes}
          limit={host.memory_limit_bytes}
          about={`${size(host.memory_measured_bytes)} is in use, and the rest is room to grow`}
        />
        <Tile
          title="Free disk"
          used={host.disk_free_bytes}
          limit={null}
          about={`${size(host.disk_reserve_bytes)} of it is kept in reserve`}
        />
        <Tile
          title="Pool"
          used={host.pool_ready}
          limit={null}
          format={String}
          about="Clones that wait to be claimed"
        />
      </div>
    </>
  );
}

function askToDrain({ id }: FleetNode): void {
  ask({
    title: `Drain ${id}?`,
    verb: "Drain",
    danger: true,
    body: (
      <p>
        Its sandboxes move to other nodes, or are parked if none has room. It takes no new ones.
      </p>
    ),
    async run() {
      const done = await call<{ moved: number; parked: number; warnings?: string[] }>(
        "POST",
        path`/nodes/${id}/drain`,
      );
      tell(`Drained ${id}: ${done.moved} moved, ${done.parked} parked.`, done.warnings);
    },
  });
}

function Nodes() {
  const loaded = useLoad("nodes", (signal) => list<FleetNode>("/nodes", { signal }), { every: 5 });
  return (
    <Card title="Fleet">
      <Await loaded={loaded}>
        {(nodes) => (
          <Table
            rows={[...nodes].sort((a, b) => a.id.localeCompare(b.id))}
            keyOf={({ id }) => id}
            wide="Address"
            columns={{
              Node: ({ id }) => <strong>{id}</strong>,
              State: ({ state }) => <Badge tone={NODE_TONES[state]}>{state}</Badge>,
              Address: ({ address }) => <span class="mono">{address}</span>,
              Version: ({ version }) => version,
              Sandboxes: ({ sandboxes }) => sandboxes,
              Memory: ({ id, free_memory_mib: free, memory_limit_mib: limit }) => (
                <div class="row">
                  <Meter label={`Memory of ${id}`} used={limit - free} limit={limit} />
                  {size(free * MIB)} free
                </div>
              ),
            }}
            actions={(node) =>
              node.state === "draining" ? (
                <Button
                  label="End the drain"
                  run={() => attempt(call("DELETE", path`/nodes/${node.id}/drain`))}
                />
              ) : (
                node.state === "ready" && <Button label="Drain" run={() => askToDrain(node)} />
              )
            }
            empty="No node has joined."
          />
        )}
      </Await>
    </Card>
  );
}

export function CapacityPage() {
  const { tenant, sandboxes, memory_bytes, disk_bytes, host } = useCapacity();
  return (
    <Page
      title="Capacity"
      about={
        host
          ? "What is in use, and what is left."
          : "Your use against your quota. Only the host's owner sees the host's."
      }
    >
      {host && <Host host={host} />}
      {host?.fleet && <Nodes />}
      <h2>
        Quota <span class="about">of the tenant {tenant}</span>
      </h2>
      <div class="tiles">
        <Tile title="Sandboxes" {...sandboxes} format={String} />
        <Tile title="Memory" {...memory_bytes} />
        <Tile title="Disk" {...disk_bytes} />
      </div>
    </Page>
  );
}
