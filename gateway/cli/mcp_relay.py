"""An MCP server on standard input and output, that passes each request on to a hub's `/mcp`.

It keeps no connection or lock between requests, so gateways may come and go.
"""

import asyncio
import json
import sys
from contextlib import nullcontext
from typing import Any

import msgspec
from mcp import MCPError, types
from mcp.server import NotificationOptions, Server, ServerRequestContext
from mcp.server.stdio import stdio_server

from gateway.access import Grant, Role
from gateway.agents.methods import find_methods
from gateway.cli.clients import connect
from gateway.cli.output import printable
from gateway.cli.target import Target
from gateway.client.remote import http_endpoint
from gateway.errors import GatewayError, NotFound, Unavailable
from gateway.hub import SensorHub
from gateway.logs import configure_logging
from gateway.server.endpoints.mcp import SERVER_NAME, SERVER_VERSION
from gateway.server.endpoints.mcp_tools import offered_tools, tool_error, with_note
from gateway.settings import load_settings

_NOT_SERVING = "No gateway is running: this used its stored data, and no device is connected."


class Relay:
    def __init__(self, target: Target, *, allow_writes: bool) -> None:
        """What is wrong in the options is raised here. All else may come right later."""
        if target.url:
            http_endpoint(target.url, target.hub)
        else:
            load_settings(target.config, data=target.data)
        self._target = target
        self._allow_writes = allow_writes
        self._has_guessed_tools = False
        self._folder_in_use = asyncio.Lock()

    async def serve(self) -> None:
        configure_logging("error")
        server = Server(
            SERVER_NAME, version=SERVER_VERSION, on_list_tools=self._list_tools, on_call_tool=self._call_tool
        )
        options = server.create_initialization_options(NotificationOptions(tools_changed=True))
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, options)
        async with self._folder_in_use:
            pass  # a request that was cancelled has now closed its files

    async def _list_tools(self, *_: object) -> types.ListToolsResult:
        try:
            result, _is_serving = await asyncio.shield(self._ask("tools/list", {}))
        except GatewayError as error:
            print(f"gateway: {printable(str(error))}", file=sys.stderr)
            if not isinstance(error, Unavailable | NotFound):
                raise MCPError(types.INTERNAL_ERROR, str(error)) from None
            # An assistant asks once, as it starts, and an error now would leave it without tools for good.
            self._has_guessed_tools = True
            grant = Grant("", Role.ADMIN if self._allow_writes else Role.VIEWER)
            return types.ListToolsResult(tools=offered_tools(find_methods(SensorHub), grant))
        self._has_guessed_tools = False
        return types.ListToolsResult.model_validate(result)

    async def _call_tool(
        self, context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        call = {"name": params.name, "arguments": params.arguments}
        try:
            answer, is_serving = await asyncio.shield(self._ask("tools/call", call))
        except GatewayError as error:
            return tool_error(str(error))
        if self._has_guessed_tools:
            self._has_guessed_tools = False
            await context.session.send_tool_list_changed()
        result = types.CallToolResult.model_validate(answer)
        return result if is_serving else with_note(result, _NOT_SERVING)

    async def _ask(self, method: str, params: dict[str, Any]) -> tuple[dict[str, Any], bool]:
        """The result, and whether a gateway is serving. Shield it: it may have a data folder to close."""
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode()
        lock = nullcontext() if self._target.url else self._folder_in_use
        async with lock, connect(self._target, read_only=not self._allow_writes) as hub:
            try:
                async with hub.request("POST", "/mcp", body=body) as response:
                    reply = await response.read()
            except Unavailable as error:
                raise Unavailable(f"{error}; the request may or may not have taken effect") from None
        try:
            return msgspec.json.decode(reply)["result"], hub.is_serving
        except (ValueError, LookupError, TypeError):
            raise GatewayError(
                f"the gateway gave no result: {reply[:500].decode(errors='replace')}"
            ) from None
