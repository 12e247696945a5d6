import asyncio
import gc
import random
import sqlite3
import weakref
from contextlib import closing

import pytest
from aiohttp import WSMsgType, WSServerHandshakeError, web
from yarl import URL

from gateway import Agent
from gateway.server import core
from gateway.testing import packets
from gateway.testing.clients import MqttClient
from gateway.testing.in_process import HUB
from gateway.testing.waiting import eventually


@pytest.mark.parametrize("path", [HUB, "/mqtt", "/"])
@pytest.mark.parametrize(
    ("offer", "chosen"),
    [(["mqtt"], "mqtt"), (["mqttv3.1"], "mqttv3.1"), (["chat", "mqttv3.1", "mqtt"], "mqttv3.1")],
)
async def test_the_subprotocol_is_negotiated_and_compression_declined(gateway, path, offer, chosen):
    socket = await gateway.http.ws_connect(path, protocols=offer, compress=15)
    assert (socket.protocol, socket.compress) == (chosen, 0)
    assert (await MqttClient(socket).connect(password=gateway.admin)).connack.reason == 0


@pytest.mark.parametrize(
    "flaw", [{"Connection": "keep-alive"}, {"Sec-WebSocket-Version": "12"}, {"Sec-WebSocket-Key": "c2hvcnQ="}]
)
async def test_a_flawed_handshake_is_refused(gateway, flaw):
    headers = {
        "Upgrade": "websocket",
        "Connection": "Upgrade",
        "Sec-WebSocket-Version": "13",
        "Sec-WebSocket-Key": "dGhlIHNhbXBsZSBub25jZQ==",
    }
    response = await gateway.http.get("/mqtt", headers=headers | flaw)
    assert (response.status, await response.json()) == (
        400,
        {"error": "This is not a valid WebSocket handshake"},
    )


async def test_a_closed_mqtt_connection_is_freed_without_the_garbage_collector(gateway):
    client = await (await gateway.mqtt_socket()).connect(password=gateway.admin)
    sockets = weakref.WeakSet(gateway.core.sockets)
    assert sockets
    gc.disable()
    try:
        await client.close()
        await eventually(lambda: not sockets)
    finally:
        gc.enable()


async def test_an_offer_on_a_second_header_line_counts(gateway):
    offers = [("Sec-WebSocket-Protocol", "chat"), ("Sec-WebSocket-Protocol", "mqtt")]
    socket = await gateway.http.ws_connect(HUB, headers=offers)
    assert socket._response.headers["Sec-WebSocket-Protocol"] == "mqtt"


async def test_other_subprotocols_mean_json_at_an_agent_and_nothing_at_mqtt(gateway):
    socket = await gateway.http.ws_connect(f"{HUB}?token={gateway.admin}", protocols=["mqtt5", "qt"])
    assert socket.protocol is None and (await socket.receive_json())["type"] == "cf_agent_identity"
    with pytest.raises(WSServerHandshakeError, match="400"):
        await gateway.http.ws_connect("/mqtt", protocols=["chat"])


@pytest.mark.parametrize("longest_piece", [1, 7, 100, 100_000])
async def test_websocket_messages_are_one_byte_stream(gateway, longest_piece):
    stream = packets.connect(4, password=gateway.admin) + b"".join(
        packets.publish(4, "a/b", f"{n:<200}", qos=1, packet_id=n) for n in range(1, 101)
    )
    client, sizes = await gateway.mqtt_socket(), random.Random(1)
    while stream:
        size = sizes.randint(1, longest_piece)
        await client.send(stream[:size])
        stream = stream[size:]
    await client.expect(packets.CONNACK)
    assert [(await client.expect(packets.PUBACK)).packet_id for _ in range(100)] == list(range(1, 101))
    assert sorted(value for *_, value in gateway.readings()) == list(range(1, 101))


async def test_an_outgoing_packet_is_never_split_across_messages(gateway):
    subscriber, publisher = await gateway.mqtt(), await gateway.mqtt()
    await subscriber.subscribe("big")
    sizes = [10, 900, 900, 70_000, 10, 3_000_000, 10]
    await publisher.send(b"".join(packets.publish(4, "big", b"\0" * size) for size in sizes))
    received = []
    while len(received) < len(sizes):
        message = bytearray(await subscriber.link.receive_bytes())
        while message:
            received.append(len(packets.take_packet(message, 4).payload))
    assert received == sizes


@pytest.mark.parametrize(
    "bad", [b"\x36\x02\x00\x00", b"\xff\xff\xff\xff\xff", b"\x30\x03\x00\x01\xff", "text"]
)
async def test_a_bad_packet_closes_only_its_own_connection(gateway, bad):
    culprit, bystander = await gateway.mqtt(), await gateway.mqtt()
    await culprit.send_publish("a/b", "1", qos=1)
    await (culprit.link.send_str(bad) if isinstance(bad, str) else culprit.send(bad))
    await culprit.expect(packets.PUBACK)
    assert await culprit.receive() is None
    assert (await bystander.publish("a/b", "2")).kind == packets.PUBACK


async def test_a_client_that_sends_no_connect_is_dropped(start_gateway):
    gateway = await start_gateway(limits={"connect_seconds": 1})
    client = await gateway.mqtt_socket()
    await client.send(b"\x10")
    assert await client.receive() is None


