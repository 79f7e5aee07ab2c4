// A sandbox's graphs, and what it has been given.
import { askForExpiry } from "../actions/sandbox";
import { list, path } from "../api/http";
import { useLoad } from "../api/load";
import type { CredentialUse, Sample, Sandbox } from "../api/types";
import { count, MIB, size } from "../format";
import { Button } from "../ui/button";
import { Chart } from "../ui/chart";
import { Failure } from "../ui/failure";
import { Card, Facts } from "../ui/layout";
import { SandboxFacts } from "./facts";

function Graphs({ sandbox }: { sandbox: Sandbox }) {
  const load = (signal: AbortSignal) =>
    list<Sample>(path`/sandboxes/${sandbox.id}/stats`, { signal });
  const { value: samples = [], error, reload } = useLoad(sandbox.id, load, { every: 2.5 });
  const times = samples.map(({ time }) => Date.parse(time) / 1000);
  const amount = (values: number[], top: number) => ({
    times,
    values,
    top,
    format: size,
    suffix: `of ${size(top)}`,
  });
  const last = samples.at(-1);
  return (
    <>
      {error && <Failure error={error} retry={reload} />}
      <div class="tiles">
        <Chart
          title="Processor"
          colour="#7c74f2"
          times={times}
          values={samples.map((sample) => sample.cpu_percent)}
          top={100}
          format={(percent) => `${Math.round(percent)}%`}
          suffix={`of ${count(sandbox.cpus, "CPU")}`}
        />
        <Chart
          title="Memory"
          colour="#14a87c"
          {...amount(
            samples.map((sample) => sample.memory_used_bytes),
            last?.memory_total_bytes ?? sandbox.memory_mib * MIB,
          )}
        />
        <Chart
          title="Disk"
          colour="#d98a12"
          {...amount(
            samples.map((sample) => sample.disk_used_bytes),
            last?.disk_total_bytes ?? sandbox.disk_mib * MIB,
          )}
        />
      </div>
    </>
  );
}

function linesOf(texts: string[] = []) {
  return texts.length > 0 && texts.map((text) => <div>{text}</div>);
}

function describeUse({ name, granted, requests, budget }: CredentialUse): string {
  return `${name}: ${count(requests, "request")}${granted ? (budget === null ? "" : `, ${budget} left`) : ", revoked"}`;
}

export function Overview({ sandbox }: { sandbox: Sandbox }) {
  const { id, network, volumes, secrets } = sandbox;
  const uses = useLoad(
    id,
    (signal) => list<CredentialUse>(path`/sandboxes/${id}/credentials`, { signal }),
    { every: 10 },
  );
  const mounts = volumes.map(
    (mount) =>
      `${mount.name ?? mount.host_folder ?? "a host folder"} at ${mount.path}${mount.read_only ? ", read-only" : ""}`,
  );
  return (
    <>
      {sandbox.state === "running" && <Graphs sandbox={sandbox} />}
      <div class="tiles">
        <Card
          title="Details"
          actions={<Button label="Set expiry" icon="time" run={() => askForExpiry(sandbox)} />}
        >
          <SandboxFacts of={sandbox} />
        </Card>
        <Card title="Access">
          <Facts
            of={{
              Egress: network.egress,
              Allowed: linesOf(network.allow),
              Denied: linesOf(network.deny),
              Volumes: linesOf(mounts) || "none",
              Secrets: linesOf(secrets) || "none",
              Credentials:
                uses.error?.message ??
                (uses.value && (linesOf(uses.value.map(describeUse)) || "none")),
            }}
          />
        </Card>
      </div>
    </>
  );
}
