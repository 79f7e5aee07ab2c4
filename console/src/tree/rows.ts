// The tree as a flat list of the rows that can be seen, after folding and filtering.
import { topDown, type TreeNode } from "./lineage";

/** Deeper rows would have no room for their names. */
const DEEPEST_INDENT = 8;

export interface Row {
  node: TreeNode;
  parent?: Row;
  level: number;
  /** Among its siblings, from 1. */
  position: number;
  siblings: number;
  /** Undefined for a leaf. */
  isOpen?: boolean;
  /** For each step of its indent, whether a line runs on to a later row. */
  rails: boolean[];
  /** It is shown only because something below it matches. */
  isContext: boolean;
}

export interface Filter {
  text: string;
  state: string;
}

function wordsOf(node: TreeNode): string {
  if (node.kind === "template") return `${node.name} ${node.template?.tenant ?? ""}`;
  if (node.kind !== "sandbox") return `${node.kind} ${node.id}`;
  const { id, name, state, template, tenant, labels } = node.sandbox;
  return [
    id,
    name,
    state,
    template,
    tenant,
    ...Object.entries(labels).map((pair) => pair.join("=")),
  ].join(" ");
}

/** The nodes to show, each with whether it matches by itself. Undefined shows all. */
export function matching(
  roots: TreeNode[],
  { text, state }: Filter,
): Map<TreeNode, boolean> | undefined {
  const words = text.toLowerCase().split(/\s+/).filter(Boolean);
  if (words.length === 0 && state === "all") return undefined;
  const shown = new Map<TreeNode, boolean>();
  for (const node of topDown(roots).reverse()) {
    const own = wordsOf(node).toLowerCase();
    const isInState = state === "all" || (node.kind === "sandbox" && node.sandbox.state === state);
    const matches = isInState && words.every((word) => own.includes(word));
    if (matches || node.children.some((child) => shown.has(child))) shown.set(node, matches);
  }
  return shown;
}

export function rowsOf(
  roots: TreeNode[],
  folded: Set<string>,
  shown?: Map<TreeNode, boolean>,
): Row[] {
  const visible = (nodes: TreeNode[]) => (shown ? nodes.filter((node) => shown.has(node)) : nodes);
  const rows: Row[] = [];
  const waiting: Row[] = [];
  const queue = (nodes: TreeNode[], parent?: Row) => {
    for (let position = nodes.length; position > 0; position--) {
      const node = nodes[position - 1] as TreeNode;
      waiting.push({
        node,
        parent,
        level: (parent?.level ?? 0) + 1,
        position,
        siblings: nodes.length,
        rails: parent
          ? [...parent.rails.slice(0, DEEPEST_INDENT - 1), position < nodes.length]
          : [],
        isContext: shown?.get(node) === false,
      });
    }
  };
  queue(visible(roots));
  for (let row = waiting.pop(); row; row = waiting.pop()) {
    rows.push(row);
    const children = visible(row.node.children);
    if (children.length > 0) row.isOpen = !folded.has(row.node.id);
    if (row.isOpen) queue(children, row);
  }
  return rows;
}
