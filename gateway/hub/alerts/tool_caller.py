"""One attempt at an alert's tool call, with its outcome put as that of a notification."""

from gateway.agents import Agent
from gateway.errors import GatewayError, Unavailable
from gateway.hub.alerts.actions import ToolCall
from gateway.hub.alerts.notifier import NotDelivered

MAX_ERROR_CHARACTERS = 500


async def call_tool(hub: Agent, call: ToolCall) -> None:
    """Raises NotDelivered."""
    try:
        result = await hub.call_mcp_tool(call.server, call.tool, call.arguments)
    except GatewayError as error:
        raise NotDelivered(str(error), is_rejection=not isinstance(error, Unavailable)) from None
    if result.get("isError"):
        said = " ".join(part["text"] for part in result["content"] if part["type"] == "text")
        raise NotDelivered(f"The tool failed: {said}"[:MAX_ERROR_CHARACTERS], is_rejection=True)
