"""The system's date is set while the gateway runs, or is wrong as it starts."""

import json
import time

import pytest

from gateway.testing import WebClient, eventually, packets
from gateway.testing.in_process import HUB
from gateway.times import now_ms
from tests.faults.faked import DAY, HOUR, KEEP_30_DAYS, YEAR, jump, notes, tidy
from tests.faults.steps import AWKWARD, connect, problems, values


async def check_an_hour_is_left(server, token, client_id):
    """Of the message in a session's backlog, and of the retained one."""
    client = await connect(server, token, client_id, 5, clean=False)
    assert client.connack.session_present
    waiting = await client.expect(packets.PUBLISH)
    await client.subscribe("door/set")
    for message in (waiting, await client.expect(packets.PUBLISH)):
        assert HOUR - 60 < message.properties["message_expiry"] <= HOUR


@pytest.mark.parametrize("direction", [1, -1], ids=["ahead", "back"])
async def test_a_jump_drops_no_client_and_loses_nothing(serve, date, http, direction):
    server = serve("--agents", AWKWARD, env=date.env | KEEP_30_DAYS)
    token = server.token()
    for name in ("back-soon", "back-later"):
        away = await connect(server, token, name, 5, clean=False, session_expiry=HOUR)
        await away.subscribe("door/set", qos=1)
        await away.close()
    device = await connect(server, token, version=5, keep_alive=60)
    await device.publish("door/set", "OPEN", retain=True, message_expiry=HOUR)
    await device.publish("shed/t", "1")
    watcher = WebClient(await http.ws_connect(f"{server.url}{HUB}?token={token}"))
    assert server.http("/agents/timekeeper/one/rpc/begin", token, []) == (200, {"result": None})

    for value, seconds in [(2, direction * 5 * HOUR), (3, direction * 8 * YEAR)]:
        await jump(server, date, seconds)
        assert abs(await watcher.result("getTime") / 1000 - time.time() - seconds) < 60
        assert (await device.publish("shed/t", str(value))).reason < 0x80
        newcomer = WebClient(await http.ws_connect(f"{server.url}{HUB}?token={token}"))
        shed = (await newcomer.greeting())["sensors"]["shed"]
        assert (shed["presence"], shed["metrics"]["t"]["value"]) == ("online", value)
        tidy(server, token)

    await eventually(lambda: "in three seconds" in notes(server, token))
    done = notes(server, token)
    assert "half" not in str(done)
    assert direction < 0 or 1 <= done.count("on the hour") <= 3  # not once for each hour that was skipped

    await check_an_hour_is_left(server, token, "back-soon")
    server.kill()  # what was moved must be on disk too
    await check_an_hour_is_left(server.start(), token, "back-later")
    tidy(server, token)
    assert sorted(values(server)) == [1, 2, 3]
    assert not problems(server) and "Traceback" not in server.log


async def test_a_reading_just_after_a_jump_is_timed_by_the_new_date(serve, date, http):
    server = serve(env=date.env)
    token = server.token()
    device = await connect(server, token)
    await device.publish("quiet/t", "1")
    for seconds in (5 * HOUR, -5 * HOUR):
        date.set_ahead(seconds)
        await device.publish("shed/t", str(seconds))  # before the gateway's own watch notices
        newcomer = WebClient(await http.ws_connect(f"{server.url}{HUB}?token={token}"))
        sensors = (await newcomer.greeting())["sensors"]
        assert {name: sensor["presence"] for name, sensor in sensors.items()} == {
            "quiet": "online",
            "shed": "online",
        }
        assert all(abs(sensor["lastSeen"] / 1000 - time.time() - seconds) < 60 for sensor in sensors.values())


async def test_a_boot_in_1970_keeps_what_is_stored_and_believes_the_devices(serve, date):
    server = serve(env=date.env | KEEP_30_DAYS)
    token, yesterday = server.token(), now_ms() - DAY * 1000
    away = await connect(server, token, "away", clean=False)
    await away.subscribe("door/set", qos=1)
    await away.close()
    device = await connect(server, token)
    await device.publish("door/set", "before")
    await device.publish("shed/t", "1")
    server.stop()

    date.set_ahead(100 - time.time())
    device = await connect(server.start(), token, keep_alive=60)
    await device.publish("door/set", "meanwhile")
    await device.publish("shed/t", "2")
    await device.publish("logger", json.dumps({"t": 3, "ts": yesterday}))
    await jump(server, date, 0)
    await device.publish("shed/t", "4")
    tidy(server, token)

    assert values(server) == [2, 3, 1, 4]
    assert server.rows("SELECT ts FROM readings WHERE value = 3") == [(yesterday,)]
    away = await connect(server, token, "away", clean=False)
    assert [(await away.expect(packets.PUBLISH)).payload for _ in range(2)] == [b"before", b"meanwhile"]


async def test_a_boot_a_year_behind_puts_off_no_schedule(serve, date):
    server = serve("--agents", AWKWARD, env=date.env)
    token = server.token()
    server.http("/agents/timekeeper/one/rpc/begin", token, [])
    server.stop()
    date.set_ahead(-YEAR)
    notes(server.start(), token)
    await jump(server, date, HOUR)
    await eventually(lambda: "in half an hour" in notes(server, token))


async def test_retention_still_deletes_what_is_old(serve, date):
    server = serve(env=date.env | KEEP_30_DAYS)
    token = server.token()
    ages = [{"sensorId": "shed", "value": days, "ts": now_ms() - days * DAY * 1000} for days in (40, 20)]
    await jump(server, date, YEAR)
    server.call(token, "reportReadings", ages)
    tidy(server, token)
    assert values(server) == [20]
