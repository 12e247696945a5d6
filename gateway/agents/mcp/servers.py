"""The MCP servers of one instance."""

from __future__ import annotations

from typing import TYPE_CHECKING

import msgspec

if TYPE_CHECKING:
    from gateway.agents.instance import Instance

SCHEMA = """
CREATE TABLE IF NOT EXISTS mcp_servers (
    id TEXT PRIMARY KEY, name TEXT NOT NULL UNIQUE, url TEXT NOT NULL, headers TEXT NOT NULL
)
"""


class McpServers:
    def __init__(self, instance: Instance) -> None:
        self._instance = instance

    async def load(self) -> None:
        """Read the stored servers, and start to connect to them."""

    def stop(self) -> None:
        """End every link."""

    def frame(self) -> bytes:
        nothing: dict[str, object] = {"servers": {}, "tools": [], "prompts": [], "resources": []}
        return msgspec.json.encode({"type": "cf_agent_mcp_servers", "mcp": nothing})
