"""`sys.exit()` in an agent's code, or in a library that it calls, is a failure like any other."""

import sys

import pytest
from structlog.testing import capture_logs

from gateway import Agent, SensorHub, rpc
from gateway.testing import eventually, wait_until

OWN_TASKS = """
import asyncio, sys
from gateway import Agent, rpc

async def leave():
    sys.exit(3)

class Own(Agent):
    @rpc
    async def in_task(self) -> None:
        await asyncio.gather(leave())

    @rpc
    def in_timer(self) -> None:
        self.clock.call_later(0, sys.exit)
"""


class Quitter(Agent):
    """Each instance exits in the place that it is named for."""

    def exit_in(self, place):
        if self.name == place:
            sys.exit(place)

    def on_start(self):
        self.exit_in("start")
        self.run_in_background(self.background)
        self.schedule(0, "task")

    async def background(self):
        self.exit_in("background")

    def task(self):
        self.exit_in("task")

    def on_connect(self, connection, ctx):
        self.exit_in("connect")

    def on_message(self, connection, message):
        self.exit_in("message")

    async def on_state_changed(self, state, source):
        self.exit_in("changed")

    def validate_state_change(self, state, source):
        self.exit_in("validate")

    def on_publish(self, message):
        self.exit_in("publish")

    def on_request(self, request):
        self.exit_in("request")

    def wake_after(self):
        self.exit_in("sleep")
        return 3600

    @rpc
    def plain(self) -> None:
        self.exit_in("plain")

    @rpc
    async def awaited(self) -> None:
        self.exit_in("awaited")


@pytest.fixture
async def gateway(start_gateway):
    return await start_gateway(Quitter)


def exits(logged):
    return [entry for entry in logged if "SystemExit" in repr(entry.get("exc_info"))]


@pytest.mark.parametrize("place", ["start", "connect", "background", "task", "message", "changed", "sleep"])
async def test_in_a_hook_it_is_logged(gateway, place):
    with capture_logs() as logged:
        web = await gateway.web(f"/agents/quitter/{place}")
        if place == "message":
            await web.socket.send_str("hello")
        elif place == "changed":
            await web.send(type="cf_agent_state", state=1)
        elif place == "sleep":
            await gateway.hibernate()
        await eventually(lambda: exits(logged))
    assert await gateway.call("listSensors") == []


@pytest.mark.parametrize("method", ["plain", "awaited"])
async def test_a_call_fails(gateway, method):
    status, body = await gateway.post(method, path=f"/agents/quitter/{method}")
    assert status == 500 and "SystemExit" in body["error"]


async def test_a_request_a_publish_and_a_write_are_refused(gateway):
    assert (await gateway.http.get(f"/agents/quitter/request?token={gateway.admin}")).status == 500
    device = await gateway.mqtt("/agents/quitter/publish", version=5)
    assert (await device.publish("a", "1")).reason == 0x83
    web = await gateway.web("/agents/quitter/validate")
    await web.send(type="cf_agent_state", state=1)
    assert {"type": "cf_agent_state_error", "error": "State update rejected"} in await web.everything_so_far()


async def test_in_a_decoder_the_message_is_unreadable(start_gateway):
    class Decoder:
        def reader_for(self, topic):
            return lambda payload, context: sys.exit("no")

    class Hub(SensorHub):
        decoders = (Decoder(),)

    gateway = await start_gateway(Hub)
    await (await gateway.mqtt()).publish("a/b", "1")
    assert "SystemExit" in str(await gateway.call("listUnreadable"))


def test_in_a_task_or_timer_of_the_agents_own_it_does_not_end_the_process(serve, tmp_path):
    (tmp_path / "own.py").write_text(OWN_TASKS)
    server = serve("--agents", tmp_path / "own.py")
    token = server.token()
    status, body = server.http("/agents/own/a/rpc/inTask", token, [])
    assert status == 500 and "SystemExit" in body["error"]
    assert server.http("/agents/own/a/rpc/inTimer", token, [])[0] == 200
    wait_until(lambda: len(server.events("exit_ignored")) == 2)
    assert server.call(token, "reportReading", "a", 1) and server.stop() == 0
