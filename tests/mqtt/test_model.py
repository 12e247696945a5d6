"""Seeded runs of publish, subscribe, disconnect and crash, against the real broker and a real file.

The network is in memory, so that the test decides how much of each stream has arrived when a link is
cut. The clients keep their side of each session, as the standard asks of them.
"""

import asyncio
import contextvars
import itertools
import random
from collections import Counter

import pytest

from gateway import SensorHub
from gateway.access import DEFAULT_HUB, Grant, Role, Tokens
from gateway.agents.connection import ConnectionContext
from gateway.agents.connections.mqtt import MqttConnection
from gateway.agents.runtime.registry import Registry
from gateway.limits import Limits
from gateway.mqtt.codec.decode import Decoder
from gateway.settings import Settings
from gateway.storage import DataFolder
from gateway.storage.worker import Job
from gateway.testing import packets
from gateway.testing.files import DataFiles
from gateway.testing.packets import CONNACK, PUBACK, PUBCOMP, PUBLISH, PUBREC, PUBREL, SUBACK

TOPICS = ["t/a", "t/b", "u/a"]
FILTERS = {"t/a": ["t/a"], "t/+": ["t/a", "t/b"], "+/a": ["t/a", "u/a"], "#": TOPICS}
GRANT = Grant("model", Role.ADMIN)
LIMITS = Limits(deliveries_in_flight=5)


class Link:
    """Both directions of one connection. To the gateway it is a socket."""

    peer, transport_name, unsent_bytes = "nowhere", "memory", 0

    def __init__(self):
        self.up, self.down, self.arrived = bytearray(), bytearray(), bytearray()
        self.decoder = Decoder(LIMITS.packet_bytes)

    def write(self, messages):
        self.down += b"".join(messages)
        return 0

    def close(self, code, reason):
        raise AssertionError(f"a well-behaved client was closed: {reason}")


def take_some(stream, chance):
    count = len(stream) if chance is None else chance.randint(0, len(stream))
    data, stream[:count] = bytes(stream[:count]), b""
    return data


class Peer:
    def __init__(self, name, version):
        self.name, self.version = name, version
        self.link = self.connection = None
        self.has_session = False
        self.packet_ids = itertools.cycle(range(1, 50))  # few, so that ids are used again
        self.outgoing = {}  # packet id: what to send again on a new link
        self.unreleased = set()
        self.asked = []
        self.topics = set()  # confirmed by SUBACK
        self.received = []

    async def connect(self, instance):
        self.disconnect()
        self.link, self.asked = Link(), []
        expiry = {"session_expiry": 3600} if self.version == 5 else {}
        (connect,) = self.link.decoder.feed(packets.connect(self.version, self.name, clean=False, **expiry))
        self.connection = MqttConnection(instance, connect, GRANT, self.link)
        await self.connection.open(ConnectionContext(None))
        self.link.up += b"".join(self.outgoing.values())

    def disconnect(self):
        if self.connection:
            self.connection.closed()
        self.link = self.connection = None

    def publish(self, topic, number, qos):
        packet_id = next(n for n in self.packet_ids if n not in self.outgoing)
        options = {"qos": qos, "packet_id": packet_id}
        self.link.up += packets.publish(self.version, topic, str(number), **options)
        self.outgoing[packet_id] = packets.publish(self.version, topic, str(number), dup=True, **options)

    def subscribe(self, topic_filter):
        self.link.up += packets.subscribe(self.version, topic_filter, qos=2)
        self.asked.append(topic_filter)

    def exchange(self, chance=None):
        link = self.link
        self.connection.client.receive(link.decoder.feed(take_some(link.up, chance)))
        while self.connection.client.unfinished:
            self.connection.client.work()
        link.arrived += take_some(link.down, chance)
        while packet := packets.take_packet(link.arrived, self.version):
            link.up += self._answer(packet) or b""

    def _answer(self, packet):
        if packet.kind == CONNACK:
            assert packet.session_present or not self.has_session or self.version == 3
            self.has_session = True
        elif packet.kind == SUBACK:
            self.topics.update(FILTERS[self.asked.pop(0)])
        elif packet.kind in (PUBACK, PUBCOMP):
            del self.outgoing[packet.packet_id]
        elif packet.kind == PUBREC:
            self.outgoing[packet.packet_id] = packets.ack(PUBREL, packet.packet_id)
            return self.outgoing[packet.packet_id]
        elif packet.kind == PUBREL:
            self.unreleased.discard(packet.packet_id)
            return packets.ack(PUBCOMP, packet.packet_id)
        elif packet.kind == PUBLISH:
            if packet.qos == 1 or packet.packet_id not in self.unreleased:
                self.received.append(int(packet.payload))
            if packet.qos == 2:
                self.unreleased.add(packet.packet_id)
            return packets.ack(PUBACK if packet.qos == 1 else PUBREC, packet.packet_id)
        return None


