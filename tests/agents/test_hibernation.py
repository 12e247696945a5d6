"""An instance sleeps and wakes, and its clients cannot tell."""

import asyncio
import gc
import threading
import time
import weakref
from types import SimpleNamespace

import psutil
import pytest

from gateway import Agent, rpc
from gateway.access import Address
from gateway.agents.runtime import hibernation
from gateway.storage.writer import Writer
from gateway.testing import MqttClient, eventually, packets
from gateway.testing.process import GATEWAY
from tests.agents.examples import ROOM, Counter
from tests.agents.planner import Planner


def is_awake(gateway, agent="counter", name="room"):
    return any(
        i.hibernation.is_awake and i.address == Address(agent, name) for i in gateway.core.registry.instances
    )


def open_files(gateway):
    return [file.path for file in psutil.Process().open_files() if str(gateway.data / "agents") in file.path]


def commit_threads():
    return {thread for thread in threading.enumerate() if thread.name.startswith("commit")}


async def test_an_idle_instance_gives_up_its_object_files_and_thread(start_gateway):
    others = commit_threads()
    gateway = await start_gateway(Counter, limits={"idle_seconds": 0.5})
    web, device = await gateway.web(ROOM), await gateway.mqtt(keep_alive=60)
    await device.publish("shed/temperature", "21")
    await web.result("setCount", 4)
    agents = [weakref.ref(await gateway.agent("counter", "room")), weakref.ref(await gateway.agent())]
    assert open_files(gateway) and commit_threads() - others

    await eventually(lambda: not open_files(gateway) and not commit_threads() - others)
    gc.collect()
    assert [agent() for agent in agents] == [None, None]

    assert (await device.publish("shed/temperature", "22")).kind == packets.PUBACK
    assert [value for *_, value in gateway.readings()] == [21, 22]
    assert await web.result("add", 1, 2) == 3
    assert (await gateway.agent("counter", "room")).state == {"count": 4}


async def test_pings_neither_wake_it_nor_keep_it_awake(start_gateway):
    gateway = await start_gateway(Counter, limits={"idle_seconds": 0.2})
    web, device = await gateway.web(ROOM), await gateway.mqtt(ROOM, keep_alive=1)

    async def ping():
        await web.socket.ping()
        assert await device.until_pong() == []
        return not is_awake(gateway)

    await eventually(ping)
    for _ in range(20):  # for longer than the keep-alive's patience
        await asyncio.sleep(0.1)
        assert await ping()


async def test_the_end_of_a_publish_is_not_mistaken_for_a_ping(gateway):
    device = await gateway.mqtt()
    packet = packets.publish(4, "raw", b"x" + packets.PINGREQ, qos=1, retain=True)
    await device.send(packet[:-2])
    await asyncio.sleep(0.05)
    await gateway.hibernate()
    await device.send(packet[-2:])
    await device.expect(packets.PUBACK)
    assert gateway.rows("SELECT payload FROM mqtt_retained") == [(b"x\xc0\x00",)]


@pytest.mark.parametrize("readonly", [False, True])
@pytest.mark.parametrize("protocol", [False, True])
async def test_flags_tags_and_connection_state_survive(gateway, readonly, protocol):
    flags = {"readonly": str(readonly).lower(), "protocol": str(protocol).lower()}
    web = await gateway.web(ROOM, _pk="me", tags="a,b", **flags)
    await web.result("setMyState", {"page": 2})
    before = await web.result("whoAmI")
    web.skipped.clear()

    await gateway.hibernate()
    after = await web.result("whoAmI")

    assert after == before
    assert (after["readonly"], after["protocol"]) == (readonly, protocol)
    assert (after["tags"], after["state"]) == (["me", "a", "b"], {"page": 2})
    assert [frame["type"] for frame in web.skipped] == ["cf_agent_mcp_servers"] * protocol
    assert (await gateway.agent("counter", "room")).events == ["start"]
    assert (await web.call("setCount", 1))["success"] is not readonly


async def test_a_flag_that_was_changed_later_survives(gateway):
    web = await gateway.web(ROOM)
    await web.result("setMyReadonly", True)
    await gateway.hibernate()
    assert (await web.call("setCount", 1))["error"] == "Connection is readonly"


async def test_subscriptions_survive_and_an_mqtt_client_gets_nothing_on_waking(gateway):
    subscriber, publisher = await gateway.mqtt(ROOM), await gateway.mqtt(ROOM)
    await subscriber.subscribe("news/#", "$broadcast", qos=1)
    await gateway.hibernate()
    await publisher.publish("news/today", "rain")
    assert [(p.topic, p.payload) for p in await subscriber.until_pong()] == [("news/today", b"rain")]


