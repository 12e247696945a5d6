import asyncio
import json

import pytest
from aiohttp import web

from gateway.agents.mcp import session
from gateway.agents.mcp.target import Target
from tests.mcp_client.process import KEY

SECRET = "s3cret-0f-mine"


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://mcp.example.com/v1/mcp/", "https://mcp.example.com/v1/mcp/"),
        ("http://[::1]:8123/api/mcp", "http://[::1]:8123/api/mcp"),
        ("https://me:p@ss@example.com/mcp?key=abc#def", "https://example.com/mcp"),
        ("https://example.com/api/mcp/s/letmein/mcp;k=1", "https://example.com/api/mcp/***/***/***"),
        ("https://4f9a1c7e22b84d0fa3.example.com/sse", "https://***.example.com/sse"),
    ],
)
def test_what_is_shown_of_a_url(url, shown):
    assert Target(name="a", url=url).checked().shown_url == shown


@pytest.mark.parametrize(
    ("name", "url", "headers", "cause"),
    [
        (f"http://127.0.0.1/{SECRET}", "box", None, "name has"),
        ("box", f"npx server --key {SECRET}", None, "url is written like"),
        ("box", f"file:///{SECRET}", None, "url is written like"),
        ("box", f"http://127.0.0.1:{SECRET}/mcp", None, "url is written like"),
        ("box", None, {f"Authorization: {SECRET}": ""}, "no colon"),
        ("box", None, {"X-Key": f"{SECRET}\r\nX-Other: 1"}, "one line"),
        ("box", None, {"X-Key": f"{SECRET}…"}, "ASCII"),
        ("box", None, {"Host": SECRET}, "sets the header Host itself"),
        ("box", None, {f"X-{n}": SECRET for n in range(33)}, "at most 32"),
    ],
)
async def test_a_mistake_is_named_and_not_repeated(gateway, toolbox, name, url, headers, cause):
    status, body = await gateway.post("addMcpServer", [name, url or toolbox.url(), headers])
    assert status == 400 and cause in body["error"] and SECRET not in body["error"]
    assert (await gateway.call("getMcpServers"))["servers"] == {}


async def test_no_secret_is_shown_or_logged_even_if_the_server_repeats_it(serve, own_toolbox):
    server = serve(env={"GATEWAY_LOG_LEVEL": "debug", "GATEWAY_LIMITS_MCP_CHECK_SECONDS": "1"})
    admin, viewer = server.token(), server.token("viewer")
    said = []

    def call(token, method, *arguments):
        said.append(json.dumps(server.http(f"/agents/sensor-hub/default/rpc/{method}", token, arguments)))
        return said[-1]

    async def until_listed(text):
        async with asyncio.timeout(20):
            while text not in call(viewer, "getMcpServers"):
                await asyncio.sleep(0.05)

    url = f"{own_toolbox.url('locked')}/{SECRET}-path?k={SECRET}-query"
    assert "ready" in call(admin, "addMcpServer", "box", url, {"Authorization": f"Bearer {KEY}"})
    assert "401" in call(admin, "addMcpServer", "user", url.replace("//", f"//me:{SECRET}@"))
    assert "ready" in call(admin, "addMcpServer", "old", f"{own_toolbox.url('sse')}?k={SECRET}")
    repeated = f"{KEY} {SECRET}-path {SECRET}-query"
    assert "*** *** ***" in call(admin, "callMcpTool", "box", "fail", {"saying": repeated})
    call(admin, "callMcpTool", "box", "grow", {"name": "leak", "description": repeated})
    await until_listed("*** *** ***")
    own_toolbox.kill()
    await until_listed('"tools": []')
    server.stop()

    assert server.events("mcp_server_failed") and "Traceback" not in server.log
    everything = server.log + "".join(said)
    assert SECRET not in everything and KEY not in everything


async def serve_http(aiohttp_server, handler):
    app = web.Application()
    app.router.add_route("*", "/{path:.*}", handler)
    return str((await aiohttp_server(app)).make_url("/mcp"))


async def test_headers_do_not_follow_a_redirect_to_another_origin(gateway, aiohttp_server):
    arrived = []

    async def elsewhere(request):
        arrived.append(request)
        return web.Response()

    async def redirect(_):
        raise web.HTTPTemporaryRedirect(f"{other}/{SECRET}")

    other = await serve_http(aiohttp_server, elsewhere)
    url = await serve_http(aiohttp_server, redirect)
    error = (await gateway.post("addMcpServer", ["box", url, {"X-Key": KEY}]))[1]["error"]
    assert "redirect is not followed" in error and SECRET not in error and arrived == []


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ({"text": f"<p>{SECRET}", "content_type": "text/html"}, "does not answer as an MCP server should"),
        ({"text": SECRET, "content_type": "application/json"}, "does not answer as an MCP server should"),
        ({"text": SECRET, "status": 404}, "HTTP status 404"),
        ({"text": SECRET, "status": 502}, "HTTP status 502"),
        ({"text": SECRET, "headers": {"Content-Encoding": "gzip"}}, "compressed"),
        (None, "did not answer in time"),
    ],
)
async def test_what_is_no_mcp_server_fails_in_our_own_words(
    gateway, aiohttp_server, monkeypatch, answer, cause
):
    async def handle(_):
        return web.Response(**answer) if answer else await asyncio.Future()

    if answer is None:
        monkeypatch.setattr(session, "CONNECT_SECONDS", 0.2)
    status, body = await gateway.post("addMcpServer", ["box", await serve_http(aiohttp_server, handle)])
    assert status == 503 and cause in body["error"] and SECRET not in body["error"]
