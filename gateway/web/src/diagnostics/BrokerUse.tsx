import { useState } from "preact/hooks";

import type { SessionStatus } from "../api/calls";
import { POLL_MS, useCall, useHub } from "../api/hub";
import { formatCount, formatNumber } from "../format";
import { FormDialog } from "../ui/Dialog";
import { ErrorNotice } from "../ui/ErrorNotice";
import { TextField } from "../ui/Field";
import { LongTable } from "../ui/LongTable";
import { Section } from "../ui/Section";

// Owners that are no token.
const OWNERS = new Map([
  ["", "Anonymous, or the hub"],
  ["$bridge", "Bridges"],
  ["$unknown", "From before the upgrade"],
]);

const nameOf = (token: string) => OWNERS.get(token) ?? token;
const waitingIn = (sessions: SessionStatus[]) => sessions.reduce((sum, { waiting }) => sum + waiting, 0);

/** What each token keeps in the broker, with the means to clear it. */
export function BrokerUse() {
  const { data, error, reload } = useCall("getBrokerStatus", [], POLL_MS);
  const [clearing, setClearing] = useState<{ token: string | null } | null>(null);
  const [ending, setEnding] = useState<string | null>(null);
  if (!data) return <ErrorNotice error={error} />;

  function close() {
    setClearing(null);
    setEnding(null);
    reload();
  }
  const retained = Object.entries(data.retainedByToken).sort(([, a], [, b]) => b - a);
  const absent = absentByToken(data.sessions);
  return (
    <>
      <Section
        title="Retained messages"
        hint="They stay when their token is revoked."
        controls={<button onClick={() => setClearing({ token: null })}>Clear by filter…</button>}
        empty={retained.length === 0 && "There are none."}
      >
        <LongTable
          label="Retained messages"
          rows={retained}
          rowKey={([token]) => token}
          columns={[
            { title: "Token", cell: ([token]) => nameOf(token) },
            { title: "Messages", cell: ([, count]) => formatNumber(count) },
            {
              title: "Actions",
              actions: true,
              cell: ([token]) => <button onClick={() => setClearing({ token })}>Clear…</button>,
            },
          ]}
        />
      </Section>
      <Section
        title="Sessions whose clients are away"
        hint="Messages wait on disk for each. A client that takes a new id at every start leaves one behind each time."
        empty={absent.size === 0 && "There are none."}
      >
        <LongTable
          label="Sessions whose clients are away"
          rows={[...absent].sort(([, a], [, b]) => b.length - a.length)}
          rowKey={([token]) => token}
          columns={[
            { title: "Token", cell: ([token]) => nameOf(token) },
            { title: "Sessions", cell: ([, sessions]) => formatNumber(sessions.length) },
            { title: "Waiting", cell: ([, sessions]) => formatNumber(waitingIn(sessions)) },
            {
              title: "Actions",
              actions: true,
              cell: ([token]) => <button onClick={() => setEnding(token)}>End…</button>,
            },
          ]}
        />
      </Section>
      {clearing && <ClearRetained token={clearing.token} onClose={close} />}
      {ending !== null && <EndSessions token={ending} absent={absent.get(ending) ?? []} onClose={close} />}
    </>
  );
}

function absentByToken(sessions: SessionStatus[]): Map<string, SessionStatus[]> {
  const byToken = new Map<string, SessionStatus[]>();
  for (const session of sessions.filter(({ connected }) => !connected)) {
    if (!byToken.has(session.token)) byToken.set(session.token, []);
    byToken.get(session.token)?.push(session);
  }
  return byToken;
}

function ClearRetained({ token, onClose }: { token: string | null; onClose: () => void }) {
  const { client } = useHub();
  const [filter, setFilter] = useState(token === null ? "" : "#");
  const preview = useCall("clearRetained", [filter, token, true]);

  async function clear() {
    if (preview.data === undefined) throw new Error("Wait until the messages have been counted.");
    await client.call("clearRetained", filter, token);
  }
  return (
    <FormDialog title="Clear retained messages" action="Clear" danger onSubmit={clear} onClose={onClose}>
      {token !== null && <p>Only those of “{nameOf(token)}”.</p>}
      <TextField
        label="MQTT filter"
        hint="Such as cam/#. Subscribers are not told, and stored readings stay."
        required
        value={filter}
        onChange={setFilter}
      />
      {filter && <ErrorNotice error={preview.error} />}
      {preview.data !== undefined && <p role="status">This clears {formatCount(preview.data, "message")}.</p>}
    </FormDialog>
  );
}

function EndSessions({
  token,
  absent,
  onClose,
}: {
  token: string;
  absent: SessionStatus[];
  onClose: () => void;
}) {
  const { client } = useHub();
  const [clientId, setClientId] = useState("");
  const chosen = absent.filter((session) => !clientId || session.clientId === clientId);
  return (
    <FormDialog
      title="End sessions"
      action="End"
      danger
      onSubmit={() => client.call("endSessions", token, clientId || null, true)}
      onClose={onClose}
    >
      <p>Only those of “{nameOf(token)}” whose clients are away.</p>
      <TextField
        label="Client id"
        hint="Leave it empty to end them all."
        suggestions={absent.slice(0, 1000).map((session) => session.clientId)}
        value={clientId}
        onChange={setClientId}
      />
      <p role="status">
        This ends {formatCount(chosen.length, "session")}, and drops{" "}
        {formatCount(waitingIn(chosen), "waiting message")}.
      </p>
    </FormDialog>
  );
}
