import { useState } from "preact/hooks";

import type { ConnectedClient, Incident } from "../api/calls";
import { POLL_MS, useCall } from "../api/hub";
import { formatCount, formatNumber } from "../format";
import { matches, wordsOf } from "../search";
import { ErrorNotice } from "../ui/ErrorNotice";
import { LongTable } from "../ui/LongTable";
import { SearchBox } from "../ui/SearchBox";
import { Section } from "../ui/Section";
import type { Column } from "../ui/Table";
import { Age } from "../ui/Time";

const CLIENT: Column<ConnectedClient | Incident> = {
  title: "Client",
  cell: ({ clientId, peer }) => (
    <>
      {clientId || <span class="muted">No id</span>}
      <small>{peer}</small>
    </>
  ),
};

const REFUSED: Column<Incident>[] = [
  CLIENT,
  { title: "Reason", cell: ({ reason }) => <span class="error">{reason}</span> },
  { title: "Token", cell: ({ token }) => (token === null ? "No valid one" : token || "Anonymous") },
  { title: "Protocol", cell: ({ protocol }) => protocol },
  {
    title: "When",
    cell: ({ ts, count }) => (
      <>
        <Age ts={ts} />
        {count > 1 && <small>{formatNumber(count)} times</small>}
      </>
    ),
  },
];

const CONNECTED: Column<ConnectedClient>[] = [
  CLIENT,
  {
    title: "Token",
    cell: ({ token, role }) => (
      <>
        {token || "Anonymous"}
        <small>{role}</small>
      </>
    ),
  },
  { title: "Protocol", cell: ({ protocol }) => protocol },
  {
    title: "Flags",
    cell: ({ readonly, suppressed }) =>
      (readonly || suppressed) && (
        <div class="row">
          {readonly && <span class="tag">readonly</span>}
          {suppressed && <span class="tag">suppressed</span>}
        </div>
      ),
  },
  { title: "Connected", cell: ({ connectedAt }) => <Age ts={connectedAt} /> },
];

export function Clients() {
  const { data, error } = useCall("listClients", [], POLL_MS);
  const [search, setSearch] = useState("");
  if (!data) return <ErrorNotice error={error} />;

  const isFound = ({ clientId, token, peer }: ConnectedClient | Incident) =>
    matches(wordsOf(search), [clientId, token ?? "", peer]);
  const refused = data.refused.filter(isFound);
  const connected = data.connected.filter(isFound).sort((a, b) => b.connectedAt - a.connectedAt);
  const noMatch = "No client id, token or address matches the search.";
  return (
    <>
      <Section
        title="Refused or cut off"
        hint="Since the gateway started. A device in neither list has not reached it: check its address and port."
        controls={<SearchBox label="Search clients" value={search} onChange={setSearch} />}
        empty={refused.length === 0 && (search ? noMatch : "No client has been refused.")}
      >
        <LongTable label="Refused clients" columns={REFUSED} rows={refused} rowKey={(_, index) => index} />
      </Section>
      <Section
        title={`${formatCount(data.connected.length, "client")} connected`}
        hint="Readonly clients cannot change the hub’s state. Suppressed ones are not sent it, as is usual for devices."
        empty={connected.length === 0 && noMatch}
      >
        <LongTable
          label="Connected clients"
          columns={CONNECTED}
          rows={connected}
          rowKey={(_, index) => index}
        />
      </Section>
    </>
  );
}
