import type { ComponentChildren } from "preact";

export interface Column<Row> {
  title: string;
  cell: (row: Row) => ComponentChildren;
  /** Buttons: at the end of the row, and with a title only for screen readers. */
  actions?: boolean;
}

interface Props<Row> {
  label: string;
  /** False leaves a column out, as in `isAdmin && { … }`. */
  columns: (Column<Row> | false)[];
  rows: readonly Row[];
  rowKey: (row: Row, index: number) => string | number;
}

/** On a phone, each row becomes a block of labelled lines. */
export function Table<Row>({ label, columns, rows, rowKey }: Props<Row>) {
  const shown = columns.filter((column) => column !== false);
  return (
    <div class="table panel">
      <table aria-label={label}>
        <thead>
          <tr>
            {shown.map(({ title, actions }) => (
              <th key={title} scope="col">
                <span class={actions ? "visually-hidden" : undefined}>{title}</span>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, index) => (
            <tr key={rowKey(row, index)}>
              {shown.map(({ title, cell, actions }) => (
                <td key={title} data-title={actions ? undefined : title}>
                  <div class={actions ? "row actions" : undefined}>{cell(row)}</div>
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
