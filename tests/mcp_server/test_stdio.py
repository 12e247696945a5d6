import asyncio
import json
import signal
import subprocess
from contextlib import asynccontextmanager

import mcp
import pytest

from gateway.testing.process import GATEWAY, clean_environment
from tests.mcp_server.assistant import READING_TOOLS, WRITING_TOOLS, Assistant
from tests.support.processes import run_gateway


@asynccontextmanager
async def over_stdio(*arguments, mode="auto", env=None, **options):
    command = mcp.StdioServerParameters(
        command=GATEWAY[0],
        args=[*GATEWAY[1:], "mcp", *map(str, arguments)],
        env=clean_environment(**env or {}),
    )
    async with mcp.Client(command, mode=mode, **options) as client:
        yield Assistant(client)


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_a_gateway_may_start_later_and_restart(serve, mode):
    server = serve()
    token = server.token(hub="shed")
    server.call(token, "reportReading", "door", 1, hub="shed")
    server.stop()
    list_changed = asyncio.Event()

    async def hear(message):
        if isinstance(message, mcp.types.ToolListChangedNotification):
            list_changed.set()

    env = {"GATEWAY_TOKEN": token}
    async with over_stdio("--url", server.url, mode=mode, env=env, message_handler=hear) as assistant:
        guessed = set(await assistant.tools())
        assert guessed >= READING_TOOLS and not guessed & WRITING_TOOLS
        assert server.url in await assistant.error("listSensors")

        server.start()
        assert [sensor["sensorId"] for sensor in await assistant.call("listSensors")] == ["door"]
        if mode == "legacy":
            await asyncio.wait_for(list_changed.wait(), 10)
        tools = await assistant.tools()
        assert set(tools) >= WRITING_TOOLS and tools["query"].annotations.read_only_hint

        await assistant.call("publishMessage", topic="küche/temperature", payload="21")
        server.kill()
        server.start()
        rows = await assistant.call("query", sql="SELECT sensor_id FROM readings ORDER BY 1")
        assert rows == [{"sensor_id": "door"}, {"sensor_id": "küche"}]
        assert "no such table" in await assistant.error("query", sql="SELECT * FROM weather")


async def test_a_data_folder_is_read_only_and_free_between_calls(serve):
    server = serve()
    server.call(server.token(), "reportReading", "door", 1)
    server.stop()
    async with over_stdio("--data", server.data) as assistant:
        for is_serving in (False, True):
            if is_serving:
                server.start()  # fails if the folder is held
            tools = set(await assistant.tools())
            assert tools >= READING_TOOLS and not tools & WRITING_TOOLS
            assert "may not" in await assistant.error("publishMessage", topic="a/b", payload="1")
            calls = [assistant.client.call_tool("listSensors") for _ in range(3)]
            for result in await asyncio.gather(*calls):
                assert result.structured_content["result"][0]["sensorId"] == "door"
                assert ("No gateway is running" in result.content[-1].text) != is_serving
    assert server.readings() == [("door", "value", 1)]


async def test_writes_to_a_data_folder_when_allowed(serve, tmp_path):
    data = tmp_path / "gateway-0" / "data"
    async with over_stdio("--data", data, "--allow-writes") as assistant:
        assert set(await assistant.tools()) >= WRITING_TOOLS
        assert "holds no gateway data" in await assistant.error("listSensors")
        server = serve()
        await assistant.call("publishMessage", topic="attic/temperature", payload="5")
        server.stop()
        await assistant.call("setAlertRule", name="any", sensor="#", condition="above", threshold=1)
        server.start()
        assert [rule["name"] for rule in await assistant.call("listAlertRules")] == ["any"]
    assert server.readings() == [("attic", "temperature", 5)]


@pytest.mark.parametrize("ending", ["end of input", "Ctrl-C"])
def test_only_replies_are_on_standard_output(serve, ending):
    server = serve()
    client = {
        "protocolVersion": "2024-11-05",
        "capabilities": {},
        "clientInfo": {"name": "t", "version": "1"},
    }
    command = [*GATEWAY, "mcp", "--url", server.url, "--token", "not-a-token"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, text=True, env=clean_environment(), **pipes) as relay:

        def ask(method, **params):
            request = {"jsonrpc": "2.0", "id": method, "method": method, "params": params}
            print(json.dumps(request), file=relay.stdin, flush=True)
            return json.loads(relay.stdout.readline())

        assert ask("initialize", **client)["result"]["protocolVersion"] == "2024-11-05"
        assert "token is not valid" in ask("tools/list")["error"]["message"]
        if ending == "Ctrl-C":
            relay.send_signal(signal.SIGINT)
            assert relay.wait(10) == -signal.SIGINT
        output, remarks = relay.communicate(timeout=10)
    assert (output, remarks) == ("", "gateway: The token is not valid\n")
    assert ending == "Ctrl-C" or relay.returncode == 0


def test_allowing_writes_cannot_widen_a_token():
    done = run_gateway("mcp", "--token", "abc", "--allow-writes", input="")
    assert (done.returncode, done.stdout) == (1, "") and "its role decides" in done.stderr
