"""Steps that many broker tests take."""

import sqlite3
from contextlib import closing

from gateway.agents.runtime.mqtt.schema import SCHEMA
from gateway.storage.files import APPLICATION_ID
from gateway.testing import packets
from gateway.testing.clients import MqttClient
from gateway.testing.waiting import eventually


async def persistent(gateway, client_id, version=4, **options):
    if version == 5:
        options.setdefault("session_expiry", 3600)
    return await gateway.mqtt(version=version, client_id=client_id, clean=False, **options)


async def connect_to(server, token, client_id="", version=4, **options):
    """To a real process."""
    client = await MqttClient.over_tcp(server.mqtt_port, version)
    return await client.connect(client_id, password=token, **options)


def create_format_1(files):
    """The default hub's file, with the broker's empty tables as they were in format 1."""
    files.file().parent.mkdir(parents=True, exist_ok=True)
    files.file().unlink(missing_ok=True)
    with closing(sqlite3.connect(files.file())) as file:
        file.executescript(f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = 1")
        file.executescript(SCHEMA[0].steps[0])


async def leave(client, *arguments, **properties):
    await client.send(packets.disconnect(*arguments, **properties))
    assert await client.receive() is None


async def vanish(gateway, client, client_id):
    await client.close()
    hub = await gateway.agent()
    await eventually(lambda: not hub.get_connection(client_id))


async def take(client, count):
    """Receive messages, and see each through its handshake."""
    messages, unreleased = [], 0
    while len(messages) < count or unreleased:
        packet = await client.receive()
        if packet.kind == packets.PUBREL:
            await client.send(packets.ack(packets.PUBCOMP, packet.packet_id))
            unreleased -= 1
            continue
        assert packet.kind == packets.PUBLISH, packet
        messages.append(packet)
        if packet.qos:
            await client.send(
                packets.ack(packets.PUBACK if packet.qos == 1 else packets.PUBREC, packet.packet_id)
            )
            unreleased += packet.qos == 2
    return messages


async def payloads(client, count):
    return [message.payload.decode() for message in await take(client, count)]


async def assert_nothing_more(gateway, client):
    """Also waits out a commit and a read of the backlog, which a ping alone would overtake."""
    instance = (await gateway.agent())._instance
    assert await client.until_pong() == []
    await eventually(lambda: not instance.hooks.tasks)
    await instance.database.flush()
    assert await client.until_pong() == []


async def drops(gateway):
    return (await gateway.call("getBrokerStatus"))["drops"]


async def assert_disconnected(client, reason):
    if client.version == 5:
        packet = await client.expect(packets.DISCONNECT)
        assert packet.reason == reason and packet.properties["reason_string"]
    assert await client.receive() is None
