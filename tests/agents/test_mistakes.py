"""What an agent's author gets wrong is named, and harms nobody else."""

import asyncio
import sys
from functools import partial

import pytest
from structlog.testing import capture_logs

import gateway as package
from gateway import Agent, BadRequest, Unavailable, rpc
from gateway.agents.runtime import instance
from gateway.agents.runtime.loading import load_agent_classes
from gateway.server.local import local_access
from gateway.settings import Settings
from gateway.settings.values import McpServerSettings
from gateway.testing import eventually
from tests.agents.examples import ROOM, Counter

LAMP = "from gateway import Agent\nclass Lamp(Agent): pass"


class Picky(Agent):
    @rpc
    def refuse(self, kind: str) -> None:
        raise getattr(package, kind)("Not like that")

    def on_publish(self, message):
        self.refuse(message.topic)

    def on_request(self, request):
        self.refuse(request.query["kind"])


@pytest.mark.parametrize(
    ("kind", "status", "reason"),
    [
        ("BadRequest", 400, 0x99),
        ("Unauthorized", 401, 0x83),
        ("Forbidden", 403, 0x87),
        ("NotFound", 404, 0x90),
        ("OverLimit", 413, 0x97),
        ("Unavailable", 503, 0x83),
        ("GatewayError", 500, 0x83),
    ],
)
async def test_a_refusal_reaches_the_client_and_is_no_failure(start_gateway, kind, status, reason):
    gateway, path = await start_gateway(Picky), "/agents/picky/a"
    with capture_logs() as logged:
        assert await gateway.post("refuse", [kind], path=path) == (status, {"error": "Not like that"})
        response = await gateway.http.get(path, params={"kind": kind, "token": gateway.admin})
        assert (response.status, await response.json()) == (status, {"error": "Not like that"})
        answer = await (await gateway.mqtt(path, version=5)).publish(kind)
        assert (answer.reason, answer.properties["reason_string"]) == (reason, "Not like that")
    assert [entry for entry in logged if entry["log_level"] == "error"] == []


@pytest.mark.parametrize("payload", [{"on": True}, [1], 5, None])
async def test_a_message_that_is_not_text_or_bytes_is_refused_before_it_does_harm(gateway, counter, payload):
    device = await gateway.mqtt(ROOM)
    for send in (partial(counter.publish, "lamp", retain=True), counter.broadcast):
        with pytest.raises(TypeError, match=f"str or bytes, not {type(payload).__name__}"):
            send(payload)
    assert await device.publish("other", "1", retain=True)
    assert gateway.rows("SELECT topic FROM mqtt_retained", agent="counter", hub="room") == [("other",)]


async def test_a_broadcast_can_leave_out_one_connection_without_a_list(gateway, counter):
    web = await gateway.web(ROOM, _pk="me", protocol="false")
    await web.everything_so_far()
    counter.broadcast("by id", without="me")
    counter.broadcast("by object", without=counter.get_connection("me"))
    counter.broadcast("to all")
    assert await web.everything_so_far() == ["to all"]


@pytest.mark.parametrize(
    ("wrong", "right"),
    [("onMessage", "on_message"), ("initialState", "initial_state"), ("state", "initial_state")],
)
def test_a_name_that_would_be_ignored(wrong, right):
    with pytest.raises(TypeError, match=f"Lamp.{wrong} must be named {right}"):
        type("Lamp", (Agent,), {wrong: {}})


class Impatient(Agent):
    async def on_start(self):
        helper = asyncio.create_task(asyncio.sleep(60))
        helper.cancel()
        await helper


async def test_a_start_that_awaits_a_cancelled_task_fails_like_any_other(start_gateway):
    gateway = await start_gateway(Impatient)
    async with asyncio.timeout(10):
        answer = await gateway.post("any", path="/agents/impatient/a")
    assert answer == (500, {"error": "The agent failed to start"})


