// What a sandbox's last renewal did, and what it still shares with its relatives.
import type { Sandbox } from "../api/types";
import { printable } from "../format";
import { Card, Facts, Note } from "../ui/layout";
import { Table } from "../ui/table";
import { Badge, Time } from "../ui/values";

const STEPS: Record<string, string> = {
  kernel_generator: "The kernel's random generator",
  program_generators: "Running programs' generators",
  wall_clock: "The wall clock",
  machine_id: "The machine ID",
  boot_id: "The boot ID",
  hostname: "The host name",
  ssh_host_keys: "SSH host keys",
  next_pid: "The next PID",
  connections: "Open connections",
  addresses: "MAC and IP addresses",
  fast_open_key: "The TCP Fast Open key",
  vmclock: "The VM's clock device",
  generation: "The generation that programs watch",
};

/** A sandbox gets these when it is made, and keeps them through captures, resumes and rollbacks. */
const IDENTITY = ["machine_id", "boot_id", "hostname", "ssh_host_keys", "next_pid"];

const INHERENT = {
  "Held values":
    "A token or a name that a program drew before the capture is the same in every copy.",
  Layouts: "The copies of one bake share their address-space layouts.",
  PIDs: "Processes that were running keep theirs.",
  "TCP's key":
    "If the guest used TCP before the capture, copies share the key behind sequence numbers.",
  "Monotonic clock": "It continues from the capture.",
};

export function Renewal({ sandbox }: { sandbox: Sandbox }) {
  const { renewal, identity, uncovered, carried_secrets } = sandbox;
  const hasOwnIdentity = identity !== "identical" && !sandbox.degraded;
  const outcomeOf = (step: string) => {
    if (renewal.steps.includes(step)) return <Badge tone="good">renewed</Badge>;
    return <Badge>{hasOwnIdentity && IDENTITY.includes(step) ? "already its own" : "kept"}</Badge>;
  };
  return (
    <div class="tiles">
      <Card
        title="The last renewal"
        about={
          <>
            Generation {renewal.generation}, <Time at={renewal.time} />, in {renewal.took_ms} ms.
          </>
        }
      >
        <Table
          rows={[...new Set([...Object.keys(STEPS), ...renewal.steps])]}
          keyOf={(step) => step}
          wide="What"
          columns={{
            What: (step) => STEPS[step] ?? step,
            Outcome: outcomeOf,
          }}
          empty=""
        />
      </Card>
      <div class="stack">
        <Card title="Not renewed">
          {identity === "replay" && (
            <Note>
              It is a replay, so programs' statistical generators are as they were captured.
            </Note>
          )}
          {carried_secrets.length > 0 && (
            <Note>It carries these from its snapshot: {carried_secrets.join(", ")}.</Note>
          )}
          <Table
            rows={uncovered}
            keyOf={({ pid, reason }) => `${pid} ${reason}`}
            wide="Why"
            columns={{
              Process: ({ program, pid, cryptographic }) => (
                <>
                  <div class="mono">
                    {printable(program)} ({pid})
                  </div>
                  {cryptographic && <Badge tone="bad">makes keys</Badge>}
                </>
              ),
              Why: ({ reason, advice }) => `${reason}; ${advice}`,
            }}
            empty="The last capture found no process with a generator out of reach."
          />
        </Card>
        <Card title="What no renewal changes">
          <Facts of={INHERENT} />
        </Card>
      </div>
    </div>
  );
}
