import { PageHeader } from "../ui/PageHeader";

export function McpServers() {
  return <PageHeader title="MCP servers" />;
}