async def test_a_close_wakes_it_for_the_hook_and_the_will(gateway):
    watcher = await gateway.mqtt(ROOM)
    await watcher.subscribe("status")
    device = await gateway.mqtt(ROOM, will={"topic": "status", "payload": "gone"})
    await gateway.hibernate()
    await device.close()
    assert (await watcher.expect(packets.PUBLISH)).payload == b"gone"
    assert [code for code, *_ in (await gateway.agent("counter", "room")).closes] == [1006]


async def test_keep_alive_and_session_expiry_go_on_while_it_sleeps(gateway, clock):
    will = {"topic": "status", "payload": "gone", "retain": True}
    silent = await gateway.mqtt(version=5, client_id="a", keep_alive=100, session_expiry=1000, will=will)
    await gateway.hibernate()
    await gateway.pass_time(151)
    assert (await silent.expect(packets.DISCONNECT)).reason == 0x8D
    assert gateway.rows("SELECT payload FROM mqtt_retained") == [(b"gone",)]

    await gateway.hibernate()
    assert gateway.rows("SELECT client_id FROM mqtt_sessions") == [("a",)]
    await gateway.pass_time(1000)
    assert gateway.rows("SELECT client_id FROM mqtt_sessions") == []


async def test_a_revoked_token_is_cut_off_and_its_will_dropped_while_it_sleeps(gateway):
    token = gateway.token("device", name="shed")
    device = await gateway.mqtt(token=token, will={"topic": "status", "payload": "x", "retain": True})
    await gateway.hibernate()
    gateway.core.tokens.revoke("shed")
    assert await device.receive() is None
    await (await gateway.agent()).database.flush()
    assert gateway.rows("SELECT * FROM mqtt_retained") == gateway.rows("SELECT * FROM mqtt_wills") == []


async def test_a_schedule_wakes_it_when_due_and_not_before(start_gateway, clock):
    gateway = await start_gateway(Planner)
    (await gateway.agent("planner")).schedule(3600, "note", "due")
    await gateway.hibernate()
    await gateway.pass_time(3599)
    assert not is_awake(gateway, "planner", "default")
    await gateway.pass_time(2)
    assert gateway.rows("SELECT * FROM notes", agent="planner") == [("due",)]


async def test_running_code_and_open_streams_keep_it_awake(start_gateway):
    gateway = await start_gateway(Counter, limits={"idle_seconds": 0.05})
    caller, streamer = await gateway.web(ROOM), await gateway.web("/agents/counter/stream")
    await caller.send_call("waitForGate")
    await streamer.send_call("tickForever")
    await asyncio.gather(caller.everything_so_far(), streamer.everything_so_far())
    await gateway.agent("counter", "idle")
    await eventually(lambda: not is_awake(gateway, name="idle"))
    assert is_awake(gateway) and is_awake(gateway, name="stream")

    (await gateway.agent("counter", "room")).gate.set()
    await streamer.socket.close()
    await eventually(lambda: not is_awake(gateway) and not is_awake(gateway, name="stream"))
    assert gateway.rows("SELECT * FROM notes", agent="counter", hub="room") == [("through the gate",)]


async def test_an_agent_object_from_before_the_sleep_is_told_why_it_cannot_write(gateway, counter):
    await gateway.hibernate()
    with pytest.raises(Exception, match="asleep"):
        counter.note("late")


async def test_what_is_kept_outlasts_sleep(gateway, counter):
    counter.keep("seen", list).append(1)
    await gateway.hibernate()
    assert (await gateway.agent("counter", "room")).keep("seen", list) == [1]


class Moody(Agent):
    def on_start(self):
        if self.sql("SELECT * FROM agent_state"):
            raise RuntimeError("not today")

    @rpc
    def spoil(self) -> None:
        self.set_state(1)


async def test_clients_are_closed_if_it_cannot_wake(start_gateway):
    gateway = await start_gateway(Moody)
    web, device = await gateway.web("/agents/moody/a"), await gateway.mqtt("/agents/moody/a")
    await web.result("spoil")
    await gateway.hibernate()
    assert await device.publish("a", "1") is None
    assert (await web.receive(), web.socket.close_code) == (None, 1011)
    assert (await gateway.http.get("/healthz")).status == 503
    assert await gateway.call("listSensors") == []


