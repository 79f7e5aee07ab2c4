// The first screen.
import { useEffect, useMemo, useRef } from "preact/hooks";
import { askToCreate } from "../actions/create";
import { useCapacity } from "../api/caller";
import { list } from "../api/http";
import { useLoad } from "../api/load";
import type { Sandbox, Snapshot, Template } from "../api/types";
import { count, size } from "../format";
import { Store, useStore } from "../store";
import { Button } from "../ui/button";
import { Await } from "../ui/failure";
import { Choices } from "../ui/form";
import { Icon } from "../ui/icon";
import { Empty, Page } from "../ui/layout";
import { actionsOf, Inspector } from "./inspector";
import { type Inventory, lineage } from "./lineage";
import { type Filter, matching, type Row, rowsOf } from "./rows";
import { selection } from "./selection";
import { Tree } from "./tree";

const NO_FILTER: Filter = { text: "", state: "all" };

// These last while the user visits other pages.
const filter = new Store(NO_FILTER);
const folded = new Store(new Set<string>());
let lastInventory: Inventory | undefined;

async function loadInventory(signal: AbortSignal): Promise<Inventory> {
  // The snapshots come last, so that every listed sandbox finds its own among them.
  const sandboxes = await list<Sandbox>("/sandboxes", { query: { limit: 1000 }, signal });
  const [templates, snapshots] = await Promise.all([
    list<Template>("/templates", { signal }),
    list<Snapshot>("/snapshots", { signal }),
  ]);
  return (lastInventory = { templates, snapshots, sandboxes });
}

function summary({ sandboxes, snapshots }: Inventory): string {
  const inState = (state: string) => sandboxes.filter((sandbox) => sandbox.state === state).length;
  const others = ["starting", "parked", "lost"].filter(inState);
  return [
    ...["running", ...others].map((state) => count(inState(state), state, state)),
    count(
      snapshots.filter(({ kind, stored }) => kind === "checkpoint" && stored).length,
      "checkpoint",
    ),
    `${size(sandboxes.reduce((sum, sandbox) => sum + sandbox.private_memory_bytes, 0))} of private memory`,
  ].join(" · ");
}

function setFilter(change: Partial<Filter>): void {
  filter.set({ ...filter.value, ...change });
  folded.set(new Set());
  selection.set("");
}

function toggle({ node, isOpen }: Row): void {
  if (isOpen === undefined) return;
  const ids = new Set(folded.value);
  if (!ids.delete(node.id)) ids.add(node.id);
  folded.set(ids);
}

function Toolbar() {
  const { text, state } = useStore(filter);
  const input = useRef<HTMLInputElement>(null);
  useEffect(() => {
    const onKeyDown = (press: KeyboardEvent) => {
      if (press.key !== "/" || (press.target as Element).closest("input, dialog")) return;
      press.preventDefault();
      input.current?.select();
    };
    addEventListener("keydown", onKeyDown);
    return () => removeEventListener("keydown", onKeyDown);
  }, []);
  const enterTree = (press: KeyboardEvent) => {
    if (press.key === "ArrowDown" || press.key === "Enter")
      document.querySelector<HTMLElement>(".tree")?.focus();
  };
  return (
    <div class="toolbar">
      <label class="search">
        <Icon name="search" />
        <input
          ref={input}
          type="search"
          aria-label="Filter"
          placeholder="Filter by name, ID, label or template"
          value={text}
          onInput={({ currentTarget }) => setFilter({ text: currentTarget.value })}
          onKeyDown={enterTree}
        />
        <kbd aria-hidden="true">/</kbd>
      </label>
      <Choices
        label="State"
        all={["all", "running", "parked", "lost"]}
        chosen={state}
        choose={(state) => setFilter({ state })}
      />
    </div>
  );
}

function Explorer({ inventory }: { inventory: Inventory }) {
  const [wanted, closed, selectedId] = [useStore(filter), useStore(folded), useStore(selection)];
  const { tenant } = useCapacity();
  const roots = useMemo(() => lineage(inventory), [inventory]);
  const rows = useMemo(
    () => rowsOf(roots, closed, matching(roots, wanted)),
    [roots, closed, wanted],
  );

  // While the selected ID has no row, the row that was shown stays, or else the one that took its place.
  const shown = useRef({ id: "", index: 0 });
  const rowWith = (id: string) => rows.find(({ node }) => node.id === id);
  const selected = selectedId
    ? (rowWith(selectedId) ?? rowWith(shown.current.id) ?? rows[shown.current.index] ?? rows.at(-1))
    : (rows.find(({ isContext }) => !isContext) ?? rows[0]);
  if (selected) shown.current = { id: selected.node.id, index: rows.indexOf(selected) };
  const actions = selected ? actionsOf(selected.node, tenant) : [];

  return (
    <div class="explorer">
      <div class="card">
        <Toolbar />
        {selected ? (
          <Tree
            rows={rows}
            selected={selected}
            actions={actions}
            select={({ node }) => selection.set(node.id)}
            toggle={toggle}
          />
        ) : (
          <Empty
            icon="search"
            title="Nothing matches"
            actions={<Button label="Clear the filter" run={() => setFilter(NO_FILTER)} />}
          >
            A row must have every word of the filter.
          </Empty>
        )}
      </div>
      {selected && <Inspector node={selected.node} actions={actions} />}
    </div>
  );
}

export function TreePage() {
  const loaded = useLoad("inventory", loadInventory, {
    every: 5,
    on: ({ type }) => type !== "egress",
  });
  const value = loaded.value ?? lastInventory;
  const create = (
    <Button label="New sandbox" icon="plus" tone="primary" run={() => askToCreate()} />
  );
  const isEmpty = ({ sandboxes, snapshots }: Inventory) =>
    sandboxes.length === 0 &&
    !snapshots.some(({ kind, stored }) => kind === "checkpoint" && stored);
  return (
    <Page
      title="Sandboxes"
      about={value && !isEmpty(value) && summary(value)}
      actions={value && !isEmpty(value) && create}
    >
      <Await loaded={{ ...loaded, value }}>
        {(inventory) =>
          isEmpty(inventory) ? (
            <div class="card">
              <Empty icon="fork" title="No sandboxes yet" actions={create}>
                Start one here, or with <code>unclone create base</code>. Its checkpoints and forks
                will grow into a tree on this page.
              </Empty>
            </div>
          ) : (
            <Explorer inventory={inventory} />
          )
        }
      </Await>
    </Page>
  );
}
