"""Clients, topics and tokens, as the dashboard asks for them."""

import pytest

from gateway.hub.history import History
from gateway.testing.in_process import HUB

SHED = "/agents/sensor-hub/shed"


async def test_connected_clients_show_their_protocol_and_flags(gateway):
    await gateway.mqtt(token=gateway.token("device", name="probe"), version=5, client_id="esp")
    await (await gateway.web(type="sensor", _pk="script")).everything_so_far()
    connected = (await gateway.call("listClients"))["connected"]
    assert [(c["clientId"], c["protocol"], c["readonly"], c["suppressed"]) for c in connected] == [
        ("esp", "MQTT 5 over WebSocket", False, True),
        ("script", "JSON over WebSocket", True, True),
    ]
    assert (connected[0]["token"], connected[0]["peer"]) == ("probe", "127.0.0.1")


async def test_refusals_are_listed_with_their_reason_and_no_secret(gateway):
    token = gateway.token("device", name="probe", topics=["mine"])
    for attempt in range(3):
        await gateway.mqtt(password="hunter2", client_id=f"try-{attempt}")
    device = await gateway.mqtt(token=token, client_id="esp")
    await device.publish("theirs", "1", qos=0)
    await device.subscribe("#")
    await (await gateway.web(token=token)).call("reportReading", "other", 1)
    await gateway.post("listSensors", token="hunter2")

    refused = (await gateway.call("listClients"))["refused"]
    assert [(r["token"], r["protocol"], r["reason"], r["count"]) for r in reversed(refused)] == [
        (None, "MQTT 3.1.1 over WebSocket", "The token is not valid", 3),
        ("probe", "MQTT 3.1.1 over WebSocket", "this token may not publish to 'theirs'", 1),
        ("probe", "MQTT 3.1.1 over WebSocket", "this token may not subscribe to '#'", 1),
        ("probe", "JSON over WebSocket", "This token may not report for 'other'", 1),
        (None, "HTTP", "The token is not valid", 1),
    ]
    assert "hunter2" not in str(refused)
    _, elsewhere = await gateway.post("listClients", token=gateway.token(hub="shed"), path=SHED)
    assert elsewhere["result"]["refused"] == []


async def test_watching_gives_retained_messages_then_the_newest_of_each_topic(gateway):
    await gateway.call("publishMessage", "a/kept", "old", 1, True)
    watcher, device = await gateway.web(protocol="false"), await gateway.mqtt(client_id="esp")
    (kept,) = await watcher.result("watchMessages", "a/#")
    assert (kept["topic"], kept["payload"], kept["retain"], kept["ts"]) == ("a/kept", "old", True, None)

    await device.publish("other", "1")
    for payload in (b"1", b"2", b"\xff" + b"x" * 5000):
        await device.send_publish("a/live", payload)
    seen = []
    while sum(message["count"] for message in seen) < 3:
        seen += (await watcher.receive())["result"]
    assert {message["topic"] for message in seen} == {"a/live"}
    assert (seen[-1]["size"], seen[-1]["payload"], seen[-1]["clientId"]) == (
        5001,
        "\\xff" + "x" * 2047,
        "esp",
    )


@pytest.mark.parametrize("topic", ["", "a/+", "$broadcast"])
async def test_a_bad_topic_is_not_published(gateway, topic):
    assert (await gateway.post("publishMessage", [topic, "1"]))[0] == 400


async def test_a_token_made_by_call_works_shows_its_use_and_can_be_revoked(start_gateway):
    gateway = await start_gateway()

    async def probe():
        return next(token for token in await gateway.call("listTokens") if token["name"] == "probe")

    token = (await gateway.call("createToken", "probe", "device", ["a/#"]))["token"]
    assert (await probe()).items() >= {"hub": "default", "topics": ["a/#"], "lastUsed": None}.items()
    await gateway.call("reportReading", "a", 1, token=token)
    gateway = await start_gateway()
    assert (await probe())["lastUsed"] >= (await probe())["createdAt"]

    await gateway.call("revokeToken", "probe")
    assert (await gateway.post("reportReading", ["a", 1], token))[0] == 401


async def test_a_confined_admin_cannot_reach_past_its_hub(gateway):
    confined = gateway.token(hub="shed", name="keeper")
    gateway.token(name="owner")

    async def ask(method, *arguments):
        return await gateway.post(method, arguments, confined, SHED)

    assert [token["name"] for token in (await ask("listTokens"))[1]["result"]] == ["keeper"]
    assert (await ask("revokeToken", "owner"))[0] == 404
    assert (await ask("createToken", "wider", "admin", [], True))[0] == 403
    assert (await ask("createToken", "owner", "admin"))[0] == 400
    made = (await ask("createToken", "helper", "admin"))[1]["result"]["token"]
    assert (await gateway.post("listSensors", token=made, path=HUB))[0] == 403


async def test_many_series_in_one_call_give_what_each_gives_alone(gateway):
    then = 1_760_000_000_000
    reports = [{"sensorId": f"s{n % 12}", "value": n, "ts": then + n * 7000} for n in range(600)]
    await gateway.call("reportReadings", reports[:300])
    await (await gateway.agent()).get_feature(History).packer.pack_journal()
    await gateway.call("reportReadings", reports[300:])
    series, span = [{"sensorId": f"s{n}"} for n in range(12)], (then + 5, then + 4_000_000)
    for points in (7, 100):
        alone = [(await gateway.call("getHistory", one, *span, points))[0] for one in series]
        assert await gateway.call("getHistory", series, *span, points) == alone


def test_admins_are_told_where_the_gateway_listens(serve):
    server = serve()
    assert server.http("/session", server.token())[1]["listeners"] == [
        {"scheme": "mqtt", "port": server.mqtt_port, "loopbackOnly": True, "addresses": []},
        {"scheme": "http", "port": server.port, "loopbackOnly": True, "addresses": []},
    ]
    assert "listeners" not in server.http("/session", server.token("viewer"))[1]
