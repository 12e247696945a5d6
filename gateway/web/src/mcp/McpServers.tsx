import "./mcp.css";

import { useState } from "preact/hooks";

import type { McpListing, McpServerStatus } from "../api/calls";
import { useHub, useLive } from "../api/hub";
import { formatCount } from "../format";
import { FormDialog } from "../ui/Dialog";
import { Empty } from "../ui/Empty";
import { Icon, IconButton } from "../ui/Icon";
import { PageHeader } from "../ui/PageHeader";
import { ServerForm } from "./ServerForm";
import { parametersOf } from "./tools";

const STATES = new Map([
  ["ready", { text: "Ready", tone: "good" }],
  ["failed", { text: "Failed", tone: "bad" }],
  ["connecting", { text: "Connecting", tone: "warning" }],
  ["connected", { text: "Connected", tone: "warning" }],
  ["not-connected", { text: "Not connected", tone: "" }],
]);

const OFFERS = [
  ["tools", "tool"],
  ["prompts", "prompt"],
  ["resources", "resource"],
] as const;

export function McpServers() {
  const mcp = useLive((hub) => hub.mcp);
  const { isAdmin } = useHub();
  const [isAdding, setAdding] = useState(false);
  const servers = Object.entries(mcp.servers);
  return (
    <div class="stack">
      <PageHeader title="MCP servers" summary="Outside servers whose tools this hub can use.">
        {isAdmin && (
          <button class="primary" onClick={() => setAdding(true)}>
            <Icon name="plus" /> Add server
          </button>
        )}
      </PageHeader>
      {servers.length === 0 && (
        <Empty title="No MCP servers">
          <p>
            Once an admin adds one, its tools appear here, and an alert can call them: to switch on a light,
            say, or open a ticket.
          </p>
        </Empty>
      )}
      {servers.map(([id, server]) => (
        <Server key={id} id={id} server={server} mcp={mcp} />
      ))}
      {isAdding && <ServerForm onClose={() => setAdding(false)} />}
    </div>
  );
}

function Server({ id, server, mcp }: { id: string; server: McpServerStatus; mcp: McpListing }) {
  const { client, isAdmin } = useHub();
  const [isRemoving, setRemoving] = useState(false);
  const { text, tone } = STATES.get(server.state) ?? { text: server.state, tone: "" };
  return (
    <article class="mcp-server panel padded stack" aria-label={server.name}>
      <div>
        <div class="mcp-title row">
          <h2>{server.name}</h2>
          <span class={`tag ${tone}`}>{text}</span>
          {isAdmin && (
            <IconButton icon="trash" label={`Remove ${server.name}`} onClick={() => setRemoving(true)} />
          )}
        </div>
        <code class="muted">{server.server_url}</code>
      </div>
      {server.error && <p class="error-notice">{server.error}. The hub keeps trying.</p>}
      {server.instructions && <p>{server.instructions}</p>}
      {OFFERS.map(([kind, noun]) => {
        const offers = mcp[kind].filter((offer) => offer.serverId === id);
        return (
          offers.length > 0 && (
            <details key={kind} open={kind === "tools"}>
              <summary>{formatCount(offers.length, noun)}</summary>
              <dl>
                {offers.map((offer, index) => (
                  <div key={index}>
                    <dt>
                      <code>
                        <b>{offer.name}</b>
                        {kind === "tools" && `(${parametersOf(offer).join(", ")})`}
                      </code>
                    </dt>
                    <dd class="muted">{offer.description ?? (typeof offer.uri === "string" && offer.uri)}</dd>
                  </div>
                ))}
              </dl>
            </details>
          )
        );
      })}
      {isRemoving && (
        <FormDialog
          title={`Remove “${server.name}”?`}
          action="Remove"
          danger
          onSubmit={() => client.call("removeMcpServer", id)}
          onClose={() => setRemoving(false)}
        >
          <p>The hub forgets its address and headers, and cancels the calls that still wait for it.</p>
        </FormDialog>
      )}
    </article>
  );
}
