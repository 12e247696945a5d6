/** What a hub sends to a JSON client. */

import type { McpListing } from "./calls";
import type { Change } from "./patch";
import type { HubState } from "./state";

export type Reply = { type: "rpc"; id: string } & (
  { success: true; done?: boolean; result: unknown } | { success: false; error: string }
);

export type Frame =
  | Reply
  | { type: "cf_agent_state"; state: HubState }
  | { type: "state_patch"; changes: Change[] }
  | { type: "cf_agent_state_error"; error: string; reason?: string }
  | { type: "cf_agent_mcp_servers"; mcp: McpListing }
  | { type: "history_edited" }
  | { type?: undefined };

/** An agent may broadcast anything, so not every message is a frame. */
export function parseFrame(data: unknown): Frame | null {
  try {
    return typeof data === "string" ? (JSON.parse(data) as Frame | null) : null;
  } catch {
    return null;
  }
}
