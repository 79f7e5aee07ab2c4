// One row of the tree.
import type { ComponentChildren } from "preact";
import { useCapacity } from "../api/caller";
import { count, nameOf, sandboxes, shape, size } from "../format";
import { href } from "../router";
import { Icon, type IconName } from "../ui/icon";
import { Badge, Labels, State, Time } from "../ui/values";
import type { TreeNode } from "./lineage";
import type { Row } from "./rows";

export const ROW_HEIGHT = 36;

interface Look {
  icon: IconName;
  title: string;
  remark?: ComponentChildren;
  state?: ComponentChildren;
  memory?: number;
  disk?: number;
}

export function lookOf(node: TreeNode): Look {
  switch (node.kind) {
    case "template":
      return {
        icon: "template",
        title: node.name,
        remark:
          node.template &&
          `${node.template.public ? "public" : node.template.tenant} · ${shape(node.template)}`,
        state:
          node.template?.healthy === false ? (
            <Badge tone="bad">damaged</Badge>
          ) : (
            sandboxes(node.below)
          ),
      };
    case "sandbox":
      return {
        icon: "sandbox",
        title: nameOf(node.sandbox),
        remark: <Labels of={node.sandbox} />,
        state: <State of={node.sandbox} />,
        memory: node.sandbox.private_memory_bytes,
        disk: node.sandbox.disk_bytes,
      };
    case "checkpoint":
      return {
        icon: "checkpoint",
        title: node.id,
        remark: node.source?.snapshot === node.id && "current",
        state: node.snapshot.problem ? (
          <Badge tone="bad">damaged</Badge>
        ) : (
          <Badge tone="accent">checkpoint</Badge>
        ),
        disk: node.snapshot.alone_bytes + node.snapshot.shared_bytes,
      };
    case "fork":
      return {
        icon: "fork",
        title: "Fork",
        remark: count(node.children.length, "branch", "branches"),
      };
    case "removed":
      return { icon: node.what, title: node.id, state: "removed" };
  }
}

export function rowId(node: TreeNode): string {
  return `row-${encodeURIComponent(node.id)}`;
}

interface Props {
  row: Row;
  index: number;
  isSelected: boolean;
  select: () => void;
  toggle: () => void;
  open: () => void;
}

export function TreeRow({ row, index, isSelected, select, toggle, open }: Props) {
  const { node } = row;
  const { tenant } = useCapacity();
  const { icon, title, remark, state, memory, disk } = lookOf(node);
  const titleClass = `title ${title === node.id ? "mono" : ""}`;
  return (
    <div
      id={rowId(node)}
      class={`tree-row is-${node.kind} ${row.isContext ? "context" : ""}`}
      style={{ top: index * ROW_HEIGHT, height: ROW_HEIGHT }}
      role="treeitem"
      aria-level={row.level}
      aria-posinset={row.position}
      aria-setsize={row.siblings}
      aria-expanded={row.isOpen}
      aria-selected={isSelected}
      onClick={select}
      onDblClick={open}
    >
      <span class="lineage">
        {row.rails.map((runsOn, step) => (
          <span
            class={`rail ${runsOn ? "runs-on" : ""} ${step === row.rails.length - 1 ? "elbow" : ""}`}
          />
        ))}
        <span class="joint" onClick={toggle} onDblClick={(click) => click.stopPropagation()}>
          <Icon name={icon} />
          {row.isOpen !== undefined && <Icon name="chevron" />}
        </span>
        {node.kind === "sandbox" ? (
          <a class={titleClass} href={href("sandboxes", node.id)} tabIndex={-1}>
            {title}
          </a>
        ) : (
          <span class={titleClass}>{title}</span>
        )}
        {row.level > row.rails.length + 1 && <Badge>level {row.level}</Badge>}
        {row.isOpen === false && <Badge>+{node.below || node.children.length}</Badge>}
        {node.kind === "sandbox" && node.sandbox.tenant !== tenant && (
          <Badge>{node.sandbox.tenant}</Badge>
        )}
        <span class="remark">{remark}</span>
      </span>
      <span class="about">{state}</span>
      <span class="figure">{memory ? size(memory) : ""}</span>
      <span class="figure">{disk ? size(disk) : ""}</span>
      <span class="figure">
        {node.kind !== "removed" && node.created && <Time at={node.created} bare />}
      </span>
    </div>
  );
}
