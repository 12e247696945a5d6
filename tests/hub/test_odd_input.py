"""What one client or one line of an agent gets accepted must not harm others, then or after a restart."""

import asyncio
import json
import sys
from contextlib import suppress

import pytest

from gateway import SensorHub
from gateway.agents.tasks import Retry
from gateway.errors import BadRequest, GatewayError, OverLimit
from gateway.hub.decoders import Unreadable
from gateway.mqtt.codec.reasons import Reason

# Mosquitto's client library hangs up on each of these, and a retained one would meet it at every return.
DISALLOWED = ["\x01", "\n", "\x7f", "\x85", "\ufdd0", "\uffff", "\U0010fffe"]
ALLOWED = "é \xa0\u200d\ufeff\ufffd\U0001f600"


def properties_with(text):
    return [
        {"content_type": text},
        {"response_topic": text},
        {"user_properties": [(text, "value")]},
        {"user_properties": [("a", "b"), ("name", text)]},
    ]


class Notes:
    def reader_for(self, topic):
        return self.read if topic.name == "notes" else None

    def read(self, payload, context):
        raise Unreadable(f"{json.loads(payload)} is no note")


class NotingHub(SensorHub):
    decoders = (Notes(),)

    def remind(self, payload):
        pass


def nested(depth):
    value = 1
    for _ in range(depth):
        value = [value]
    return value


@pytest.mark.parametrize("character", DISALLOWED, ids=ascii)
async def test_properties_that_would_disconnect_subscribers_are_refused(gateway, character):
    listener = await gateway.mqtt(version=5)
    await listener.subscribe("#")
    for properties in properties_with(f"a{character}"):
        sender = await gateway.mqtt(version=5)
        answer = await sender.publish("a/b", "1", retain=True, **properties)
        assert answer.reason == Reason.PROTOCOL_ERROR
        assert f"U+{ord(character):04X}" in answer.properties["reason_string"]
        leaver = await gateway.mqtt(version=5, will={"topic": "a/b", "payload": "1", **properties})
        assert leaver.connack.reason == Reason.PROTOCOL_ERROR
    assert await listener.until_pong() == []


async def test_other_unusual_characters_are_delivered(gateway):
    listener, sender = await gateway.mqtt(version=5), await gateway.mqtt(version=5)
    await listener.subscribe("#")
    for properties in properties_with(ALLOWED):
        await sender.publish(ALLOWED, "1", **properties)
        message = await listener.receive()
        assert (message.topic, message.properties) == (ALLOWED, properties)


@pytest.mark.parametrize("character", [*DISALLOWED, "\ud83d"], ids=ascii)
async def test_an_agent_cannot_publish_on_a_topic_that_harms_subscribers_or_its_commit(gateway, character):
    hub = await gateway.agent()
    with pytest.raises(BadRequest, match=f"{ord(character):04X}"):
        hub.publish(f"a/{character}", "1", retain=True)
    await gateway.call("reportReading", "after", 1)


async def test_half_a_character_in_a_decoders_complaint_fails_no_commit(start_gateway):
    gateway = await start_gateway(NotingHub)
    sender = await gateway.mqtt(version=5)
    assert (await sender.publish("notes", json.dumps("\ud83d"))).reason == Reason.SUCCESS
    assert [kept["reason"] for kept in await gateway.call("listUnreadable")] == ["\\ud83d is no note"]


@pytest.mark.parametrize("options", [{"name": 7}, {"name": None}, {"retry": Retry(True)}], ids=repr)
async def test_a_task_that_could_not_be_read_back_is_refused(start_gateway, clock, options):
    hub = await (await start_gateway(NotingHub)).agent()
    with pytest.raises(BadRequest):
        hub.queue(hub.remind, **options)
    await (await start_gateway(NotingHub)).call("reportReading", "after", 1)


async def test_the_deepest_payload_that_is_accepted_lets_a_hub_start(start_gateway):
    hub = await (await start_gateway(NotingHub)).agent()

    async def schedule_deepest():  # as a task of its own, it has nearly the whole stack
        for depth in range(sys.getrecursionlimit(), 0, -1):
            with suppress(GatewayError, RecursionError):
                hub.schedule(1000, hub.remind, nested(depth))
                return

    await asyncio.create_task(schedule_deepest())
    hub = await (await start_gateway(NotingHub)).agent()
    assert [schedule.payload for schedule in hub.list_schedules()] == [nested(100)]
    with pytest.raises(OverLimit, match="100 deep"):
        hub.queue(hub.remind, nested(101))


@pytest.mark.parametrize("character", DISALLOWED, ids=ascii)
async def test_a_topic_that_would_disconnect_subscribers_is_refused(gateway, character):
    listener, sender = await gateway.mqtt(), await gateway.mqtt(version=5)
    await listener.subscribe("#")
    assert (await sender.publish(f"a/{character}", "1", retain=True)).reason == Reason.TOPIC_NAME_INVALID
    leaver = await gateway.mqtt(version=5, will={"topic": f"a/{character}", "payload": "1"})
    assert leaver.connack.reason == Reason.TOPIC_NAME_INVALID
    assert await listener.until_pong() == []
