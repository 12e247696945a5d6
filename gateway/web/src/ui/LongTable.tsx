import type { ComponentProps } from "preact";
import { useState } from "preact/hooks";

import { formatNumber } from "../format";
import { Table } from "./Table";

const STEP = 50;

/** A table that draws its first rows, and more on request, so that thousands cost no more than a few. */
export function LongTable<Row>({ rows, ...rest }: ComponentProps<typeof Table<Row>>) {
  const [shown, setShown] = useState(STEP);
  return (
    <>
      <Table {...rest} rows={rows.slice(0, shown)} />
      {rows.length > shown && (
        <div class="row">
          <button class="small" onClick={() => setShown(shown + STEP)}>
            Show more
          </button>
          <small class="muted">
            {formatNumber(shown)} of {formatNumber(rows.length)}
          </small>
        </div>
      )}
    </>
  );
}
