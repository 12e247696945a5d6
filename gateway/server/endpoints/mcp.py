"""MCP over Streamable HTTP. Nothing is kept between requests, so each gets a server of its own.

Importing this takes about a second.
"""

import asyncio
import json
from collections.abc import MutableMapping
from functools import partial
from importlib.metadata import version
from typing import Any

from aiohttp import hdrs, web
from mcp import types
from mcp.server import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import TransportSecuritySettings

from gateway.access import Grant
from gateway.agents.runtime.instance import Instance
from gateway.errors import GatewayError
from gateway.server.endpoints.http import start_call
from gateway.server.endpoints.mcp_tools import offered_tools, tool_error, tool_result

SERVER_NAME = "sensorhub-gateway"
SERVER_VERSION = version(SERVER_NAME)

# That check needs a list of our host names. `Origins.check_for_mcp` has been made in its place.
_ANY_HOST = TransportSecuritySettings(enable_dns_rebinding_protection=False)


async def serve_mcp(request: web.Request, instance: Instance, grant: Grant) -> web.Response:
    if request.method != hdrs.METH_POST:
        raise web.HTTPMethodNotAllowed(request.method, [hdrs.METH_POST])
    body = await request.read()

    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=offered_tools(instance.methods, grant))

    server = Server(
        SERVER_NAME,
        version=SERVER_VERSION,
        on_list_tools=list_tools,
        on_call_tool=partial(_call_tool, request, instance, grant),
        get_tool_input_schema=lambda _: None,  # no argument travels in a header
    )
    manager = StreamableHTTPSessionManager(
        server,
        stateless=True,
        json_response=True,
        security_settings=_ANY_HOST,
        max_request_body_size=request.client_max_size,
    )
    async with manager.run():
        return await _exchange(manager, request, body)


async def _call_tool(
    request: web.Request, instance: Instance, grant: Grant, _: object, params: types.CallToolRequestParams
) -> types.CallToolResult:
    method = instance.methods.get(params.name)
    if not (method and method.tool):
        names = ", ".join(tool.name for tool in offered_tools(instance.methods, grant))
        return tool_error(f"There is no tool {params.name[:200]!r}. This token has: {names or 'none'}")
    # As JSON again, so that what other callers cannot send, such as NaN, is refused here too.
    arguments = json.dumps(params.arguments or {}).encode()
    try:
        call = await start_call(request, instance, grant, method.name, arguments)
        try:
            return tool_result(method, await call.reply())
        finally:
            call.abandon()
    except GatewayError as error:
        return tool_error(str(error))
    except ConnectionResetError:
        return tool_error("The caller has gone")


async def _exchange(manager: StreamableHTTPSessionManager, request: web.Request, body: bytes) -> web.Response:
    """One request and its whole response, between aiohttp and ASGI."""
    headers = [(name.lower(), value) for name, value in request.raw_headers]
    scope = {
        "type": "http",
        "method": request.method,
        "path": request.path,
        "query_string": b"",
        # As under /rpc/, a body is JSON whatever it is labelled.
        "headers": [(b"content-type", b"application/json"), *(h for h in headers if h[0] != b"content-type")],
    }
    incoming: asyncio.Queue[dict[str, Any]] = asyncio.Queue()
    incoming.put_nowait({"type": "http.request", "body": body})
    sent: list[MutableMapping[str, Any]] = []

    async def send(message: MutableMapping[str, Any]) -> None:
        sent.append(message)

    await manager.handle_request(scope, incoming.get, send)
    start, *parts = sent
    return web.Response(
        status=start["status"],
        headers=[(name.decode(), value.decode()) for name, value in start["headers"]],
        body=b"".join(part.get("body", b"") for part in parts),
    )