async def test_a_stop_tells_the_clients_of_a_sleeping_instance_and_keeps_their_sessions(start_gateway):
    gateway = await start_gateway()
    will = {"topic": "status", "payload": "gone"}
    devices = [await gateway.mqtt(version=5, client_id=c, session_expiry=600, will=will) for c in "ab"]
    await gateway.hibernate()
    await gateway.core.close()
    assert [(await device.expect(packets.DISCONNECT)).reason for device in devices] == [0x8B, 0x8B]
    assert gateway.rows("SELECT count(*) FROM mqtt_sessions JOIN mqtt_wills USING (client_id)") == [(2,)]


async def test_busy_hubs_take_turns_in_too_little_room_and_lose_nothing(start_gateway):
    gateway = await start_gateway(limits={"awake_instances": 2})
    hubs = [f"hub{n}" for n in range(6)]

    async def publish(hub):
        device = await gateway.mqtt(f"/agents/sensor-hub/{hub}")
        for value in range(8):
            assert (await device.publish("a/level", str(value))).kind == packets.PUBACK
            assert sum(instance.hibernation.is_awake for instance in gateway.core.registry.instances) <= 2
            await asyncio.sleep(0.03)

    await asyncio.gather(*map(publish, hubs))
    assert [sorted(row[2] for row in gateway.readings(hub)) for hub in hubs] == [list(range(8))] * 6


async def test_a_hub_makes_room_without_waiting_out_its_commit_delay(start_gateway):
    gateway = await start_gateway(limits={"awake_instances": 1, "commit_delay_seconds": 600})
    device = await gateway.mqtt("/agents/sensor-hub/shed")
    await device.publish("a/level", "7", qos=0)
    hub = await gateway.agent(name="shed")
    await eventually(lambda: hub.state["sensors"])

    assert await gateway.call("listSensors") == []
    assert [row[2] for row in gateway.readings("shed")] == [7]


async def test_with_no_room_and_nobody_idle_the_caller_is_told(start_gateway, monkeypatch):
    gateway = await start_gateway(Counter, limits={"awake_instances": 1})
    streamer = await gateway.web(ROOM)
    await streamer.send_call("tickForever")
    await streamer.everything_so_far()
    with monkeypatch.context() as impatient:  # only here: making room waits for a commit
        impatient.setattr(hibernation, "_WAIT_FOR_ROOM_SECONDS", 0.5)
        assert await gateway.post("listSensors") == (
            503,
            {"error": "The limit of 1 awake hubs has been reached, and all are busy"},
        )
    await streamer.socket.close()
    await eventually(lambda: not any(i.connections for i in gateway.core.registry.instances))
    assert await gateway.call("listSensors") == []


async def test_a_refusal_for_lack_of_room_does_not_shorten_the_next_callers_wait(start_gateway, monkeypatch):
    gateway = await start_gateway(Counter, limits={"awake_instances": 1})
    streamer = await gateway.web(ROOM)
    await streamer.send_call("tickForever")
    await streamer.everything_so_far()
    monkeypatch.setattr(hibernation, "_WAIT_FOR_ROOM_SECONDS", 0.1)
    assert (await gateway.post("listSensors"))[0] == 503

    looks = []

    def an_hour_later():
        looks.append(1)
        return time.monotonic() + 3600

    monkeypatch.setattr(hibernation, "_WAIT_FOR_ROOM_SECONDS", 60)
    monkeypatch.setattr(hibernation, "time", SimpleNamespace(monotonic=an_hour_later))
    waiting = asyncio.create_task(gateway.post("listSensors"))
    await eventually(lambda: len(looks) > 3 or waiting.done())
    await streamer.socket.close()
    assert await waiting == (200, {"result": []})


async def test_a_file_that_fails_to_close_does_not_stop_the_others_sleeping(start_gateway, monkeypatch):
    gateway = await start_gateway(Counter, limits={"idle_seconds": 0.05})
    close = Writer.close
    monkeypatch.setattr(Writer, "close", lambda writer: close(writer) or 1 / 0)
    await gateway.agent("counter", "room")
    await gateway.agent("counter", "hall")
    await eventually(lambda: not gateway.core.registry.shared.awake)


async def test_many_more_hubs_than_open_files(serve):
    """`make bench` does the same with 5,000 hubs and 1,024 files."""
    server = serve(command=["sh", "-c", 'ulimit -n 128 && exec "$@"', "sh", *GATEWAY])
    admin, hubs = server.token(), [f"hub{n}" for n in range(150)]
    device = await (await MqttClient.over_tcp(server.mqtt_port)).connect(password=admin)
    for number, hub in enumerate(hubs):
        server.call(admin, "reportReading", "a", number, hub=hub)
    assert (await device.publish("a/level", "1")).kind == packets.PUBACK
    assert [server.readings(hub)[0][2] for hub in hubs] == list(range(150))
