"""A hub that says it has MCP servers, for `gateway serve --agents`."""

import json
from typing import Any

import gateway


class SensorHub(gateway.SensorHub):
    @gateway.rpc
    def announce(self, mcp: dict[str, Any]) -> None:
        self.broadcast(json.dumps({"type": "cf_agent_mcp_servers", "mcp": mcp}))
