import { useRef, useState } from "preact/hooks";

import type { Deletion } from "../api/calls";
import { POLL_MS, useCall, useHub } from "../api/hub";
import { gatewayNow } from "../clock";
import { formatDuration, formatTime } from "../format";
import { FormDialog } from "../ui/Dialog";
import { ErrorNotice } from "../ui/ErrorNotice";
import { Section } from "../ui/Section";
import { Table } from "../ui/Table";
import { useAction } from "../ui/useAction";
import { amountOf } from "./wording";

interface Props {
  /** Without one, those of all sensors. */
  sensorId?: string;
}

/** The deletions that can still be undone. Nothing, if there are none. */
export function RecentDeletions({ sensorId }: Props) {
  const { client } = useHub();
  const { data, reload } = useCall("listDeletions", [], 2 * POLL_MS);
  const { run, isBusy, error } = useAction();
  const [final, setFinal] = useState<Deletion | null>(null);
  const lastUndo = useRef(0);
  const rows = data?.filter((each) => sensorId === undefined || each.sensorId === sensorId) ?? [];
  if (rows.length === 0) return null;

  function undo({ id }: Deletion, event: MouseEvent) {
    // By a second click, the next row may have moved under the pointer.
    if (isBusy || event.detail > 1 || id === lastUndo.current) return;
    run(async () => {
      await client.call("undoDeletion", id ?? 0);
      lastUndo.current = id ?? 0;
      client.invalidate();
    });
  }
  return (
    <Section title="Recently deleted">
      <ErrorNotice error={error} />
      <Table
        label="Recently deleted"
        rows={rows}
        rowKey={({ id }) => id ?? 0}
        columns={[
          sensorId === undefined && { title: "Sensor", cell: (each) => each.sensorId },
          { title: "Metric", cell: (each) => each.metric },
          { title: "Deleted", cell: amountOf },
          { title: "Times", cell: timesOf },
          { title: "Final in", cell: ({ undoUntil }) => formatDuration((undoUntil ?? 0) - gatewayNow()) },
          {
            title: "Actions",
            actions: true,
            cell: (each) => (
              <>
                <button aria-busy={isBusy} onClick={(event) => undo(each, event)}>
                  Undo
                </button>
                <button class="danger" onClick={() => setFinal(each)}>
                  Make final
                </button>
              </>
            ),
          },
        ]}
      />
      {final && (
        <FormDialog
          title="Make this deletion final?"
          action="Delete for good"
          danger
          onSubmit={() => client.call("forgetDeletion", final.id ?? 0).then(reload)}
          onClose={() => setFinal(null)}
        >
          <p>
            Then {amountOf(final)} of {final.metric} cannot be brought back.
          </p>
        </FormDialog>
      )}
    </Section>
  );
}

function timesOf({ start, end }: Deletion): string {
  return start === null || end === null ? "The whole metric" : `${formatTime(start)} to ${formatTime(end)}`;
}