async def test_background_work_in_other_forms(counter):
    async def divide(by):
        return 1 / by

    with capture_logs() as logged:
        counter.run_in_background(partial(divide, 0))
        await eventually(lambda: logged)
    assert [(entry["event"], entry["name"]) for entry in logged] == [("hook_failed", "divide")]

    running = divide(1)
    with pytest.raises(TypeError, match="not the result of a call"):
        counter.run_in_background(running)
    await running


async def test_an_agent_object_from_before_a_sleep_cannot_act_then_or_later(gateway, counter):
    await gateway.hibernate()
    uses = [lambda: counter.state, partial(counter.publish, "a", "1"), partial(counter.schedule, 1, "hidden")]
    for _ in ("asleep", "awake again"):
        for use in [*uses, partial(counter.note, "late"), counter.destroy]:
            with pytest.raises(Unavailable, match="use run_in_background"):
                use()
        assert (await gateway.agent("counter", counter.name)).list_schedules() == []


class Tidy(Counter):
    def wake_after(self):
        self.note("good night")
        return 3600


async def test_what_it_writes_as_it_falls_asleep_is_stored(start_gateway):
    gateway = await start_gateway(Tidy)
    await gateway.agent("tidy")
    await gateway.hibernate()
    assert gateway.rows("SELECT * FROM notes", agent="tidy") == [("good night",)]


class Stuck(Agent):
    async def on_start(self):
        await asyncio.Event().wait()


async def test_a_start_that_never_ends_fails_and_holds_up_no_other_instance(start_gateway, monkeypatch):
    gateway = await start_gateway(Stuck, Counter)
    with monkeypatch.context() as patch:
        patch.setattr(instance, "ON_START_SECONDS", 0.05)
        answer = await gateway.post("any", path="/agents/stuck/a")
    assert answer == (500, {"error": "The agent failed to start"})
    (await gateway.agent("counter")).schedule(0.5, "note", "due")

    gateway = await start_gateway(Stuck, Counter)
    await eventually(lambda: gateway.rows("SELECT * FROM notes", agent="counter"))


class Terse(Agent):
    def on_request(self, request):
        return {"ok": True}


async def test_an_answer_that_is_no_response_is_a_failure_of_the_hook(start_gateway):
    gateway = await start_gateway(Terse)
    response = await gateway.http.get("/agents/terse/a", params={"token": gateway.admin})
    assert await response.json() == {"error": "The agent failed to answer the request"}


async def test_an_mcp_server_for_an_agent_that_is_not_served(start_gateway, tmp_path):
    servers = (McpServerSettings(hub="countre/room", name="home", url="http://127.0.0.1:1/mcp"),)
    with pytest.raises(BadRequest, match=r"'countre', which is not served.*sensor-hub, counter"):
        await start_gateway(Counter, mcp_servers=servers)
    async with local_access(Settings(data=tmp_path / "data", mcp_servers=servers)) as command:
        assert not command.is_serving


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])
    return tmp_path


@pytest.mark.parametrize(
    ("file", "text", "cause"),
    [
        ("queue.py", LAMP, "rename queue.py: Python already has a module queue"),
        ("apprise.py", LAMP, "rename apprise.py: Python already has a module apprise"),
        ("my.lamp.py", LAMP, "a module's name has no dot"),
        ("script.py", "raise SystemExit(2)", r"SystemExit: 2 \(script.py, line 1\)"),
        ("absent.py", None, "there is no .*absent.py"),
    ],
)
def test_a_file_that_cannot_be_served(folder, file, text, cause):
    if text:
        (folder / file).write_text(text)
    with pytest.raises(BadRequest, match=cause):
        load_agent_classes(file)


@pytest.mark.parametrize("typed", ["lamps", "lamps/", "./lamps"])
def test_a_package_as_the_shell_completes_it(folder, typed):
    (folder / "lamps").mkdir()
    (folder / "lamps" / "__init__.py").write_text(LAMP)
    assert [cls.__name__ for cls in load_agent_classes(typed)] == ["Lamp"]
    del sys.modules["lamps"]
