// The tree's rows and keys. Only the rows in view are in the document, so their number hardly matters.
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { go } from "../router";
import type { Action } from "../ui/button";
import { ROW_HEIGHT, rowId, TreeRow } from "./row";
import type { Row } from "./rows";

const SPARE_ROWS = 8;

interface Props {
  rows: Row[];
  selected: Row;
  /** Those of the selected row. */
  actions: Action[];
  select: (row: Row) => void;
  toggle: (row: Row) => void;
}

export function Tree({ rows, selected, actions, select, toggle }: Props) {
  const box = useRef<HTMLDivElement>(null);
  const [view, setView] = useState({ top: 0, height: innerHeight });
  const measure = () =>
    box.current && setView({ top: box.current.scrollTop, height: box.current.clientHeight });
  const at = rows.indexOf(selected);

  useLayoutEffect(() => {
    const resizing = new ResizeObserver(measure);
    resizing.observe(box.current as HTMLDivElement);
    return () => resizing.disconnect();
  }, []);
  useLayoutEffect(() => {
    document.getElementById(rowId(selected.node))?.scrollIntoView({ block: "nearest" });
  }, [selected.node.id]);

  const open = (row: Row) =>
    row.node.kind === "sandbox" ? go("sandboxes", row.node.id) : toggle(row);
  const moveTo = (index: number) =>
    select(rows[Math.max(0, Math.min(index, rows.length - 1))] as Row);
  const perPage = Math.ceil(view.height / ROW_HEIGHT);
  const keys: Record<string, () => unknown> = {
    ArrowDown: () => moveTo(at + 1),
    ArrowUp: () => moveTo(at - 1),
    PageDown: () => moveTo(at + perPage - 1),
    PageUp: () => moveTo(at - perPage + 1),
    Home: () => moveTo(0),
    End: () => moveTo(rows.length),
    ArrowRight: () => (selected.isOpen ? moveTo(at + 1) : toggle(selected)),
    ArrowLeft: () => (selected.isOpen ? toggle(selected) : select(selected.parent ?? selected)),
    Enter: () => open(selected),
  };
  const onKeyDown = (press: KeyboardEvent) => {
    // A Mac's key "delete" is Backspace.
    const key = press.key === "Backspace" ? "Delete" : press.key;
    const run = keys[key] ?? actions.find(({ shortcut }) => shortcut === key)?.run;
    if (!run || press.ctrlKey || press.metaKey || press.altKey) return;
    press.preventDefault();
    run();
  };

  const first = Math.max(0, Math.floor(view.top / ROW_HEIGHT) - SPARE_ROWS);
  const inView = Array.from({ length: perPage + 2 * SPARE_ROWS }, (_, offset) => first + offset);
  // The selected row is always there, for aria-activedescendant and to scroll to.
  const drawn = [...new Set([at, ...inView])]
    .filter((index) => index < rows.length)
    .sort((a, b) => a - b);
  return (
    <>
      <div class="tree-head" aria-hidden="true">
        <span>Lineage</span>
        <span>State</span>
        <span class="figure">Memory</span>
        <span class="figure">Disk</span>
        <span class="figure">Age</span>
      </div>
      <div
        ref={box}
        class="tree"
        role="tree"
        aria-label="Templates, sandboxes and checkpoints"
        aria-activedescendant={rowId(selected.node)}
        tabIndex={0}
        onScroll={measure}
        onKeyDown={onKeyDown}
      >
        <div role="none" style={{ height: rows.length * ROW_HEIGHT }}>
          {drawn.map((index) => {
            const row = rows[index] as Row;
            return (
              <TreeRow
                key={row.node.id}
                row={row}
                index={index}
                isSelected={row === selected}
                select={() => select(row)}
                toggle={() => toggle(row)}
                open={() => open(row)}
              />
            );
          })}
        </div>
      </div>
    </>
  );
}
