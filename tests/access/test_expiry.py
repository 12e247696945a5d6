import sqlite3
import time
from datetime import UTC, datetime

import pytest

from gateway.access import expiry, parse_expiry, tokens
from gateway.errors import BadRequest
from gateway.testing import eventually, packets, wait_until
from gateway.times import now_ms
from tests.support.processes import run_gateway

DAY_MS = 86_400_000


def set_clock(monkeypatch, ms):
    for module in (tokens, expiry):
        monkeypatch.setattr(module, "now_ms", lambda: ms)


async def test_expiry_ends_connections_sessions_and_wills(gateway, monkeypatch):
    token = (await gateway.call("createToken", "guest", "admin", [], False, "30d"))["token"]
    web = await gateway.web(token=token, protocol="false")
    will = {"topic": "guest/gone", "payload": "1"}
    connected = await gateway.mqtt(token=token, version=5, will=will)
    await (await gateway.mqtt(token=token, client_id="away", clean=False)).close()
    watcher = await gateway.mqtt(client_id="watcher")
    await watcher.subscribe("guest/#")

    set_clock(monkeypatch, now_ms() + 31 * DAY_MS)
    assert (await connected.expect(packets.DISCONNECT)).reason == 0x87
    assert (await web.socket.receive(5)).extra == "The token has expired"
    assert await watcher.until_pong() == []
    assert [s["clientId"] for s in (await gateway.call("getBrokerStatus"))["sessions"]] == ["watcher"]
    assert await gateway.post("listSensors", token=token) == (401, {"error": "The token 'guest' has expired"})
    assert [t["name"] for t in await gateway.call("listTokens") if t["expired"]] == ["guest"]


async def test_revoking_still_ends_connections_after_a_read_has_failed(gateway, monkeypatch):
    connected, failures = await gateway.mqtt(token=gateway.token(name="guest"), version=5), []

    def fail(_):
        failures.append(1)
        raise sqlite3.OperationalError("disk I/O error")

    with monkeypatch.context() as failing:
        failing.setattr(tokens.Tokens, "newly_expired", property(fail))
        await eventually(lambda: failures)
    await gateway.call("revokeToken", "guest")
    assert (await connected.expect(packets.DISCONNECT)).reason == 0x87


async def test_a_clock_that_starts_in_the_past_revives_nothing_but_an_admin_can(start_gateway, monkeypatch):
    gateway = await start_gateway()
    old = (await gateway.call("createToken", "old", "viewer", [], False, "1d"))["token"]
    good = (await gateway.call("createToken", "good", "viewer", [], False, "1y"))["token"]
    set_clock(monkeypatch, now_ms() + 2 * DAY_MS)
    await eventually(lambda: not gateway.core.tokens.newly_expired)

    set_clock(monkeypatch, 0)
    gateway = await start_gateway()
    assert [(await gateway.post("listSensors", token=token))[0] for token in (old, good)] == [401, 200]
    assert "clock is not set" in (await gateway.post("setTokenExpiry", ["old", "30d"]))[1]["error"]
    await gateway.call("setTokenExpiry", "old", "2999-01-01")
    assert (await gateway.post("listSensors", token=old))[0] == 200


async def test_a_confined_admin_cannot_change_the_expiry_of_a_wider_token(gateway):
    gateway.token(name="owner")
    assert (await gateway.post("setTokenExpiry", ["owner", "1s"], gateway.token(hub="default")))[0] == 404


async def test_an_admin_cannot_stay_one_past_its_expiry(gateway):
    token = (await gateway.call("createToken", "fitter", "admin", [], False, "30d"))["token"]
    for method, arguments, status in [
        ("setTokenExpiry", ["fitter", "never"], 403),
        ("setTokenExpiry", ["fitter", "31d"], 403),
        ("createToken", ["spare", "admin"], 403),
        ("createToken", ["spare", "admin", [], False, "29d"], 200),
        ("setTokenExpiry", ["spare", "31d"], 403),
        ("createToken", ["boiler", "device", ["boiler/#"]], 200),
        ("setTokenExpiry", ["boiler", "1y"], 200),
        ("setTokenExpiry", ["fitter", "1d"], 200),
    ]:
        assert (await gateway.post(method, arguments, token))[0] == status, arguments


def test_spans_and_dates(monkeypatch):
    now = int(datetime(2030, 1, 1, tzinfo=UTC).timestamp() * 1000)
    set_clock(monkeypatch, now)
    assert {parse_expiry(text) for text in ("2d", " 48 H", "2880min", "2030-01-03T01:00+01:00")} == {
        now + 2 * DAY_MS
    }
    assert parse_expiry("2031-06-30") == time.mktime((2031, 6, 30, 0, 0, 0, 0, 0, -1)) * 1000
    assert parse_expiry("Never") is None


@pytest.mark.parametrize("text", ["", "30", "6m", "-1d", "0d", "01/02/2031", "2001-01-01", "999999999y"])
def test_an_unclear_or_past_expiry_is_refused(text):
    with pytest.raises(BadRequest, match="expiry"):
        parse_expiry(text)


def test_a_locked_out_owner_gets_back_in_from_the_command_line(serve):
    server = serve()

    def token(*arguments):
        return run_gateway("token", *arguments, "--data", server.data, check=True).stdout.strip()

    lost = token("create", "me", "--role", "admin", "--expires", "30d")
    assert server.http("/session", body={"token": lost})[0] == 200
    token("expire", "me", "1s")
    wait_until(lambda: token("list").endswith("expired"))
    assert server.http("/session", lost)[0] == 401

    found = token("create", "me", "--role", "admin", "--replace")
    assert server.http("/session", body={"token": found})[1]["role"] == "admin"
