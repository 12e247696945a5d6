import { useState } from "preact/hooks";

import { useCall } from "../api/hub";
import { matches, wordsOf } from "../search";
import { ErrorNotice } from "../ui/ErrorNotice";
import { LongTable } from "../ui/LongTable";
import { SearchBox } from "../ui/SearchBox";
import { Section } from "../ui/Section";
import type { Column } from "../ui/Table";
import { Age } from "../ui/Time";
import { POLL_MS, type UnreadableMessage } from "./answers";
import { describeSize } from "./payloads";

const PREVIEW_CHARACTERS = 80;

const COLUMNS: Column<UnreadableMessage>[] = [
  {
    title: "Topic",
    cell: ({ topic, clientId }) => (
      <>
        <code>{topic}</code>
        {clientId && <small>from {clientId}</small>}
      </>
    ),
  },
  { title: "Cause", cell: ({ reason }) => <span class="error">{reason}</span> },
  {
    title: "Payload",
    cell: (message) =>
      message.payload.length > PREVIEW_CHARACTERS ? (
        <details class="long-payload">
          <summary>{describeSize(message)}</summary>
          <code>{message.payload}</code>
        </details>
      ) : (
        <code>{message.payload}</code>
      ),
  },
  { title: "When", cell: ({ ts }) => <Age ts={ts} /> },
];

export function Unreadable() {
  const { data, error } = useCall<UnreadableMessage[]>("listUnreadable", [], POLL_MS);
  const [search, setSearch] = useState("");
  if (!data) return <ErrorNotice error={error} />;

  const found = data.filter(({ topic, clientId, reason }) =>
    matches(wordsOf(search), [topic, clientId, reason]),
  );
  return (
    <Section
      title="Unreadable messages"
      hint="These arrived, but gave no reading. The newest ten of each topic are kept."
      controls={data.length > 0 && <SearchBox label="Search messages" value={search} onChange={setSearch} />}
      empty={found.length === 0 && (search ? "Nothing matches the search." : "No message was unreadable.")}
    >
      <LongTable
        label="Unreadable messages"
        columns={COLUMNS}
        rows={found}
        rowKey={(m) => JSON.stringify(m)}
      />
    </Section>
  );
}
