"""What several of these tests do."""

import random
from contextlib import asynccontextmanager
from pathlib import Path

from gateway.testing import MqttClient, eventually
from tests.faults.crowd import Crowd

AWKWARD = Path(__file__).with_name("awkward.py")
SLEEPY = {"GATEWAY_LIMITS_IDLE_SECONDS": "0.2"}


async def connect(server, token, client_id="", version=4, **options):
    client = await MqttClient.over_tcp(server.mqtt_port, version)
    return await client.connect(client_id, password=token, **options)


def call(server, token, method, *arguments, hub="default"):
    """The status and JSON, of a call that may fail."""
    return server.http(f"/agents/sensor-hub/{hub}/rpc/{method}", token, arguments)


def problems(server):
    status, health = server.http("/healthz")
    assert status == (503 if "problems" in health else 200)
    return " ".join(health.get("problems", []))


def values(files, hub="default"):
    return [value for *_, value in files.readings(hub)]


@asynccontextmanager
async def under_load(server):
    crowd = Crowd(server, random.Random(0))
    async with crowd.at_work():
        await eventually(lambda: len(crowd.acknowledged["default"]) > 100 and crowd.acknowledged["nap-0"])
        yield crowd
        crowd.expect_the_end()
    assert crowd.surprises == []
