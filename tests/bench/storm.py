"""10,000 devices lose their link and all dial again in the same instant, while others stay connected."""

import asyncio
import multiprocessing
import socket
import struct
import time

import uvloop

from gateway.testing import packets
from gateway.testing.clients import MqttClient
from tests.bench import peers
from tests.bench.harness import CheckFailed, allow_open_files
from tests.bench.report import Table

BYSTANDERS = 100
KEEP_ALIVE_SECONDS = 2
PATIENCE_SECONDS = 15
_UPGRADE = (
    b"GET /mqtt HTTP/1.1\r\nHost: 127.0.0.1\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
    b"Sec-WebSocket-Key: bXF0dGxvYWQtbm9uY2UxNg==\r\nSec-WebSocket-Version: 13\r\n"
    b"Sec-WebSocket-Protocol: mqtt\r\n\r\n"
)


async def dial(port, *exchanges, is_websocket=True):
    """Send each short packet in turn, and wait for its kind of answer. Gives the link."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    if is_websocket:
        writer.write(_UPGRADE)
        await reader.readuntil(b"\r\n\r\n")
    for packet, answer in exchanges:
        frame = bytes([0x82, 0x80 | len(packet)]) + bytes(4)  # a mask of zeros
        writer.write(frame * is_websocket + packet)
        head = await reader.readexactly(2)  # of a frame or of a packet: both end with a length
        reply = head * (not is_websocket) + await reader.readexactly(head[1])
        if reply[0] >> 4 != answer or (answer == packets.CONNACK and reply[3]):
            raise ConnectionError(reply)
    return writer


def come_online(port, token, number):
    """One attempt, over WebSocket: resume a session, subscribe, and have a reading acknowledged."""
    return dial(
        port,
        (
            packets.connect(4, f"device-{number}", clean=False, keep_alive=120, password=token),
            packets.CONNACK,
        ),
        (packets.subscribe(4, f"site/{number}/set", qos=1), packets.SUBACK),
        (packets.publish(4, f"site/{number}", "21.5", qos=1), packets.PUBACK),
    )


async def all_at_once(port, token, devices):
    """Every task has sent its SYN before any reads an answer. Gives the links that came up."""
    attempts = (asyncio.wait_for(come_online(port, token, n), PATIENCE_SECONDS) for n in range(devices))
    outcomes = await asyncio.gather(*attempts, return_exceptions=True)
    return [link for link in outcomes if not isinstance(link, Exception)]


async def cut(links):
    for link in links:
        link.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        link.transport.abort()
    await asyncio.sleep(0)


async def stand_by(port, token, number, are_connected, is_over):
    """Pings as seldom as its keep-alive allows. Gives its longest wait, or None if it was dropped."""
    client = await MqttClient.over_tcp(port)
    await client.connect(f"bystander-{number}", keep_alive=KEEP_ALIVE_SECONDS, password=token)
    are_connected.release()
    longest, pause = 0, KEEP_ALIVE_SECONDS * number / BYSTANDERS
    try:
        while not is_over.is_set():
            await asyncio.sleep(pause)
            started = time.monotonic()
            await client.until_pong()
            longest = max(longest, wait := time.monotonic() - started)
            pause = KEEP_ALIVE_SECONDS - wait
    except (AssertionError, OSError):
        return None
    finally:
        await client.close()
    return longest


def bystanders(port, token, are_connected, is_over, results):
    """In a process of their own, which the storm's clients cannot hold up."""

    async def all_of_them():
        waits = (stand_by(port, token, number, are_connected, is_over) for number in range(BYSTANDERS))
        results.put(await asyncio.gather(*waits))

    asyncio.run(all_of_them())


async def storm(port, token, devices):
    await cut(await all_at_once(port, token, devices))
    started = time.monotonic()
    links = await all_at_once(port, token, devices)
    seconds = time.monotonic() - started
    await cut(links)
    return len(links), seconds


def measure(server, devices):
    context = multiprocessing.get_context("spawn")
    are_connected, is_over, results = context.Semaphore(0), context.Event(), context.Queue()
    token = server.token("device")
    arguments = server.mqtt_port, token, are_connected, is_over, results
    context.Process(target=bystanders, args=arguments, daemon=True).start()
    if not all(are_connected.acquire(timeout=PATIENCE_SECONDS) for _ in range(BYSTANDERS)):
        raise CheckFailed("the bystanders could not connect")
    back, seconds = uvloop.run(storm(server.port, token, devices))
    is_over.set()
    waits = results.get(timeout=2 * PATIENCE_SECONDS)
    return (
        f"{back:,} in {seconds:.1f} s",
        str(waits.count(None)),
        f"{max(filter(None, waits), default=0):.2f} s",
    )


def run(bench):
    devices = bench.size(10_000, quick=500)
    allow_open_files(devices + 1_000)
    table = Table(
        f"{devices:,} devices reconnect at once",
        "Back at the first attempt",
        f"Dropped, of {BYSTANDERS} others with a keep-alive of {KEEP_ALIVE_SECONDS} s",
        "Their longest wait for a ping",
    )
    for name, start in peers.brokers(bench, with_websocket=True).items():
        with start() as server:
            table.add(name, *measure(server, devices))
    yield table
