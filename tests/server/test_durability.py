"""Acknowledged means on disk, shown on real processes."""

import asyncio
import itertools
import json
import random
import re
import resource
import signal
import socket
import struct
import sys
from contextlib import suppress

import aiohttp
import psutil
import pytest

from gateway.testing import packets
from gateway.testing.clients import MqttClient
from gateway.testing.in_process import HUB
from gateway.testing.process import GATEWAY
from gateway.testing.waiting import eventually
from tests.support.programs import require

IN_FLIGHT = 32


async def publish_until_cut_off(session, url, token, numbers, acknowledged):
    client = await MqttClient(await session.ws_connect(f"{url}/mqtt", protocols=["mqtt"])).connect(
        password=token
    )
    waiting = {}
    with suppress(ConnectionError):
        for packet_id in itertools.cycle(range(1, 1000)):
            waiting[packet_id] = number = next(numbers)
            await client.send_publish("load/n", str(number), qos=1, packet_id=packet_id)
            if len(waiting) == IN_FLIGHT:
                if (answer := await client.receive()) is None:
                    return
                acknowledged.add(waiting.pop(answer.packet_id))


async def report_until_cut_off(session, url, token, numbers, acknowledged):
    link = await session.ws_connect(f"{url}{HUB}?type=sensor&token={token}")
    with suppress(ConnectionError):
        for sent, number in enumerate(numbers, 1):
            await link.send_json(
                {"type": "rpc", "id": str(number), "method": "reportReading", "args": ["load", number]}
            )
            if sent >= IN_FLIGHT:
                if (message := await link.receive()).type != aiohttp.WSMsgType.TEXT:
                    return
                reply = json.loads(message.data)
                assert reply["success"]
                acknowledged.add(int(reply["id"]))


async def test_kill_9_under_pipelined_load_loses_no_acknowledged_reading(serve):
    server = serve()
    token, numbers, acknowledged, chance = server.token(), itertools.count(), set(), random.Random(2)
    for _ in range(6):
        async with aiohttp.ClientSession() as session:
            loads = [publish_until_cut_off] * 4 + [report_until_cut_off] * 2
            running = asyncio.gather(
                *(load(session, server.url, token, numbers, acknowledged) for load in loads)
            )
            enough = len(acknowledged) + chance.randint(2_000, 20_000)
            await eventually(lambda: len(acknowledged) >= enough)  # noqa: B023
            server.kill()
            await running
        server.start()
        stored = [value for *_, value in server.readings()]
        assert acknowledged <= set(stored) and len(stored) == len(set(stored))
    assert server.rows("PRAGMA integrity_check") == [("ok",)]


async def test_the_sync_comes_before_the_acknowledgement(serve, tmp_path):
    trace = tmp_path / "trace"
    calls = "trace=fsync,fdatasync,write,writev,sendto,sendmsg,pwrite64"
    server = serve(
        command=[require("strace"), "-f", "-y", "-s", "5000", "-e", calls, "-o", str(trace), *GATEWAY]
    )
    (traced,) = psutil.Process(server.process.pid).children()
    try:
        client = await (await MqttClient.over_tcp(server.mqtt_port)).connect(password=server.token())
        await client.publish("a/b", "a-value-to-find", packet_id=0x4142)
    finally:
        traced.terminate()
        server.process.wait()
    lines = trace.read_text().splitlines()

    def first(pattern, start=0):
        return next(index for index, line in enumerate(lines) if index >= start and re.search(pattern, line))

    written = first(r"pwrite64\(\d+<\S+default.db-wal>.*a-value-to-find")
    sync_started = first(r"f(data)?sync\(\d+<\S+default.db-wal>", written)
    synced = first(r"sync.* = 0$", sync_started)
    assert synced < first(r'socket:.*"@\\2AB"')


@pytest.mark.skipif(sys.platform != "linux", reason="prlimit is Linux's")
async def test_while_the_disk_is_full_nothing_is_acknowledged_and_reads_go_on(serve):
    server = serve()
    token = server.token()
    client = await (await MqttClient.over_tcp(server.mqtt_port)).connect(password=token)
    await client.publish("a/b", "1")

    size = server.file().with_suffix(".db-wal").stat().st_size
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))
    await client.send_publish("a/b", "2", qos=1)
    await eventually(lambda: server.http("/healthz")[0] == 503)
    assert await client.until_pong() == []
    status, body = server.http(f"{HUB}/rpc/reportReading", token, ["a", 3])
    assert status == 503 and "cannot write to disk" in body["error"]
    assert len(server.call(token, "listSensors")) == 1

    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    await client.expect(packets.PUBACK)
    assert [value for *_, value in server.readings()] == [1, 2]
    assert server.http("/healthz") == (200, {"status": "ok"})


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
async def test_stopping_tells_clients_and_stores_what_was_never_acknowledged(serve, how):
    server = serve()
    client = await (await MqttClient.over_tcp(server.mqtt_port, 5)).connect(password=server.token())
    await client.send_publish("a/b", "1")
    await client.until_pong()
    assert server.stop(how) == 0
    assert (await client.expect(packets.DISCONNECT)).reason == 0x8B
    assert server.readings() == [("a", "b", 1)]
    assert "Traceback" not in server.log


async def test_what_arrived_before_a_reset_is_still_read(serve):
    server = serve()
    will = {"topic": "will/b", "payload": "1"}
    client = await (await MqttClient.over_tcp(server.mqtt_port)).connect(password=server.token(), will=will)
    await client.send(b"".join(packets.publish(4, "a/b", str(n)) for n in range(5000)) + packets.disconnect())
    client.link[1].get_extra_info("socket").setsockopt(
        socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
    )
    await client.close()
    await eventually(lambda: len(server.readings()) >= 5000)
    assert {sensor for sensor, _, _ in server.readings()} == {"a"}
