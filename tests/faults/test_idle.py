"""An idle gateway writes nothing, which spares an SD card."""

import asyncio
import re

import psutil

from gateway.testing import WebClient, eventually
from gateway.testing.in_process import HUB
from gateway.testing.process import GATEWAY
from tests.faults.steps import connect
from tests.support.programs import require

CHANGES = "write,writev,pwrite64,fsync,fdatasync,ftruncate,fallocate,?unlink,unlinkat,?rename,?renameat"

# `gateway serve`, with each of its slow rounds many times a second.
HURRIED = """
from gateway.agents.runtime import registry
from gateway.agents.connections import sys_topics
from gateway.hub.sensors import feature as sensors
from gateway.hub.history.upkeep import janitor
from gateway.mqtt import broker
from gateway.server import core
from gateway.server.login import revocation

registry.RETRY_SECONDS = sys_topics.INTERVAL_SECONDS = sensors.SILENCE_CHECK_SECONDS = 0.1
janitor.ROUND_SECONDS = broker.SWEEP_SECONDS = revocation.TOKEN_USE_SECONDS = core.PING_SECONDS = 0.1

import gateway.__main__
"""


async def test_idle_clients_and_housekeeping_write_nothing(serve, http, tmp_path):
    trace = tmp_path / "trace"
    strace = [require("strace"), "-f", "--seccomp-bpf", "-y", "-e", f"trace={CHANGES}", "-o", str(trace)]
    server = serve(command=[*strace, GATEWAY[0], "-c", HURRIED], env={"GATEWAY_RETENTION_RAW_DAYS": "30"})
    (traced,) = psutil.Process(server.process.pid).children()

    def changes():
        """To the data folder or the log."""
        return re.findall(rf".*{re.escape(str(server.folder))}.*", trace.read_text())

    async def idle(seconds):
        for _ in range(round(seconds * 10)):
            await device.until_pong()
            await watcher.result("listSensors")
            server.http("/healthz")
            for path in ("/metrics", "/status"):
                async with http.get(f"{server.url}{path}?token={scraper}") as response:
                    assert response.status == 200
            await asyncio.sleep(0.1)

    async def is_quiet():
        before = changes()
        await idle(0.6)
        return changes() == before

    try:
        token, scraper = server.token(), server.token("viewer", name="scraper")
        device = await connect(server, token, "device", clean=False, keep_alive=60)
        await device.publish("shed/t", "1", retain=True)
        await device.subscribe("$SYS/#", "shed/set")
        watcher = WebClient(await http.ws_connect(f"{server.url}{HUB}?token={token}"))
        await eventually(is_quiet)
        before = changes()
        await idle(2)
        assert any("default.db-wal" in change for change in before)
        assert changes()[len(before) :] == []
        (noted,) = [each for each in server.call(token, "listTokens") if each["name"] == "scraper"]
        assert noted["lastUsed"]
    finally:
        traced.kill()
        server.process.wait()
