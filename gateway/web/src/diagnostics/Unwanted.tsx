import { useState } from "preact/hooks";

import { useCall, useHub } from "../api/hub";
import { formatNumber } from "../format";
import { ErrorNotice } from "../ui/ErrorNotice";
import { Section } from "../ui/Section";
import { Table, type Column } from "../ui/Table";
import { useAction } from "../ui/useAction";
import { POLL_MS, type FoundSeries, type SeriesPattern } from "./answers";
import { BrokerUse } from "./BrokerUse";
import { DeleteByPattern, DeleteSecrets } from "./DeleteSeries";

const PATTERN_COLUMNS: Column<SeriesPattern>[] = [
  { title: "Sensors", cell: ({ sensor }) => <code>{sensor}</code> },
  { title: "Metrics", cell: ({ metric }) => <code>{metric}</code> },
];

const keyOf = ({ sensor, metric }: SeriesPattern) => JSON.stringify([sensor, metric]);

export function Unwanted() {
  const { client } = useHub();
  const runaways = useCall<(SeriesPattern & { series: number })[]>("listRunawayNames", [], POLL_MS);
  const ignored = useCall<SeriesPattern[]>("listIgnoredSeries", [], POLL_MS);
  const secrets = useCall<FoundSeries>("deleteSecrets", [true]);
  const [deleting, setDeleting] = useState<SeriesPattern | "secrets" | null>(null);
  const { run, error } = useAction();
  if (!runaways.data || !ignored.data) return <ErrorNotice error={runaways.error ?? ignored.error} />;

  function close() {
    setDeleting(null);
    for (const { reload } of [runaways, ignored, secrets]) reload();
  }
  const stopIgnoring = ({ sensor, metric }: SeriesPattern) =>
    run(() => client.call("stopIgnoringSeries", sensor, metric).then(ignored.reload));

  return (
    <>
      {secrets.data && secrets.data.series > 0 && (
        <Section
          title="Stored secrets"
          controls={<button onClick={() => setDeleting("secrets")}>Delete secrets…</button>}
        >
          <p class="error">
            {formatNumber(secrets.data.series)} series seem to hold PINs, passwords or keys, which every
            viewer can read.
          </p>
        </Section>
      )}
      <Section
        title="Runaway names"
        hint="Each message makes a new series that has not come again, as when a key holds the time. Many new sensors look the same until they report twice."
        controls={
          <button onClick={() => setDeleting({ sensor: "", metric: "*" })}>Delete by pattern…</button>
        }
        empty={runaways.data.length === 0 && "None has been noticed since the gateway started."}
      >
        <Table
          label="Runaway names"
          rows={runaways.data}
          rowKey={keyOf}
          columns={[
            ...PATTERN_COLUMNS,
            { title: "Series", cell: ({ series }) => formatNumber(series) },
            {
              title: "Actions",
              actions: true,
              cell: (pattern) => <button onClick={() => setDeleting(pattern)}>Delete…</button>,
            },
          ]}
        />
      </Section>
      <Section
        title="Ignored series"
        hint="Their messages are delivered, and these readings are not stored."
        empty={ignored.data.length === 0 && "Nothing is ignored."}
      >
        <ErrorNotice error={error} />
        <Table
          label="Ignored series"
          rows={ignored.data}
          rowKey={keyOf}
          columns={[
            ...PATTERN_COLUMNS,
            {
              title: "Actions",
              actions: true,
              cell: (pattern) => <button onClick={() => stopIgnoring(pattern)}>Store again</button>,
            },
          ]}
        />
      </Section>
      <BrokerUse />
      {deleting === "secrets" && <DeleteSecrets preview={secrets} onClose={close} />}
      {deleting && deleting !== "secrets" && <DeleteByPattern initial={deleting} onClose={close} />}
    </>
  );
}
