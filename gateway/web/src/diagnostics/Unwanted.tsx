import { useState } from "preact/hooks";

import type { SeriesPattern } from "../api/calls";
import { POLL_MS, useCall, useHub } from "../api/hub";
import { formatNumber } from "../format";
import { RecentDeletions } from "../repair/controls";
import { ErrorNotice } from "../ui/ErrorNotice";
import { Section } from "../ui/Section";
import { Table, type Column } from "../ui/Table";
import { useAction } from "../ui/useAction";
import { BrokerUse } from "./BrokerUse";
import { DeleteByPattern, DeleteSecrets } from "./DeleteSeries";

const PATTERN_COLUMNS: Column<SeriesPattern>[] = [
  { title: "Sensors", cell: ({ sensor }) => <code>{sensor}</code> },
  { title: "Metrics", cell: ({ metric }) => <code>{metric}</code> },
];

const keyOf = ({ sensor, metric }: SeriesPattern) => JSON.stringify([sensor, metric]);

export function Unwanted() {
  const { client } = useHub();
  const runaways = useCall("listRunawayNames", [], POLL_MS);
  const ignored = useCall("listIgnoredSeries", [], POLL_MS);
  const withheld = useCall("listWithheldSecrets", [], POLL_MS);
  const allowed = useCall("listAllowedSeries", [], POLL_MS);
  const secrets = useCall("deleteSecrets", [true]);
  const [deleting, setDeleting] = useState<SeriesPattern | "secrets" | null>(null);
  const { run, error } = useAction();
  if (!runaways.data || !ignored.data) return <ErrorNotice error={runaways.error ?? ignored.error} />;

  function reloadAll() {
    for (const { reload } of [runaways, ignored, withheld, allowed, secrets]) reload();
  }
  function close() {
    setDeleting(null);
    reloadAll();
  }
  function patterns(
    label: string,
    rows: SeriesPattern[],
    action: string,
    method: "stopIgnoringSeries" | "allowSeries" | "stopAllowingSeries",
  ) {
    const act = ({ sensor, metric }: SeriesPattern) =>
      run(() => client.call(method, sensor, metric).then(reloadAll));
    const button = (pattern: SeriesPattern) => <button onClick={() => act(pattern)}>{action}</button>;
    const columns = [...PATTERN_COLUMNS, { title: "Actions", actions: true, cell: button }];
    return <Table label={label} rows={rows} rowKey={keyOf} columns={columns} />;
  }
  const stored = secrets.data ? secrets.data.found.length + secrets.data.more : 0;

  return (
    <>
      <ErrorNotice error={error ?? secrets.error} />
      {stored > 0 && (
        <Section
          title="Stored secrets"
          controls={<button onClick={() => setDeleting("secrets")}>Delete secrets…</button>}
        >
          <p class="error">
            {formatNumber(stored)} series {stored === 1 ? "seems" : "seem"} to hold PINs, passwords or keys,
            which every viewer can read.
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
        {patterns("Ignored series", ignored.data, "Store again", "stopIgnoringSeries")}
      </Section>
      <Section
        title="Withheld as secrets"
        hint="Values under these names looked like PINs, passwords or keys, and were left out or masked."
        empty={withheld.data?.length === 0 && "Nothing has been withheld."}
      >
        {patterns("Withheld as secrets", withheld.data ?? [], "Not a secret", "allowSeries")}
      </Section>
      {allowed.data && allowed.data.length > 0 && (
        <Section title="Not secrets" hint="These are stored as they come, and every viewer can read them.">
          {patterns("Not secrets", allowed.data, "Withhold again", "stopAllowingSeries")}
        </Section>
      )}
      <RecentDeletions />
      <BrokerUse />
      {deleting === "secrets" && secrets.data && <DeleteSecrets secrets={secrets.data} onClose={close} />}
      {deleting && deleting !== "secrets" && <DeleteByPattern initial={deleting} onClose={close} />}
    </>
  );
}
