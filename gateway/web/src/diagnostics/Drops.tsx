import { POLL_MS, useCall } from "../api/hub";
import { formatNumber } from "../format";
import { ErrorNotice } from "../ui/ErrorNotice";
import { LongTable } from "../ui/LongTable";
import { Section } from "../ui/Section";
import { Table } from "../ui/Table";

const MEANINGS: Record<string, string> = {
  publish_refused: "Not accepted from the publisher, as when its token does not cover the topic.",
  queue_full: "A subscriber read too slowly, and its queue was full.",
  backlog_full: "A subscriber was away or slow, and its backlog on disk was full.",
  expired: "Waited for a subscriber for longer than they may.",
  session_ended: "Still waiting when the subscriber left for good.",
  too_large_for_client: "Larger than the subscriber said it can take.",
  out_of_scope: "Waiting for a token that was then replaced by a narrower one.",
  refused_by_subscriber: "The subscriber answered with a failure.",
  not_retained: "Stored and delivered, but its token already had as many retained messages as it may.",
  loop: "Came back after a bridge had sent them out.",
};

export function Drops() {
  const { data, error } = useCall("getBrokerStatus", [], POLL_MS);
  if (!data) return <ErrorNotice error={error} />;

  const drops = Object.entries(data.drops).filter(([, count]) => count > 0);
  const affected = data.sessions.filter((session) => session.waiting || session.dropped);
  return (
    <>
      <Section
        title="Dropped messages"
        hint="Since the gateway started. A message that only a subscriber missed still had its readings stored."
        empty={drops.length === 0 && "No message has been dropped."}
      >
        <Table
          label="Dropped messages"
          rows={drops.sort(([, a], [, b]) => b - a)}
          rowKey={([reason]) => reason}
          columns={[
            { title: "Reason", cell: ([reason]) => <code>{reason}</code> },
            { title: "Messages", cell: ([, count]) => formatNumber(count) },
            { title: "Meaning", cell: ([reason]) => MEANINGS[reason] },
          ]}
        />
      </Section>
      <Section
        title="Clients with waiting or dropped messages"
        empty={affected.length === 0 && "There are none."}
      >
        <LongTable
          label="Clients with waiting or dropped messages"
          rows={affected.sort((a, b) => b.dropped - a.dropped || b.waiting - a.waiting)}
          rowKey={(_, index) => index}
          columns={[
            { title: "Client", cell: ({ clientId }) => clientId },
            { title: "Token", cell: ({ token }) => token || "Anonymous" },
            { title: "Status", cell: ({ connected }) => (connected ? "Connected" : "Away") },
            { title: "Waiting", cell: ({ waiting }) => formatNumber(waiting) },
            { title: "Dropped", cell: ({ dropped }) => formatNumber(dropped) },
          ]}
        />
      </Section>
    </>
  );
}
