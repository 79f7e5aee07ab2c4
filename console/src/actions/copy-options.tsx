// What a create and a fork both ask.
import { type Answers, Check, Input, Select } from "../ui/form";

export const LIFETIMES: [string, string][] = [
  ["600", "in 10 minutes"],
  ["3600", "in 1 hour"],
  ["28800", "in 8 hours"],
  ["86400", "in 1 day"],
  ["604800", "in 7 days"],
  ["never", "never"],
];

/** Null is no limit. */
export function lifetime(answers: Answers): number | null | undefined {
  return answers.text("ttl") === "never" ? null : answers.number("ttl");
}

export function LabelsField({ hint }: { hint?: string }) {
  return <Input label="Labels" name="labels" placeholder="task=search, try=2" hint={hint} />;
}

export function CopyOptions() {
  return (
    <>
      <Select
        label="Identity"
        name="identity"
        options={[
          ["fresh", "fresh: renew everything"],
          ["replay", "replay: keep programs' statistical generators"],
          ["identical", "identical: renew nothing, not even keys"],
        ]}
      />
      <Check
        name="allow_secrets"
        label="Allow a secret in the snapshot"
        hint="Every copy will hold it. This is recorded."
      />
      <Check
        name="allow_uncovered"
        label="Allow a shared cryptographic generator"
        hint="A program that cannot be renewed will make the same keys in every copy."
      />
    </>
  );
}

export function copyOptions(answers: Answers) {
  return {
    labels: answers.pairs("labels"),
    ttl_seconds: lifetime(answers),
    identity: answers.text("identity"),
    allow_secrets: answers.flag("allow_secrets"),
    allow_uncovered: answers.flag("allow_uncovered"),
  };
}
