import asyncio
import subprocess
import sys

import pytest

from gateway.agents.mcp.session import Session
from gateway.settings import McpServerSettings
from gateway.testing import eventually
from tests.mcp_client.process import KEY, TOOLS

KINDS = ["modern", "stateful", "stateless", "sse"]
NOTHING = {"servers": {}, "tools": [], "prompts": [], "resources": []}


def lists_in(frames):
    return [frame["mcp"] for frame in frames if frame["type"] == "cf_agent_mcp_servers"]


def states(mcp):
    return [server["state"] for server in mcp["servers"].values()]


def tools(mcp):
    return [tool["name"] for tool in mcp["tools"]]


async def broadcast_where(client, condition):
    while not (
        (frame := await client.receive())["type"] == "cf_agent_mcp_servers" and condition(frame["mcp"])
    ):
        pass
    return frame["mcp"]


async def watcher(gateway):
    client = await gateway.web()
    await client.greeting()
    return client


async def test_only_web_clients_see_servers_added_changed_killed_back_and_removed(
    start_gateway, own_toolbox, monkeypatch
):
    gateway = await start_gateway(limits={"mcp_check_seconds": 1})
    web, sensor, mqtt = await watcher(gateway), await gateway.web(type="sensor"), await gateway.mqtt()
    await mqtt.subscribe("#")

    for kind in KINDS:
        web.skipped.clear()
        added = await web.result("addMcpServer", kind, own_toolbox.url(kind))
        assert added["state"] == "ready" and len(added["id"]) == 8
        seen = lists_in(web.skipped)
        assert [mcp["servers"][added["id"]]["state"] for mcp in seen] == ["connecting", "connected", "ready"]
        assert (await gateway.call("callMcpTool", kind, "add", {"a": 2}))["structuredContent"] == {
            "result": 3
        }
    assert tools(seen[-1]) == TOOLS * 4

    for kind in KINDS:
        await gateway.call("callMcpTool", kind, "grow", {"name": f"new-{kind}"})
        await broadcast_where(web, lambda mcp, kind=kind: f"new-{kind}" in tools(mcp))

    attempts, connected = [], Session.connected
    monkeypatch.setattr(Session, "connected", lambda self: attempts.append(self) or connected(self))
    own_toolbox.kill()
    down = await broadcast_where(web, lambda mcp: states(mcp) == ["failed"] * 4)
    assert tools(down) == []
    assert {server["error"] for server in down["servers"].values()} == {"The connection to the server failed"}
    assert (await gateway.post("callMcpTool", ["modern", "add"]))[0] == 503
    await eventually(lambda: len(attempts) >= 4)

    await asyncio.to_thread(own_toolbox.start)
    for count in range(1, 5):  # nothing but each one's return: no retry was broadcast
        back = await broadcast_where(web, lambda _: True)
        assert sorted(states(back)) == ["failed"] * (4 - count) + ["ready"] * count
    assert tools(back) == TOOLS * 4 and back["servers"].keys() == down["servers"].keys()

    web.skipped.clear()
    for server_id in back["servers"]:
        assert await web.result("removeMcpServer", server_id) is True
    assert [len(mcp["servers"]) for mcp in lists_in(web.skipped)] == [3, 2, 1, 0]
    assert lists_in(web.skipped)[-1] == NOTHING
    assert await sensor.everything_so_far() == [] and await mqtt.until_pong() == []


async def test_a_server_that_tells_of_a_change_needs_no_check(start_gateway, own_toolbox):
    gateway = await start_gateway(limits={"mcp_check_seconds": 3_600})
    web = await watcher(gateway)
    for kind in ("modern", "stateful", "sse"):
        await gateway.call("addMcpServer", kind, own_toolbox.url(kind))
    for kind in ("modern", "stateful", "sse"):
        await gateway.call("callMcpTool", kind, "grow", {"name": kind})
        await broadcast_where(web, lambda mcp, kind=kind: kind in tools(mcp))


async def test_a_sleeping_hub_broadcasts_a_change_without_waking(gateway, own_toolbox):
    await gateway.call("addMcpServer", "box", own_toolbox.url())
    web = await watcher(gateway)
    await gateway.hibernate()
    assert not (await gateway.call("callMcpTool", "box", "add", {"a": 1}))["isError"]
    await gateway.hibernate()
    own_toolbox.kill()
    await broadcast_where(web, lambda mcp: states(mcp) == ["failed"])
    assert not any(instance.hibernation.is_awake for instance in gateway.core.registry.instances)


async def test_the_list_has_the_shape_of_the_protocol(gateway, toolbox):
    server_id = (await gateway.call("addMcpServer", "box", toolbox.url()))["id"]
    mcp = await gateway.call("getMcpServers")
    assert lists_in(await (await gateway.web()).everything_so_far()) == [mcp]
    server = mcp["servers"][server_id]
    assert server.pop("capabilities")["tools"] == {"listChanged": True}
    assert server == {
        "name": "box",
        "server_url": f"http://127.0.0.1:{toolbox.port}/***/mcp",
        "state": "ready",
        "auth_url": None,
        "error": None,
        "instructions": "Be brief",
    }
    assert mcp["tools"][0]["inputSchema"]["required"] == ["a"]
    assert [(x["name"], x["serverId"]) for x in mcp["prompts"]] == [("greet", server_id)]
    assert [(x["uri"], x["serverId"]) for x in mcp["resources"]] == [("memo://notes", server_id)]


