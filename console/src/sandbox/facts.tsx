// What the tree's panel and the sandbox's page both say of a sandbox.
import type { Sandbox } from "../api/types";
import { count, MIB, shape, size } from "../format";
import { href } from "../router";
import { Facts, Note } from "../ui/layout";
import { Copyable, Labels, SandboxLink, Time } from "../ui/values";

export function SandboxNotes({ of }: { of: Sandbox }) {
  return (
    <>
      {of.reason && (of.state === "lost" || of.held) && (
        <Note tone={of.held ? "warn" : "bad"}>{of.reason}</Note>
      )}
      {of.degraded && (
        <Note tone="bad">
          Its renewal failed, so it may share keys with others: {of.renewal.failure}
        </Note>
      )}
      {of.identity === "identical" && (
        <Note>It is an identical copy, and shares its keys with its origin.</Note>
      )}
      {of.uncovered.length > 0 && (
        <Note>
          Renewal does not reach{" "}
          <a href={href("sandboxes", of.id, "renewal")}>
            {count(of.uncovered.length, "process", "processes")}
          </a>
          .
        </Note>
      )}
    </>
  );
}

export function SandboxFacts({ of }: { of: Sandbox }) {
  return (
    <Facts
      of={{
        ID: <Copyable text={of.id} />,
        Template: of.template,
        "Forked from": of.forked_from && <SandboxLink id={of.forked_from} />,
        Reason: of.state !== "lost" && !of.held && of.reason,
        Size: shape(of),
        Memory: of.private_memory_bytes > 0 && `${size(of.private_memory_bytes)} private`,
        Disk: `${size(of.disk_bytes)} of ${size(of.disk_mib * MIB)}${of.shared_bytes ? `, ${size(of.shared_bytes)} shared` : ""}`,
        Created: <Time at={of.created_at} />,
        [of.on_expiry === "remove" ? "Expires" : "Parks"]: of.expires_at ? (
          <Time at={of.expires_at} />
        ) : (
          "never"
        ),
        Identity: of.identity,
        Tenant: of.tenant,
        Node: of.node,
        Labels: Object.keys(of.labels).length > 0 && <Labels of={of} />,
      }}
    />
  );
}
