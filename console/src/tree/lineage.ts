// What descends from what.
//
// The daemon records a chain of snapshots, and puts a sandbox at its latest checkpoint. Drawn like that, a sandbox
// would move at each checkpoint. So here it stays under what it was made from, with its checkpoints and forks below it.
import type { Sandbox, Snapshot, Template } from "../api/types";

export interface Inventory {
  templates: Template[];
  snapshots: Snapshot[];
  sandboxes: Sandbox[];
}

export type Subject =
  | { kind: "template"; name: string; template?: Template }
  | { kind: "sandbox"; sandbox: Sandbox }
  | { kind: "checkpoint"; snapshot: Snapshot; source?: Sandbox }
  | { kind: "fork"; snapshot: Snapshot; source?: Sandbox }
  /** A sandbox or a checkpoint that is known only as an ancestor. */
  | { kind: "removed"; what: "sandbox" | "checkpoint" };

export type TreeNode = Subject & {
  id: string;
  created: string;
  children: TreeNode[];
  /** The sandboxes below it, at any depth. */
  below: number;
};

function nodeOf(id: string, created: string, subject: Subject): TreeNode {
  return { ...subject, id, created, children: [], below: 0 };
}

/** Each node comes before its children. A line of forks can be too long for recursion. */
export function topDown(roots: TreeNode[]): TreeNode[] {
  const order = [...roots];
  for (const node of order) for (const child of node.children) order.push(child);
  return order;
}

/** A fork or a removed ancestor gets a row only where the tree branches at it. */
function prune(roots: TreeNode[]): void {
  const isOnlyAJoint = (node: TreeNode) =>
    (node.kind === "fork" || node.kind === "removed") && node.children.length < 2;
  for (const node of topDown(roots).reverse()) {
    node.children.sort((a, b) => (a.created === b.created ? 0 : a.created < b.created ? -1 : 1));
    node.children = node.children.flatMap((child) =>
      isOnlyAJoint(child) ? child.children : child,
    );
    for (const child of node.children) node.below += child.below + Number(child.kind === "sandbox");
  }
}

/** The roots are the templates. */
export function lineage({ templates, snapshots, sandboxes }: Inventory): TreeNode[] {
  const snapshotsById = new Map(snapshots.map((snapshot) => [snapshot.id, snapshot]));
  const sandboxesById = new Map(sandboxes.map((sandbox) => [sandbox.id, sandbox]));
  const nodes = new Map<string, TreeNode>();
  const roots = new Map<string, TreeNode>();

  const addRoot = (name: string, template?: Template) => {
    const id = `${template?.tenant ?? ""}/${name}`;
    const root =
      roots.get(id) ?? nodeOf(id, template?.created_at ?? "", { kind: "template", name, template });
    return roots.set(id, root) && root;
  };
  for (const template of templates) addRoot(template.name, template);
  const open = new Map(templates.filter((one) => one.public).map((one) => [one.name, one]));
  const rootOf = ({ tenant, template }: Sandbox | Snapshot) =>
    roots.get(`${tenant}/${template}`) ?? addRoot(template, open.get(template));

  const captures = snapshots.filter(({ kind }) => kind === "checkpoint" || kind === "fork");
  for (const snapshot of captures) {
    const source = sandboxesById.get(snapshot.source ?? "");
    const subject: Subject =
      snapshot.kind === "fork"
        ? { kind: "fork", snapshot, source }
        : snapshot.stored
          ? { kind: "checkpoint", snapshot, source }
          : { kind: "removed", what: "checkpoint" };
    nodes.set(snapshot.id, nodeOf(snapshot.id, snapshot.created_at, subject));
  }

  /** `from` is the sandbox's origin, or one of its own checkpoints, which lead back to that. */
  const addSandbox = (node: TreeNode, from: string | null, root: () => TreeNode) => {
    let origin = snapshotsById.get(from ?? "");
    while (origin?.source === node.id) origin = snapshotsById.get(origin.parent ?? "");
    (nodes.get(origin?.id ?? "") ?? root()).children.push(node);
    return nodes.set(node.id, node) && node;
  };
  for (const sandbox of sandboxes) {
    const node = nodeOf(sandbox.id, sandbox.created_at, { kind: "sandbox", sandbox });
    addSandbox(node, sandbox.snapshot, () => rootOf(sandbox));
  }
  for (const snapshot of captures) {
    const { id, source, parent, created_at } = snapshot;
    const root = () => rootOf(snapshot);
    const above = source
      ? (nodes.get(source) ??
        addSandbox(nodeOf(source, created_at, { kind: "removed", what: "sandbox" }), parent, root))
      : root();
    above.children.push(nodes.get(id) as TreeNode);
  }

  prune([...roots.values()]);
  return [...roots.values()].filter((root) => root.created || root.children.length > 0);
}
