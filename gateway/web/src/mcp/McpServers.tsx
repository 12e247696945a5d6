import "./mcp.css";

import type { Mcp, McpOffer, McpServer } from "../api/frames";
import { useLive } from "../api/hub";
import { formatCount } from "../format";
import { Empty } from "../ui/Empty";
import { PageHeader } from "../ui/PageHeader";

const STATES = new Map([
  ["ready", { text: "Ready", tone: "good" }],
  ["failed", { text: "Failed", tone: "bad" }],
  ["authenticating", { text: "Waiting for sign-in", tone: "warning" }],
  ["connecting", { text: "Connecting", tone: "warning" }],
  ["connected", { text: "Connected", tone: "warning" }],
  ["discovering", { text: "Finding its tools", tone: "warning" }],
  ["not-connected", { text: "Not connected", tone: "" }],
]);

const OFFERS = [
  ["tools", "tool"],
  ["prompts", "prompt"],
  ["resources", "resource"],
] as const;

export function McpServers() {
  const mcp = useLive((hub) => hub.mcp);
  const servers = Object.entries(mcp.servers);
  return (
    <div class="stack">
      <PageHeader title="MCP servers" summary="Outside servers whose tools this hub can use." />
      {servers.length === 0 && (
        <Empty title="No MCP servers">
          <p>
            This version of the gateway cannot connect to MCP servers by itself. If an agent of your own
            announces some, they appear here with their tools.
          </p>
        </Empty>
      )}
      {servers.map(([id, server]) => (
        <Server key={id} id={id} server={server} mcp={mcp} />
      ))}
    </div>
  );
}

function Server({ id, server, mcp }: { id: string; server: McpServer; mcp: Mcp }) {
  const { text, tone } = STATES.get(server.state) ?? { text: server.state, tone: "" };
  return (
    <article class="mcp-server panel padded stack" aria-label={server.name}>
      <div>
        <div class="row">
          <h2>{server.name}</h2>
          <span class={`tag ${tone}`}>{text}</span>
        </div>
        <code class="muted">{server.server_url}</code>
      </div>
      {server.error && <p class="error-notice">{server.error}</p>}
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
    </article>
  );
}

/** Optional ones end in a question mark. */
function parametersOf(tool: McpOffer): string[] {
  const { properties, required } = (tool.inputSchema ?? {}) as { properties?: object; required?: unknown };
  const isRequired = (name: string) => Array.isArray(required) && required.includes(name);
  return Object.keys(properties ?? {}).map((name) => (isRequired(name) ? name : `${name}?`));
}
