import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { Button } from "./button";

const STEP = 200;

interface Props<T> {
  rows: T[];
  keyOf: (row: T) => string | number;
  /** What each heading shows of a row. */
  columns: Record<string, false | ((row: T) => ComponentChildren)>;
  /** The heading of the column that takes the spare width. */
  wide?: string;
  actions?: (row: T) => ComponentChildren;
  empty: ComponentChildren;
}

/** It draws a long list a part at a time. */
export function Table<T>({ rows, keyOf, columns, wide, actions, empty }: Props<T>) {
  const [shown, setShown] = useState(STEP);
  if (rows.length === 0)
    return typeof empty === "string" ? <p class="nothing">{empty}</p> : <>{empty}</>;
  const cells = Object.entries(columns).flatMap(([heading, cell]) =>
    cell ? [{ heading, cell }] : [],
  );
  return (
    <div class="table">
      <table>
        <thead>
          <tr>
            {cells.map(({ heading }) => (
              <th key={heading}>{heading}</th>
            ))}
            {actions && <th aria-label="Actions" />}
          </tr>
        </thead>
        <tbody>
          {rows.slice(0, shown).map((row) => (
            <tr key={keyOf(row)}>
              {cells.map(({ heading, cell }) => (
                <td key={heading} class={heading === wide ? "wide" : ""}>
                  {cell(row)}
                </td>
              ))}
              {actions && (
                <td class="actions">
                  <div class="row">{actions(row)}</div>
                </td>
              )}
            </tr>
          ))}
        </tbody>
      </table>
      {rows.length > shown && (
        <p class="nothing">
          <Button
            label={`Show more of ${rows.length.toLocaleString("en")}`}
            run={() => setShown(shown * 2)}
          />
        </p>
      )}
    </div>
  );
}
