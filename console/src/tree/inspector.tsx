// The panel beside the tree: what the selected row is, and what can be done with it.
import { checkpointActions } from "../actions/checkpoint";
import { askToCreate } from "../actions/create";
import { askToRemoveAll, sandboxActions } from "../actions/sandbox";
import type { Snapshot } from "../api/types";
import { sandboxes, shape, size } from "../format";
import { go } from "../router";
import { SandboxFacts, SandboxNotes } from "../sandbox/facts";
import { type Action, Button } from "../ui/button";
import { Icon } from "../ui/icon";
import { Facts, Note } from "../ui/layout";
import { Copyable, SandboxLink, Time } from "../ui/values";
import type { TreeNode } from "./lineage";
import { lookOf } from "./row";

export function actionsOf(node: TreeNode, tenant: string): Action[] {
  switch (node.kind) {
    case "template": {
      // The owner sees other tenants' templates, but creates as a tenant of its own.
      if (node.template && !node.template.public && node.template.tenant !== tenant) return [];
      const run = () => askToCreate(node.name);
      return [{ label: "New sandbox", icon: "plus", shortcut: "n", run }];
    }
    case "sandbox": {
      const run = () => go("sandboxes", node.id, "terminal");
      const terminal: Action[] = [{ label: "Terminal", icon: "terminal", shortcut: "t", run }];
      return [
        ...(node.sandbox.state === "running" ? terminal : []),
        ...sandboxActions(node.sandbox),
      ];
    }
    case "checkpoint":
      return checkpointActions(node.snapshot, node.source);
    case "fork": {
      const children = node.children.flatMap((child) =>
        child.kind === "sandbox" ? child.sandbox : [],
      );
      const copies = children.filter((child) => child.forked_from === node.snapshot.source);
      const run = () => askToRemoveAll(copies);
      return copies.length > 0
        ? [{ label: "Remove all", icon: "remove", tone: "danger", shortcut: "Delete", run }]
        : [];
    }
    case "removed":
      return [];
  }
}

function Source({ node }: { node: TreeNode & { kind: "checkpoint" | "fork" } }) {
  return node.source ? (
    <SandboxLink {...node.source} />
  ) : (
    <span class="mono">{node.snapshot.source ?? "an import"}</span>
  );
}

function CheckpointNotes({ of }: { of: Snapshot }) {
  return (
    <>
      {of.problem && <Note tone="bad">{of.problem}</Note>}
      {of.secrets.map(({ name, place }) => (
        <Note>
          The secret {name} is {place}.
        </Note>
      ))}
      {of.uncovered.length > 0 && (
        <Note>
          Copies would share the generators of{" "}
          {of.uncovered.map(({ program }) => program).join(", ")}.
        </Note>
      )}
    </>
  );
}

function Details({ node }: { node: TreeNode }) {
  switch (node.kind) {
    case "template":
      return node.template ? (
        <Facts
          of={{
            Size: shape(node.template),
            Built: <Time at={node.template.created_at} />,
            Tenant: node.template.public ? "public" : node.template.tenant,
            Pool:
              node.template.pool.size > 0 &&
              `${node.template.pool.ready} of ${node.template.pool.size} ready`,
            Descendants: sandboxes(node.below),
            Problem: node.template.problem,
          }}
        />
      ) : (
        <p class="about">
          No template of this name is listed. It was removed, or it is a container image.
        </p>
      );
    case "sandbox":
      return (
        <>
          <SandboxNotes of={node.sandbox} />
          <SandboxFacts of={node.sandbox} />
        </>
      );
    case "checkpoint": {
      const { policy, descendants, restores, expires_at, alone_bytes, shared_bytes, cold } =
        node.snapshot;
      return (
        <>
          <CheckpointNotes of={node.snapshot} />
          <Facts
            of={{
              ID: <Copyable text={node.id} />,
              Of: <Source node={node} />,
              Taken: <Time at={node.created} />,
              Expires: expires_at ? <Time at={expires_at} /> : "never",
              Holds: cold ? "the disk alone" : "memory and disk",
              Stored: `${size(alone_bytes)} alone, ${size(shared_bytes)} shared`,
              Descendants: `${descendants.length} live, of ${policy.max_live ?? "any number"}`,
              Restores: `${restores ?? 0}, of ${policy.max_restores ?? "any number"}`,
              Forks: !policy.copyable && "forbidden to its descendants",
            }}
          />
        </>
      );
    }
    case "fork":
      return (
        <Facts
          of={{
            Of: <Source node={node} />,
            Taken: <Time at={node.created} />,
            Descendants: sandboxes(node.below),
          }}
        />
      );
    case "removed":
      return (
        <p class="about">
          This {node.what} was removed. It is shown because others descend from it.
        </p>
      );
  }
}

export function Inspector({ node, actions }: { node: TreeNode; actions: Action[] }) {
  const { icon, title, state } = lookOf(node);
  return (
    <aside class={`card inspector is-${node.kind}`} aria-label="Selected">
      <div class="inspector-head">
        <span class="joint">
          <Icon name={icon} />
        </span>
        <div>
          <h2>{node.kind === "sandbox" ? <SandboxLink {...node.sandbox} /> : title}</h2>
          <div class="about">{node.kind === "sandbox" ? state : node.kind}</div>
        </div>
      </div>
      <div class="inspector-actions">
        {actions.map((action) => (
          <Button key={action.label} {...action} />
        ))}
      </div>
      <Details node={node} />
    </aside>
  );
}