async def test_an_idle_websocket_is_pinged_and_need_not_answer(start_gateway, monkeypatch):
    monkeypatch.setattr(core, "PING_SECONDS", 0.01)
    gateway = await start_gateway()
    socket = await gateway.http.ws_connect("/mqtt", protocols=["mqtt"], autoping=False)
    await socket.send_bytes(packets.connect(4, password=gateway.admin))
    pings = []
    while len(pings) < 10:
        if (message := await socket.receive()).type == WSMsgType.PING:
            pings.append(message.data)
    assert pings == [b""] * 10
    await socket.send_bytes(packets.PINGREQ)
    while (message := await socket.receive()).type == WSMsgType.PING:
        pass
    assert message.data == b"\xd0\x00"


async def test_a_web_client_that_never_reads_is_dropped(gateway):
    client, hub = await gateway.web(), await gateway.agent()
    await client.greeting()
    client.socket._response.connection.transport.pause_reading()
    for _ in range(60):
        hub.broadcast(b"x" * 1_000_000)
        await asyncio.sleep(0)
    await eventually(lambda: not gateway.core.sockets)
    client.socket._response.connection.transport.abort()  # or closing it would wait for an answer


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/agents/SensorHub/x", 400),
        ("/agents/nope/x", 400),
        ("/agents/sensor-hub", 404),
        ("/agents/sensor-hub/" + "x" * 81, 400),
        ("/agents/sensor-hub/x/rpc/listSensors", 405),
        ("/elsewhere", 404),
    ],
)
async def test_wrong_addresses(gateway, path, status):
    response = await gateway.http.get(path, params={"token": gateway.admin})
    assert response.status == status and (await response.json())["error"]


async def test_an_instance_name_is_not_percent_decoded_and_further_segments_reach_it(gateway):
    url = URL(
        f"{gateway.http.make_url('')}/agents//sensor-hub/a%20B/more?token={gateway.admin}", encoded=True
    )
    socket = await gateway.http.session.ws_connect(url)
    assert (await socket.receive_json())["name"] == "a%20B"


class Site(Agent):
    async def on_request(self, request):
        if "fail" in request.query:
            raise RuntimeError("the password is hunter2")
        return web.Response(text=f"{request.method} {request.path}")


async def test_on_request_answers_plain_http(start_gateway):
    gateway = await start_gateway(Site)

    async def ask(method, path, token=gateway.admin):
        response = await gateway.http.request(method, path, headers={"Authorization": f"Bearer {token}"})
        return response.status, await response.text()

    assert await ask("PUT", "/agents/site/x/page") == (200, "PUT /agents/site/x/page")
    assert await ask("GET", HUB) == (404, "Not implemented")
    assert await ask("GET", "/agents/site/x?fail") == (
        500,
        '{"error":"The agent failed to answer the request"}',
    )
    viewer = gateway.token("viewer")
    assert [(await ask(method, "/agents/site/x", viewer))[0] for method in ("GET", "PUT")] == [200, 403]


async def test_the_number_of_hubs_is_limited(start_gateway):
    gateway = await start_gateway(limits={"instances": 1})
    status, body = await gateway.post("listSensors", path="/agents/sensor-hub/second")
    assert (status, body) == (503, {"error": "The limit of 1 hubs has been reached"})


async def test_a_hub_from_a_newer_release_is_refused_untouched_and_stops_no_other(start_gateway):
    path = (await start_gateway()).file()
    with closing(sqlite3.connect(path)) as file:
        file.execute("PRAGMA user_version = 99")
    await start_gateway()
    before = path.read_bytes()
    gateway = await start_gateway()
    status, body = await gateway.post("reportReading", ["a", 1])
    assert status == 503 and "has format 99" in body["error"]
    assert (await gateway.http.get("/healthz")).status == 503
    assert (await gateway.post("reportReading", ["a", 1], path="/agents/sensor-hub/other"))[0] == 200
    assert path.read_bytes() == before


async def test_a_hub_whose_commit_cannot_succeed_starts_again_from_its_file(gateway):
    device = await gateway.mqtt()
    await device.publish("a/b", "1")
    hub = await gateway.agent()
    hub.on_publish = lambda message: hub.database.write("INSERT INTO nowhere VALUES (1)")
    assert await device.publish("a/b", "2") is None
    await (await gateway.mqtt()).publish("a/b", "3")
    assert [value for *_, value in gateway.readings()] == [1, 3]
    assert (await gateway.http.get("/healthz")).status == 503


async def test_a_viewer_cannot_use_up_the_room_for_hubs(start_gateway):
    gateway = await start_gateway(limits={"instances": 20})
    viewer = gateway.token("viewer")
    answers = [
        await gateway.post("listSensors", [], viewer, f"/agents/sensor-hub/typo{n}") for n in range(20)
    ]
    assert [status for status, _ in answers] == [200] * 2 + [404] * 18
    assert (await gateway.post("reportReading", ["a", 1], path="/agents/sensor-hub/real"))[0] == 200


async def test_a_body_that_is_too_large_or_wrongly_encoded_is_refused(gateway):
    response = await gateway.http.post("/session", data=b"nonsense", headers={"Content-Encoding": "gzip"})
    assert response.status == 415 and "uncompressed" in (await response.json())["error"]
    reader, writer = await asyncio.open_connection("127.0.0.1", gateway.http.port)
    writer.write(b"POST /session HTTP/1.1\r\nHost: x\r\nContent-Length: 100000000\r\n\r\n")
    assert b" 413 " in await reader.readline()
    writer.close()
