"""`kill -9` at each step of a QoS 2 message's way from publisher to subscriber."""

import pytest

from gateway.testing import packets
from gateway.testing.clients import MqttClient
from gateway.testing.packets import PUBCOMP, PUBLISH, PUBREC, PUBREL
from gateway.testing.waiting import eventually

STEPS = ["published", "pubrec", "pubrel", "pubcomp", "delivered", "received", "released", "completed"]


class Crash(Exception):
    pass


class Ends:
    """A publisher and a subscriber that remember their side of the handshake, as the standard asks."""

    def __init__(self, server, crash_after):
        self.server, self.token, self.crash_after = server, server.token(), crash_after
        self.publisher_state = "new"
        self.unreleased = set()
        self.delivered = []

    async def connect(self, client_id):
        client = await MqttClient.over_tcp(self.server.mqtt_port)
        return await client.connect(client_id, clean=False, password=self.token)

    def reached(self, step):
        if step == self.crash_after:
            self.crash_after = None
            raise Crash

    async def publish(self, client):
        if self.publisher_state in ("new", "sent"):
            await client.send_publish(
                "a/b", "1", qos=2, packet_id=5, retain=True, dup=self.publisher_state == "sent"
            )
            self.publisher_state = "sent"
            await eventually(self.server.readings)  # the worst case: stored, and the publisher does not know
            self.reached("published")
            await client.expect(PUBREC)
            self.publisher_state = "received"
            self.reached("pubrec")
        if self.publisher_state == "received":
            await client.send(packets.ack(PUBREL, 5))
            self.reached("pubrel")
            await client.expect(PUBCOMP)
            self.publisher_state = "done"
            self.reached("pubcomp")

    async def receive_until(self, client, last):
        while last not in self.delivered or self.unreleased:
            packet = await client.receive()
            if packet.kind == PUBLISH:
                if packet.packet_id not in self.unreleased:
                    self.delivered.append(packet.payload)
                self.unreleased.add(packet.packet_id)
                self.reached("delivered")
                await client.send(packets.ack(PUBREC, packet.packet_id))
                self.reached("received")
            else:
                self.unreleased.discard(packet.packet_id)
                self.reached("released")
                await client.send(packets.ack(PUBCOMP, packet.packet_id))
                self.reached("completed")


@pytest.mark.parametrize("step", STEPS)
async def test_stored_and_delivered_exactly_once(serve, step):
    ends = Ends(serve(), crash_after=step)
    subscriber = await ends.connect("subscriber")
    await subscriber.subscribe("a/b", "cmd/end", qos=2)
    with pytest.raises(Crash):
        await ends.publish(await ends.connect("publisher"))
        await ends.receive_until(subscriber, b"1")
    ends.server.kill()
    ends.server.start()

    publisher = await ends.connect("publisher")
    await ends.publish(publisher)
    await publisher.publish("cmd/end", "end", qos=2)
    await ends.receive_until(await ends.connect("subscriber"), b"end")
    assert ends.delivered == [b"1", b"end"]

    await publisher.subscribe("a/b")
    assert (await publisher.receive()).retain
    assert ends.server.readings() == [("a", "b", 1)]
