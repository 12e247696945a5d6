"""The official MCP client, as the tests use it."""

import json
from contextlib import asynccontextmanager

import httpx2
import mcp
from mcp.client.streamable_http import streamable_http_client

READING_TOOLS = {"getOverview", "getTime", "listSensors", "getHistory", "query", "listAlerts"}
WRITING_TOOLS = {"publishMessage", "setAlertRule", "deleteAlertRule", "muteAlert"}
GENERATIONS = ["legacy", "auto"]


class Assistant:
    def __init__(self, client):
        self.client = client

    async def tools(self):
        return {tool.name: tool for tool in (await self.client.list_tools()).tools}

    async def call(self, tool, /, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert not result.is_error, result.content
        assert json.loads(result.content[0].text) == result.structured_content["result"]
        return result.structured_content["result"]

    async def error(self, tool, /, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert result.is_error, result.content
        return result.content[0].text


@asynccontextmanager
async def over_http(gateway, token=None, *, at="sensor-hub/default", mode="auto", headers=None):
    url = str(gateway.http.make_url(f"/agents/{at}/mcp"))
    headers = {"Authorization": f"Bearer {token or gateway.admin}", **(headers or {})}
    async with (
        httpx2.AsyncClient(headers=headers, trust_env=False, timeout=30) as http,
        mcp.Client(streamable_http_client(url, http_client=http), mode=mode) as client,
    ):
        yield Assistant(client)
