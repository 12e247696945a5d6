import subprocess

import pytest

from gateway.agents.connections import sys_topics
from gateway.testing import eventually, packets
from tests.support.programs import require

RECEIVED = "$SYS/broker/messages/received"


async def heard(client):
    """What has arrived, by topic. Two pings, because a greeting can come just behind the first."""
    arrived = await client.until_pong() + await client.until_pong()
    return {packet.topic.removeprefix("$SYS/broker/"): packet.payload.decode() for packet in arrived}


def test_mosquitto_sub_gets_the_figures_of_its_own_hub(serve):
    server = serve()
    admin = server.token()
    for hub, topic in [("default", "a"), ("shed", "a"), ("shed", "b")]:
        server.call(admin, "publishMessage", topic, "1", 1, True, hub=hub)
    login = [
        "-h",
        "127.0.0.1",
        "-p",
        str(server.mqtt_port),
        "-u",
        "any",
        "-P",
        server.token("viewer", hub="shed"),
    ]
    asking = ["-t", "$SYS/#", "-F", "%t=%r %p", "-W", "1"]
    output = subprocess.run(
        [require("mosquitto_sub"), *login, *asking], capture_output=True, text=True
    ).stdout

    found = dict(line.removeprefix("$SYS/broker/").split("=1 ") for line in output.splitlines())
    assert found["version"].startswith("SensorHub Gateway version ")
    assert found["uptime"].removesuffix(" seconds").isdigit()
    assert found["messages/received"] == found["retained messages/count"] == "2"
    assert found["clients/connected"] == found["subscriptions/count"] == "1"


async def test_only_changes_follow_every_ten_seconds(gateway, clock):
    watcher, publisher = await gateway.mqtt(), await gateway.mqtt()
    await watcher.subscribe(RECEIVED, "$SYS/broker/clients/+", "$SYS/broker/load/messages/received/1min")
    assert (await heard(watcher))["clients/connected"] == "2"
    await publisher.publish("shed/temperature", "1")

    clock.advance(9)
    assert await heard(watcher) == {}
    clock.advance(1)
    assert await heard(watcher) == {"messages/received": "1", "load/messages/received/1min": "6.00"}
    clock.advance(10)
    assert await heard(watcher) == {"load/messages/received/1min": "5.08"}


async def test_a_sleeping_hub_reports_without_waking_or_writing(gateway, clock):
    watcher = await gateway.mqtt(client_id="watcher", clean=False)
    await watcher.subscribe("$SYS/#", qos=1)
    await heard(watcher)
    await gateway.hibernate()
    [hub] = gateway.core.registry.instances
    revision = hub.database.revision

    clock.advance(10)
    assert "messages/sent" in await heard(watcher)
    assert not (hub.hibernation.is_awake or hub.hibernation.is_in_transition)
    assert (hub.database.revision, len(hub.broker.retained), gateway.readings()) == (revision, 0, [])


async def test_a_resumed_session_gets_them_again_and_the_work_ends_with_the_last_subscriber(gateway, clock):
    watcher = await gateway.mqtt(client_id="watcher", clean=False)
    await watcher.subscribe(RECEIVED)
    await watcher.close()
    await eventually(lambda: not sys_topics._reporters)

    watcher = await gateway.mqtt(client_id="watcher", clean=False)
    assert await heard(watcher) == {"messages/received": "0"}
    await watcher.send(packets.unsubscribe(4, RECEIVED))
    await watcher.expect(packets.UNSUBACK)
    clock.advance(10)
    assert not sys_topics._reporters


@pytest.mark.parametrize(
    ("topics", "topic_filter", "expected"),
    [
        (["#"], RECEIVED, ["messages/received"]),
        ([RECEIVED], RECEIVED, ["messages/received"]),
        ([RECEIVED], "$SYS/#", []),
        (["shed/#", "+/#"], RECEIVED, []),
        (["#"], "#", []),
        (["#"], "$share/group/$SYS/#", []),
    ],
)
async def test_a_device_gets_what_its_token_covers_and_it_names(gateway, topics, topic_filter, expected):
    device = await gateway.mqtt(token=gateway.token("device", topics=topics))
    await device.subscribe(topic_filter)
    assert list(await heard(device)) == expected


async def test_the_options_of_mqtt_5_apply(gateway, clock):
    watcher = await gateway.mqtt(version=5)
    await watcher.subscribe(RECEIVED, handling=2, as_published=True, subscription_ids=[7])
    assert await heard(watcher) == {}
    await watcher.publish("shed/temperature", "1")
    clock.advance(10)
    update = await watcher.expect(packets.PUBLISH)
    assert (update.payload, update.retain, update.properties) == (b"1", True, {"subscription_ids": [7]})