async def test_a_failed_server_stays_listed_and_keeps_its_id_when_put_right(gateway, toolbox):
    web, url = await watcher(gateway), toolbox.url("locked")
    assert "HTTP status 401" in (await web.call("addMcpServer", "box", url))["error"]
    assert [states(mcp) for mcp in lists_in(web.skipped)] == [["connecting"], ["failed"]]
    (server_id,) = (await gateway.call("getMcpServers"))["servers"]

    headers = {"Authorization": f" Bearer {KEY}\n"}
    assert await web.result("addMcpServer", "box", url, headers) == {"id": server_id, "state": "ready"}
    web.skipped.clear()
    assert (await web.result("addMcpServer", "box", url, headers))["id"] == server_id
    assert lists_in(web.skipped) == []

    other = await gateway.call("addMcpServer", "box", toolbox.url())
    assert list((await gateway.call("getMcpServers"))["servers"]) == [other["id"]] != [server_id]


async def test_an_added_server_outlives_a_kill(serve, toolbox):
    server = serve()
    token = server.token()
    kept = server.call(
        token, "addMcpServer", "kept", toolbox.url("locked"), {"Authorization": f"Bearer {KEY}"}
    )
    server.call(token, "addMcpServer", "gone", toolbox.url())
    server.call(token, "removeMcpServer", "gone")
    server.kill()
    server.start()
    assert server.call(token, "callMcpTool", "kept", "add", {"a": 1})["content"][0]["text"] == "2"
    assert list(server.call(token, "getMcpServers")["servers"]) == [kept["id"]]


async def test_a_server_of_the_settings_lives_only_there(start_gateway, toolbox):
    box = McpServerSettings(name="box", url=toolbox.url("locked"), headers={"Authorization": f"Bearer {KEY}"})
    elsewhere = McpServerSettings(name="other", url=toolbox.url(), hub="shed")
    gateway = await start_gateway(mcp_servers=(box, elsewhere))
    assert not (await gateway.call("callMcpTool", "box", "add", {"a": 1}))["isError"]
    assert states(await gateway.call("getMcpServers")) == ["ready"]
    for method, arguments in (("removeMcpServer", ["box"]), ("addMcpServer", ["box", toolbox.url()])):
        assert "settings file" in (await gateway.post(method, arguments))[1]["error"]

    gateway = await start_gateway()
    assert await gateway.call("getMcpServers") == NOTHING
    files = [path for path in gateway.core.settings.data.rglob("*") if path.is_file()]
    assert files and not any(KEY.encode() in path.read_bytes() for path in files)


@pytest.mark.parametrize(
    ("limits", "cause"),
    [
        ({"mcp_list_items": 4}, "more than 4 tools"),
        ({"mcp_frame_bytes": 500}, "must fit in 500 bytes"),
        ({"mcp_response_bytes": 600}, "limit of 600 bytes"),
    ],
)
async def test_a_server_that_offers_too_much_fails(start_gateway, toolbox, limits, cause):
    gateway = await start_gateway(limits=limits)
    assert cause in (await gateway.post("addMcpServer", ["box", toolbox.url()]))[1]["error"]
    assert tools(await gateway.call("getMcpServers")) == []


async def test_the_limits_count_all_the_servers_of_a_hub(start_gateway, toolbox):
    gateway = await start_gateway(limits={"mcp_servers": 2, "mcp_frame_bytes": 3_000})
    await gateway.call("addMcpServer", "one", toolbox.url())
    assert "must fit" in (await gateway.post("addMcpServer", ["two", toolbox.url()]))[1]["error"]
    assert "at most 2" in (await gateway.post("addMcpServer", ["three", toolbox.url()]))[1]["error"]
    assert states(await gateway.call("getMcpServers")) == ["ready", "failed"]


@pytest.mark.parametrize("kind", ["stateful", "stateless"])  # one answers with events, the other with JSON
async def test_a_call_that_fails_harms_no_other(start_gateway, toolbox, kind):
    gateway = await start_gateway(limits={"mcp_call_seconds": 1, "mcp_response_bytes": 10_000})
    await gateway.call("addMcpServer", "box", toolbox.url(kind))
    web = await watcher(gateway)
    for arguments, cause in (({"characters": 20_000}, "10000 bytes"), ({"after_seconds": 9}, "within 1 sec")):
        assert cause in (await web.call("callMcpTool", "box", "talk", arguments))["error"]
    assert (await web.result("callMcpTool", "box", "fail"))["isError"]
    assert "no MCP server 'bix'" in (await web.call("callMcpTool", "bix", "add"))["error"]
    assert not (await web.result("callMcpTool", "box", "add", {"a": 1}))["isError"]
    assert lists_in(web.skipped) == []


async def test_removing_a_server_ends_its_calls(gateway, toolbox):
    await gateway.call("addMcpServer", "box", toolbox.url())
    web = await watcher(gateway)
    call_id = await web.send_call("callMcpTool", "box", "talk", {"after_seconds": 50})
    await web.result("callMcpTool", "box", "add", {"a": 1})
    await gateway.call("removeMcpServer", "box")
    while (frame := await web.receive()).get("id") != call_id:
        pass
    assert frame["error"] == "The connection to the server failed"


def test_mcp_is_not_imported_until_it_is_used():
    check = "import sys, gateway.server, gateway.settings; assert not {'mcp', 'httpx2'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
