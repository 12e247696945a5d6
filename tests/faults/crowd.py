"""Clients of every manner, good and bad, who remember which readings were acknowledged."""

import asyncio
import itertools
import socket
from collections import Counter, defaultdict
from contextlib import asynccontextmanager
from functools import partial

import aiohttp

from gateway.testing import MqttClient, WebClient, packets
from tests.faults.backfill import BACKFILLED_HUB
from tests.faults.modelled import MODELLED_HUB

IN_FLIGHT = 8
NAPPING_HUBS = [f"nap-{n}" for n in range(3)]
MALFORMED = [
    b"\x30\xff\xff\xff\xff\xff",  # a length that never ends
    b"\x30\xff\xff\xff\x7f",  # 256 MiB
    b"\x36\x05\x00\x01a\x00\x01",  # QoS 3
    b"\x30\x04\x00\x02\xff\xfe",  # a topic that is not UTF-8
    b"\x30\x03\x00\x09a",  # a topic longer than its packet
    b"\x82\x02\x00\x01",  # a subscription to nothing
    b"\x00\x00",  # no kind of packet
]


def is_asleep(server, hub="default"):
    """Seen without waking it: an open file has its log beside it."""
    return server.file(hub).exists() and not server.file(hub).with_suffix(".db-wal").exists()


class Crowd:
    """Each reading's value is a number that no other has."""

    def __init__(self, server, chance):
        self.acknowledged = defaultdict(set)  # by hub
        self.counts = Counter()
        self.surprises = []  # what went wrong for a client while the gateway was meant to be serving
        self._server, self._chance = server, chance
        self._token = server.token()
        self._numbers = itertools.count()
        self.modelled = []  # devices whose latest values and alerts are checked as they report
        self.backfill = None

    @asynccontextmanager
    async def at_work(self):
        self._is_ending = False
        roles = [self._publish, self._report, self._churn, self._stall, self._flood, self._garble, self._nap]
        roles += [partial(self._follow_model, device) for device in self.modelled]
        roles += [self._upload] if self.backfill else []
        async with aiohttp.ClientSession(self._server.url) as self._http:
            tasks = [asyncio.create_task(self._repeat(role)) for role in roles]
            try:
                yield
                await asyncio.wait(tasks, timeout=0.2)  # acknowledgements that are on their way count too
            finally:
                for task in tasks:
                    task.cancel()
                await asyncio.wait(tasks)

    def expect_the_end(self):
        self._is_ending = True

    async def _repeat(self, role):
        while not self._is_ending:
            try:
                await role()
            except Exception as error:
                if not self._is_ending:
                    self.surprises.append(f"{getattr(role, 'func', role).__name__.strip('_')}: {error!r}")
            await asyncio.sleep(0.05)

    @asynccontextmanager
    async def _over_tcp(self, client_id="", version=4, **options):
        client = await MqttClient.over_tcp(self._server.mqtt_port, version)
        try:
            yield await client.connect(client_id, password=self._token, **options)
        finally:
            await client.close()

    async def _store(self, client, topic, qos=1, hub="default"):
        number = next(self._numbers)
        answer = await client.publish(topic, str(number), qos)
        assert answer and not answer.reason, answer
        self.acknowledged[hub].add(number)

    async def _publish(self):
        """Without a pause in which a kill could find nothing in flight."""
        async with self._http.ws_connect("/mqtt", protocols=["mqtt"]) as link:
            client = await MqttClient(link).connect(password=self._token)
            waiting = {}
            for packet_id in itertools.cycle(range(1, 100)):
                waiting[packet_id] = number = next(self._numbers)
                await client.send_publish(f"steady/{packet_id}/n", str(number), qos=1, packet_id=packet_id)
                if len(waiting) == IN_FLIGHT:
                    answer = await client.expect(packets.PUBACK)
                    self.acknowledged["default"].add(waiting.pop(answer.packet_id))
                    await asyncio.sleep(0.004)

    async def _report(self):
        async with self._http.ws_connect(f"/agents/sensor-hub/default?token={self._token}") as link:
            client = WebClient(link)
            for number in itertools.islice(self._numbers, 100):
                await client.result("reportReading", "caller", number)
                self.acknowledged["default"].add(number)
                await asyncio.sleep(0.02)

    async def _churn(self):
        """A stranger, or one of a few who keep their sessions. None says goodbye."""
        is_regular = self._chance.random() < 0.3
        name = f"regular-{self._chance.randrange(20)}" if is_regular else f"stranger-{next(self._numbers)}"
        version, will = self._chance.choice([4, 5]), {"topic": "wills/set", "payload": "gone"}
        async with self._over_tcp(name, version, clean=not is_regular, will=will) as client:
            await client.subscribe(f"orders/{name}/#", qos=1)
            await self._store(client, "churn/n", qos=1 if is_regular else 2)
        self.counts["clients that came and went"] += 1

    async def _stall(self):
        async with self._over_tcp() as client:
            await client.subscribe("#", qos=self._chance.randrange(2))
            transport = client.link[1].transport
            transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            transport.pause_reading()
            self.counts["stalled readers"] += 1
            await asyncio.sleep(5)

    async def _flood(self):
        """Enough to fill the stalled reader's socket, on a topic that gives no reading."""
        async with self._over_tcp() as client:
            while True:
                await client.publish("camera/set", b"\xff" * 64_000, qos=0)
                await asyncio.sleep(0.05)

    async def _garble(self):
        async with self._over_tcp() as client:
            await client.send(self._chance.choice(MALFORMED))
            assert await client.receive() is None
        client = await MqttClient.over_tcp(self._server.mqtt_port)
        try:
            await client.send(self._chance.randbytes(50))
        finally:
            await client.close()
        self.counts["malformed packets"] += 2

    async def _follow_model(self, device):
        path = f"/agents/sensor-hub/{MODELLED_HUB}"
        async with (
            self._http.ws_connect(path, protocols=["mqtt"]) as mqtt,
            self._http.ws_connect(f"{path}?protocol=false&token={self._token}") as web,
        ):
            client = await MqttClient(mqtt).connect(device.name, password=self._token)
            await device.live(client, WebClient(web), self.counts)

    async def _upload(self):
        path = f"/agents/sensor-hub/{BACKFILLED_HUB}?protocol=false&token={self._token}"
        async with self._http.ws_connect(path) as link:
            await self.backfill.live(WebClient(link))

    async def _nap(self):
        """Each hub is left alone for long enough to fall asleep."""
        for hub in NAPPING_HUBS:
            self.counts["hubs woken from sleep"] += is_asleep(self._server, hub)
            async with self._http.ws_connect(f"/agents/sensor-hub/{hub}", protocols=["mqtt"]) as link:
                await self._store(await MqttClient(link).connect(password=self._token), "shed/n", hub=hub)
            await asyncio.sleep(1)
