// Runs an audit, and shows what the clones shared.
import { Job } from "../api/job";
import type { AuditLine, AuditReport } from "../api/types";
import { save } from "../files/transfer";
import { count, duration } from "../format";
import { useStore } from "../store";
import { Button } from "../ui/button";
import { Answers, Input } from "../ui/form";
import { Card, Empty, Note, Page } from "../ui/layout";
import { JobLog } from "../ui/log";
import { Table } from "../ui/table";
import { Badge, type Tone } from "../ui/values";

const audit = new Job<AuditLine>("/audit", "report");

/** From the least renewal to Unclone's. The others are controls. */
const MODES = ["bare", "vmgenid", "post-resume", "unclone"];
const TONES: Record<string, Tone> = { unique: "good", shared: "bad", error: "warn" };

type Finding = AuditReport["modes"][string]["probes"][string];

function Verdict({ verdict, distinct, value, unit, error }: Finding) {
  const figure =
    distinct ??
    (value !== undefined && unit === "ms"
      ? value < 1000
        ? `${value} ms`
        : duration(value)
      : value);
  return (
    <>
      <Badge tone={TONES[verdict]}>{verdict}</Badge> <span class="about">{figure}</span>
      {error && <small class="message">{error}</small>}
    </>
  );
}

function Report({ report }: { report: AuditReport }) {
  const modes = Object.entries(report.modes).sort(
    ([a], [b]) => MODES.indexOf(a) - MODES.indexOf(b),
  );
  const ours = Object.entries(report.modes.unclone?.probes ?? {});
  const judged = (verdict: string) =>
    ours.filter(([, found]) => found.verdict === verdict).map(([name]) => name);
  const failed = [...judged("shared"), ...judged("error")];
  const columns = modes.map(([mode, { probes }]) => [
    mode,
    (name: string) => probes[name] && <Verdict {...probes[name]} />,
  ]);
  return (
    <Card
      title={`${count(report.clones, "clone")} of ${report.template}, on ${report.vmm}`}
      about="A figure counts distinct values. For wall_clock it is the worst error, and for window the draws that a sibling shared. The columns before unclone show restores with less renewal."
      actions={
        <Button
          label="Download"
          icon="download"
          run={() => save("audit.json", JSON.stringify(report, null, 2))}
        />
      }
    >
      <Note tone={failed.length > 0 ? "bad" : "good"}>
        {failed.length > 0
          ? `With Unclone's renewal, these were shared or could not be measured: ${failed.join(", ")}.`
          : `With Unclone's renewal, ${count(judged("unique").length, "probe")} found nothing shared. No restore can change the ${judged("inherent").length} that are inherent.`}
      </Note>
      <Table
        rows={ours.map(([name]) => name)}
        keyOf={(name) => name}
        columns={{
          Probe: (name) => <span class="mono">{name}</span>,
          ...Object.fromEntries(columns),
        }}
        empty="No probe ran."
      />
      {report.skipped.length > 0 && (
        <p class="nothing">
          Skipped, as the template lacks their runtime: {report.skipped.join(", ")}.
        </p>
      )}
    </Card>
  );
}

function start(event: SubmitEvent): void {
  event.preventDefault();
  const answers = new Answers(event.target as HTMLFormElement);
  void audit.run({
    json: { template: answers.text("template"), clones: answers.number("clones") },
  });
}

export function AuditPage() {
  const progress = useStore(audit);
  const report = progress?.result?.report;
  return (
    <Page
      title="Audit"
      about="Restores one snapshot many times, and measures what the clones share."
    >
      <form class="card padded row bottom" onSubmit={start}>
        <Input label="Template" name="template" defaultValue="base" required />
        <Input
          label="Clones"
          name="clones"
          type="number"
          min={2}
          max={1000}
          defaultValue="10"
          required
        />
        <button class="button primary" disabled={Boolean(progress?.stop)}>
          Run the audit
        </button>
        {progress?.stop && <Button label="Stop" tone="danger" run={progress.stop} />}
      </form>
      {report ? (
        <Report report={report} />
      ) : (
        <div class="card">
          {progress ? (
            <JobLog label="Progress" progress={progress} />
          ) : (
            <Empty icon="audit" title="No audit has run in this tab">
              It compares keys, tokens, IDs and clocks across clones, with and without renewal. It
              can take a few minutes.
            </Empty>
          )}
        </div>
      )}
    </Page>
  );
}
