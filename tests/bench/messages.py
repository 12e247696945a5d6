"""CPU time for what the load generator does not do: real devices' formats, and QoS 1 deliveries."""

import asyncio
import json
import random
import time
from contextlib import AsyncExitStack
from functools import partial

from gateway.testing import GatewayProcess, packets
from tests.bench import peers
from tests.bench.harness import CheckFailed, cpu_seconds, mqtt_client, publish_all
from tests.bench.report import Table

DEVICES = 20
SUBSCRIBERS = 20
_AT_ONCE = 100  # well within the 1,000 that Mosquitto queues for a subscriber
_PLUG = {"Total": "kWh", "Today": "kWh", "Power": "W", "ApparentPower": "VA", "Voltage": "V", "Current": "A"}
_ROOM = {
    "battery": "%",
    "temperature": "°C",
    "humidity": "%",
    "pressure": "hPa",
    "power": "W",
    "energy": "kWh",
}


class Tasmota:
    readings = 9

    def announce(self):
        for device in range(DEVICES):
            for key, unit in _PLUG.items():
                template = f"{{{{value_json['ENERGY']['{key}']}}}}"
                config = {"stat_t": f"tele/plug{device}/SENSOR", "unit_of_meas": unit, "val_tpl": template}
                yield f"homeassistant/sensor/plug{device}_{key}/config", json.dumps(config)

    def report(self, device, seconds):
        energy = _measure(_PLUG) | {"Yesterday": 0.912, "ReactivePower": 30, "Factor": 0.87}
        energy["TotalStartTime"] = "2024-11-02T18:04:11"
        stamp = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds))
        return f"tele/plug{device}/SENSOR", json.dumps({"Time": stamp, "ENERGY": energy})


class Zigbee2Mqtt:
    readings = 12

    def announce(self):
        definition = {"exposes": [{"property": key, "unit": unit} for key, unit in _ROOM.items()]}
        devices = [{"friendly_name": f"room{n}", "definition": definition} for n in range(DEVICES)]
        yield "zigbee2mqtt/bridge/devices", json.dumps(devices)

    def report(self, device, seconds):
        states = {"state": "ON", "occupancy": seconds % 2 == 0, "child_lock": "UNLOCK", "mode": "auto"}
        radio = {"linkquality": random.randrange(255), "voltage": 2900}
        return f"zigbee2mqtt/room{device}", json.dumps(_measure(_ROOM) | states | radio)


def _measure(keys):
    return {key: round(random.uniform(20, 25), 2) for key in keys}


async def reports(kind, count, server):
    """The first of each device makes its series, and is not timed."""
    first = int(time.time()) - count // DEVICES - 1
    sent = [kind.report(n % DEVICES, first + n // DEVICES) for n in range(DEVICES + count)]
    async with mqtt_client(server) as client:
        await publish_all(client, [*kind.announce(), *sent[:DEVICES]])
        cpu = cpu_seconds(server)
        await publish_all(client, sent[DEVICES:])
        cpu = cpu_seconds(server) - cpu
    if isinstance(server, GatewayProcess):
        ((stored,),) = server.rows("SELECT count(*) FROM readings")
        if stored != len(sent) * kind.readings:
            raise CheckFailed(f"{stored:,} of {len(sent) * kind.readings:,} readings are stored")
    return cpu / count


async def deliveries(is_persistent, count, server):
    """On a topic that gives no reading."""

    async def take(subscriber, messages):
        for _, payload in messages:
            packet = await subscriber.expect(packets.PUBLISH)
            if (packet.payload, packet.qos) != (payload.encode(), 1):
                raise CheckFailed(f"the message {payload} was not delivered in its turn, at QoS 1")
            await subscriber.send(packets.ack(packets.PUBACK, packet.packet_id))

    async with AsyncExitStack() as stack:
        clients = (mqtt_client(server, f"lamp-{n}", clean=not is_persistent) for n in range(SUBSCRIBERS))
        subscribers = [await stack.enter_async_context(client) for client in clients]
        for subscriber in subscribers:
            await subscriber.subscribe("lamps/set", qos=1)
        publisher = await stack.enter_async_context(mqtt_client(server))
        cpu = cpu_seconds(server)
        for start in range(0, count, _AT_ONCE):
            messages = [("lamps/set", str(n)) for n in range(start, start + _AT_ONCE)]
            await asyncio.gather(publish_all(publisher, messages), *(take(s, messages) for s in subscribers))
        return (cpu_seconds(server) - cpu) / count / SUBSCRIBERS


def run(bench):
    reported, delivered = bench.size(20_000, quick=400), bench.size(3_000, quick=100)
    brokers = peers.brokers(bench)
    table = Table("CPU time at QoS 1", *brokers)
    for label, measure in (
        ("A Tasmota message of 9 readings, after discovery", partial(reports, Tasmota(), reported)),
        ("A Zigbee2MQTT message of 12 readings", partial(reports, Zigbee2Mqtt(), reported)),
        (f"A delivery, to each of {SUBSCRIBERS} subscribers", partial(deliveries, False, delivered)),
        ("The same to persistent sessions", partial(deliveries, True, delivered)),
    ):
        costs = []
        for start in brokers.values():
            with start() as server:
                costs.append(f"{asyncio.run(measure(server)) * 1e6:.1f} µs")
        table.add(label, *costs)
    yield table
