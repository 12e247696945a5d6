/** What a hub sends to a JSON client. */

import type { Change } from "./patch";
import type { HubState } from "./state";

export interface McpServer {
  name: string;
  server_url: string;
  state: string;
  error?: string | null;
  auth_url?: string | null;
  instructions?: string | null;
}

/** A tool, prompt or resource. */
export interface McpOffer {
  serverId: string;
  name: string;
  description?: string | null;
  [more: string]: unknown;
}

export interface Mcp {
  servers: Record<string, McpServer>;
  tools: McpOffer[];
  prompts: McpOffer[];
  resources: McpOffer[];
}

export type Reply = { type: "rpc"; id: string } & (
  { success: true; done?: boolean; result: unknown } | { success: false; error: string }
);

export type Frame =
  | Reply
  | { type: "cf_agent_state"; state: HubState }
  | { type: "state_patch"; changes: Change[] }
  | { type: "cf_agent_state_error"; error: string; reason?: string }
  | { type: "cf_agent_mcp_servers"; mcp: Mcp }
  | { type?: undefined };

/** An agent may broadcast anything, so not every message is a frame. */
export function parseFrame(data: unknown): Frame | null {
  try {
    return typeof data === "string" ? (JSON.parse(data) as Frame | null) : null;
  } catch {
    return null;
  }
}
