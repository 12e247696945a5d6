"""MCP servers of every kind, made with the official package. Run as `toolbox.py PORT CALLS_FILE`.

The first part of a path chooses the kind. Under /locked, a request needs the key.
"""

import asyncio
import json
import socket
import sys
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ListToolsResult
from starlette.responses import Response

KEY = "k3y-of-the-toolbox"


class Paged(MCPServer):
    async def _handle_list_tools(self, ctx, params):
        tools = (await super()._handle_list_tools(ctx, params)).tools
        start = int((params and params.cursor) or 0)
        following = str(start + 4) if start + 4 < len(tools) else None
        return ListToolsResult(tools=tools[start : start + 4], next_cursor=following)


def make_server():
    server = Paged("toolbox", instructions="Be brief", log_level="CRITICAL")

    @server.tool()
    def add(a: int, b: int = 1) -> int:
        """Add two numbers."""
        return a + b

    @server.tool()
    def note(what: Any) -> None:
        """Write something down."""
        with Path(sys.argv[2]).open("a") as calls:
            print(json.dumps(what), file=calls)

    @server.tool()
    def fail(saying: str = "Out of paper") -> None:
        raise ToolError(saying)

    @server.tool()
    async def talk(characters: int = 0, after_seconds: float = 0) -> str:
        await asyncio.sleep(after_seconds)
        return "x" * characters

    @server.tool()
    async def grow(name: str, ctx: Context, description: str = "") -> None:
        """Offer one more tool."""
        server.add_tool(lambda: None, name=name, description=description)
        await ctx.notify_tools_changed()
        await ctx.session.send_tool_list_changed()

    @server.prompt()
    def greet() -> str:
        return "Hello"

    @server.resource("memo://notes")
    def notes() -> str:
        return ""

    return server


async def main():
    servers = {kind: make_server() for kind in ("modern", "stateful", "stateless", "locked")}
    for kind, server in servers.items():
        server.streamable_http_app(stateless_http=kind == "stateless", json_response=kind == "stateless")
    sse = make_server().sse_app(sse_path="/sse/mcp", message_path="/sse/messages/")

    async def app(scope, receive, send):
        kind, headers = scope["path"].split("/")[1], dict(scope["headers"])
        if kind == "sse":
            await sse(scope, receive, send)
        elif kind == "locked" and headers.get(b"authorization") != f"Bearer {KEY}".encode():
            await Response(status_code=401)(scope, receive, send)
        elif kind.startswith("state") and headers.get(b"mcp-protocol-version", b"") >= b"2026":
            await Response(status_code=400)(scope, receive, send)  # as a server from before 2026 does
        else:
            await servers[kind].session_manager.handle_request(scope, receive, send)

    async with AsyncExitStack() as stack:
        for server in servers.values():
            await stack.enter_async_context(server.session_manager.run())
        listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
        print(listener.getsockname()[1], flush=True)
        await uvicorn.Server(uvicorn.Config(app, lifespan="off", log_level="critical")).serve([listener])


if __name__ == "__main__":
    asyncio.run(main())