class Disk:
    """Stands in for the commit thread, so that the test decides when a commit lands."""

    def __init__(self):
        self.job = None

    def start(self, commit, then):
        self.job = Job(commit, then)
        return self.job

    def land(self):
        job, self.job = self.job, None
        if job:
            job.do()
            asyncio.get_running_loop().call_soon(job.then, job, context=contextvars.Context())


class World:
    def __init__(self, folder, seed):
        self.folder, self.chance = folder, random.Random(seed)
        self.peers = [Peer(f"peer{n}", version) for n, version in enumerate([3, 4, 5, 5])]
        self.tokens = Tokens(DataFolder(folder))
        self.tokens.create(GRANT)
        self.messages = []  # by number: publisher, qos, and who was subscribed when it was first sent

    async def start(self):
        registry = Registry(
            {"sensor-hub": SensorHub}, DataFolder(self.folder), self.tokens, Settings(limits=LIMITS)
        )
        self.instance = await registry.get(DEFAULT_HUB)
        database = self.instance.database
        await database.flush()
        database._thread.stop()
        self.disk = database._thread = Disk()

    def kill(self):
        """What is not committed is lost. A commit that is running may land, and nobody hears of it."""
        database = self.instance.database
        database._closed = True
        database._callbacks.clear()
        if self.chance.random() < 0.5:
            self.disk.land()
        self.instance.clock.stop()
        self.instance.agent_clock.stop()
        for task in [*self.instance.hooks.tasks, *self.instance.hooks._background]:
            task.cancel()
        for peer in self.peers:
            peer.link = peer.connection = None
        database._writer.close()

    async def step(self):
        chance, peer = self.chance, self.chance.choice(self.peers)
        weights = {
            "exchange": 50,
            "publish": 25,
            "turn": 10,
            "commit": 10,
            "subscribe": 1,
            "cut": 3,
            "crash": 1,
        }
        (action,) = chance.choices(list(weights), list(weights.values()))
        if action == "crash":
            self.kill()
            await self.start()
        elif action == "turn":
            await asyncio.sleep(0)
        elif action == "commit":
            await self.settle()
        elif not peer.link:
            if chance.random() < 0.3:
                await peer.connect(self.instance)
        elif action == "exchange":
            peer.exchange(chance if chance.random() < 0.5 else None)
        elif action == "subscribe":
            peer.subscribe(chance.choice(list(FILTERS)))
        elif action == "cut":
            peer.disconnect()
        elif len(peer.outgoing) < 20:
            topic, qos = chance.choice(TOPICS), chance.choice([1, 2])
            peer.publish(topic, len(self.messages), qos)
            self.messages.append((peer, qos, [p for p in self.peers if topic in p.topics]))

    async def settle(self):
        flushed = asyncio.ensure_future(self.instance.database.flush())
        while not flushed.done() or self.instance.hooks.tasks:
            self.disk.land()
            await asyncio.sleep(0)

    async def finish(self):
        for peer in self.peers:
            await peer.connect(self.instance)
        for _ in range(2000):
            await self.settle()
            for peer in self.peers:
                peer.exchange()
            if not any(p.outgoing for p in self.peers) and not any(
                s.waiting for s in self.instance.broker.sessions
            ):
                break
        else:
            pytest.fail("the backlog never emptied")
        for peer in self.peers:
            peer.disconnect()
        await self.settle()
        self.kill()
        self.tokens.close()


@pytest.mark.parametrize("seed", range(12))
async def test_nothing_is_lost_reordered_or_doubled(tmp_path, seed):
    world = World(tmp_path, seed)
    await world.start()
    for _ in range(2000):
        await world.step()
    await world.finish()

    files = DataFiles(tmp_path)
    stored = Counter(value for *_, value in files.readings())
    owed_in_all = 0
    for number, (_, qos, _) in enumerate(world.messages):
        assert stored[number] == 1 if qos == 2 else stored[number] >= 1
    for subscriber in world.peers:
        counts = Counter(subscriber.received)
        assert all(count == 1 for number, count in counts.items() if world.messages[number][1] == 2)
        for publisher in world.peers:
            owed = [n for n, (by, _, to) in enumerate(world.messages) if by is publisher and subscriber in to]
            assert [n for n in counts if n in set(owed)] == owed
            owed_in_all += len(owed)
    assert owed_in_all > 50
    assert files.rows("SELECT count(*) FROM mqtt_messages") == [(0,)]
