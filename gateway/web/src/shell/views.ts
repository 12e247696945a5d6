/** Every view, by its `?view=` and in the order of the navigation. */

import type { ComponentType } from "preact";

import { AddDevice } from "../add-device/AddDevice";
import { Alerts } from "../alerts/Alerts";
import { Diagnostics } from "../diagnostics/Diagnostics";
import { McpServers } from "../mcp/McpServers";
import { Overview } from "../overview/Overview";
import { Tokens } from "../tokens/Tokens";

export interface View {
  id: string;
  title: string;
  Page: ComponentType;
  adminOnly?: boolean;
  /** For a view that has no entry in the navigation: the entry that it belongs to. */
  under?: string;
}

export const VIEWS: View[] = [
  { id: "overview", title: "Overview", Page: Overview },
  { id: "alerts", title: "Alerts", Page: Alerts },
  { id: "add-device", title: "Add a device", Page: AddDevice, adminOnly: true },
  { id: "diagnostics", title: "Diagnostics", Page: Diagnostics },
  { id: "tokens", title: "Tokens", Page: Tokens, adminOnly: true },
  { id: "mcp", title: "MCP servers", Page: McpServers },
];
