// Small values that many pages show.
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import type { Sandbox } from "../api/types";
import { duration, printable } from "../format";
import { href } from "../router";
import { Store, useStore } from "../store";
import { IconButton } from "./button";

export type Tone = "good" | "warn" | "bad" | "accent" | "plain";

export function Badge({ tone, children }: { tone?: Tone; children: ComponentChildren }) {
  return <span class={`badge ${tone ?? "plain"}`}>{children}</span>;
}

const STATE_TONES = { starting: "accent", running: "good", parked: "plain", lost: "bad" } as const;

export function State({ of }: { of: Sandbox }) {
  const trouble = of.state === "running" && (of.held ? "held" : of.degraded && "degraded");
  return (
    <span class={`badge state ${trouble ? "warn" : STATE_TONES[of.state]}`}>
      {trouble || of.state}
    </span>
  );
}

export function Labels({ of }: { of: Sandbox }) {
  return (
    <span class="labels">
      {Object.entries(of.labels).map(([name, value]) => (
        <span class="label" key={name}>
          {printable(`${name}=${value}`)}
        </span>
      ))}
    </span>
  );
}

const clock = new Store(0);
setInterval(() => document.hidden || clock.set(Date.now()), 1000);

/** "5m ago" or "in 5m". With `bare`, "5m". */
export function Time({ at, bare }: { at: string; bare?: boolean }) {
  useStore(clock);
  const then = new Date(at);
  const passed = Date.now() - then.getTime();
  const span = duration(Math.abs(passed));
  return (
    <time dateTime={at} title={then.toLocaleString()}>
      {bare ? span : passed < -1000 ? `in ${span}` : `${span} ago`}
    </time>
  );
}

export function SandboxLink({ id, name }: { id: string; name?: string | null }) {
  return (
    <a class={name ? "" : "mono"} href={href("sandboxes", id)}>
      {name ?? id}
    </a>
  );
}

export function Copyable({ text }: { text: string }) {
  const [copied, setCopied] = useState<string>();
  const copy = () => navigator.clipboard.writeText(text).then(() => setCopied(text));
  return (
    <span class="copyable">
      <code>{text}</code>
      {isSecureContext && (
        <IconButton label="Copy" icon={copied === text ? "check" : "copy"} run={copy} />
      )}
    </span>
  );
}

export function Meter({ label, used, limit }: { label: string; used: number; limit: number }) {
  const percent = Math.min(100, (100 * used) / Math.max(limit, 1));
  return (
    <div
      class={`meter ${percent > 90 ? "bad" : "accent"}`}
      role="meter"
      aria-label={label}
      aria-valuenow={percent}
    >
      <div style={{ width: `${percent}%` }} />
    </div>
  );
}
