"""MCP servers, for admins who write no agent. Viewers may see only what the broadcast shows them anyway."""

from typing import Any

from gateway.agents import rpc
from gateway.errors import BadRequest
from gateway.hub.alerts import AlertMethods


class McpMethods(AlertMethods):
    @rpc
    async def add_mcp_server(
        self, name: str, url: str, headers: dict[str, str] | None = None
    ) -> dict[str, str]:
        """Add an MCP server, or replace the one of this name, and connect to it.

        If that fails, the server stays listed and is tried again.
        """
        return await super().add_mcp_server(name, url, headers)

    @rpc
    async def remove_mcp_server(self, server: str) -> bool:
        """Remove an MCP server that no alert rule uses, by its name or id. Says whether it existed."""
        listed = self.get_mcp_servers()["servers"]
        name = listed[server]["name"] if server in listed else server
        if rules := self._rules_calling(name):
            raise BadRequest(f"These rules still call tools of {name!r}: {', '.join(rules)}")
        existed = await super().remove_mcp_server(server)
        self._deliveries.cancel_calls(name)
        return existed

    @rpc(access="read")
    def get_mcp_servers(self) -> dict[str, Any]:
        """The MCP servers by id, and the tools, prompts and resources that they offer."""
        return super().get_mcp_servers()

    @rpc
    async def call_mcp_tool(
        self, server: str, tool: str, arguments: dict[str, Any] | None = None
    ) -> dict[str, Any]:
        """Call a tool of the MCP server with this name or id. If the tool fails, `isError` is true."""
        return await super().call_mcp_tool(server, tool, arguments)
