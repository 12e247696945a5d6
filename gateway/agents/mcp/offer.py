"""What an MCP server offers, as clients are shown it."""

from typing import Any, Literal, NotRequired, TypedDict

import msgspec
from msgspec import Struct, field

from gateway.errors import OverLimit
from gateway.limits import Limits

Json = dict[str, Any]
State = Literal["not-connected", "connecting", "connected", "ready", "failed"]

KINDS = ("tools", "prompts", "resources")


class AddedMcpServer(TypedDict):
    id: str
    state: State


class McpServerStatus(TypedDict):
    name: str
    server_url: str
    state: State
    auth_url: None
    error: str | None
    instructions: str | None
    capabilities: Json | None


class McpItem(TypedDict):
    """A tool, prompt or resource. It also has whatever else its server says of it."""

    serverId: str
    name: str
    description: NotRequired[str]
    inputSchema: NotRequired[Json]  # of a tool
    uri: NotRequired[str]  # of a resource


class McpListing(TypedDict):
    servers: dict[str, McpServerStatus]  # by id
    tools: list[McpItem]
    prompts: list[McpItem]
    resources: list[McpItem]


class ToolResult(TypedDict):
    content: list[Json]
    structuredContent: NotRequired[Any]
    isError: bool


class Offer(Struct):
    instructions: str | None = None
    capabilities: Json | None = None
    lists: dict[str, list[Json]] = field(default_factory=lambda: {kind: [] for kind in KINDS})
    size: int = 0  # in a frame

    def __post_init__(self) -> None:
        self.size = len(msgspec.json.encode([self.instructions, self.capabilities]))

    def add(self, kind: str, items: list[Json], limits: Limits) -> None:
        self.lists[kind] += items
        self.size += len(msgspec.json.encode(items))
        if len(self.lists[kind]) > limits.mcp_list_items:
            raise OverLimit(f"The server has more than {limits.mcp_list_items} {kind}")
        check_fits(self.size, limits)


def check_fits(size: int, limits: Limits) -> None:
    if size > limits.mcp_frame_bytes:
        raise OverLimit(f"What a hub's MCP servers offer must fit in {limits.mcp_frame_bytes} bytes")
