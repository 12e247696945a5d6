"""The MCP servers that the settings file gives to hubs."""

from collections import Counter
from collections.abc import Sequence

from gateway.access import Address
from gateway.agents.mcp.target import Target
from gateway.errors import BadRequest


class McpServerSettings(Target, frozen=True, kw_only=True):
    hub: str = "default"

    def __post_init__(self) -> None:
        try:
            Address.parse(self.hub)
            self.checked()
        except BadRequest as error:
            raise ValueError(str(error)) from None


def check_mcp_servers(servers: Sequence[McpServerSettings], limit: int) -> None:
    for (hub, name), count in Counter((Address.parse(x.hub), x.name) for x in servers).items():
        if count > 1:
            raise ValueError(f"two MCP servers of the hub {hub} are named {name!r}")
    for hub, count in Counter(Address.parse(server.hub) for server in servers).items():
        if count > limit:
            raise ValueError(f"the hub {hub} has more than {limit} MCP servers: raise limits.mcp_servers")
