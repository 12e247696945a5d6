"""The methods by which an agent uses MCP servers."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gateway.agents.instance import Instance


class McpClient:
    _instance: Instance
