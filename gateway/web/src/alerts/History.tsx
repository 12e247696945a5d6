import { useState } from "preact/hooks";

import { ErrorNotice } from "../ui/ErrorNotice";
import { Link } from "../ui/Link";
import { Section } from "../ui/Section";
import { Table, type Column } from "../ui/Table";
import { Time } from "../ui/Time";
import { describeUntil, type Rule } from "./rules";
import { usePages } from "./usePages";

const EVENTS = {
  fired: <span class="tag bad">Fired</span>,
  resolved: <span class="tag good">Resolved</span>,
  acknowledged: <span class="tag warning">Acknowledged</span>,
  muted: <span class="tag">Muted</span>,
  unmuted: <span class="tag">Unmuted</span>,
};

interface AlertEvent {
  id: number;
  ts: number;
  event: keyof typeof EVENTS;
  rule: string;
  sensorId: string | null;
  message?: string;
  by?: string;
  until?: number;
}

const COLUMNS: Column<AlertEvent>[] = [
  { title: "When", cell: ({ ts }) => <Time ts={ts} /> },
  { title: "Event", cell: ({ event }) => EVENTS[event] },
  { title: "Rule", cell: ({ rule }) => rule },
  {
    title: "Sensor",
    cell: ({ sensorId: id }) =>
      id === null ? "All its sensors" : <Link to={{ view: "sensor", id }}>{id}</Link>,
  },
  {
    title: "Details",
    cell: ({ event, message, by, until }) =>
      [message, by && `by ${by}`, event === "muted" && describeUntil(until)].filter(Boolean).join(", "),
  },
];

export function History({ rules }: { rules: Rule[] }) {
  const [rule, setRule] = useState("");
  const { rows, error, pager } = usePages<AlertEvent>("getAlertHistory", [rule || null, null]);
  return (
    <Section
      title="History"
      controls={
        <select
          aria-label="Show the history of"
          value={rule}
          onChange={(event) => setRule(event.currentTarget.value)}
        >
          <option value="">All rules</option>
          {rules.map(({ name }) => (
            <option key={name} value={name}>
              {name}
            </option>
          ))}
        </select>
      }
      empty={rows?.length === 0 && !pager && "Nothing has fired yet."}
    >
      <ErrorNotice error={error} />
      {pager}
      {rows && <Table label="History" columns={COLUMNS} rows={rows} rowKey={({ id }) => id} />}
    </Section>
  );
}
