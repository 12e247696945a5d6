"""The gateway starts with a wrong date, or after an outage that it cannot tell from one."""

import sqlite3
import time
from contextlib import closing

import pytest

from gateway.testing import eventually, packets, wait_until
from gateway.times import now_ms
from tests.faults.faked import DAY, HOUR, KEEP_30_DAYS, YEAR, jump, notes, restart, tidy
from tests.faults.steps import AWKWARD, call, connect, values

ROLLUPS = "SELECT * FROM rollups WHERE sensor_id = 'shed' ORDER BY 1, 2, 3, 4"


def report(server, token, *days_ago, **options):
    """Each reading's value is its age."""
    ages = [{"sensorId": "shed", "value": days, "ts": now_ms() - days * DAY * 1000} for days in days_ago]
    server.call(token, "reportReadings", ages, **options)


def timekeeper(server, token, method, *arguments):
    status, body = server.http(f"/agents/timekeeper/one/rpc/{method}", token, arguments)
    assert status == 200, body
    return body["result"]


async def leave_commands(server, token, **expiries):
    """Queued for the session `away`, and retained."""
    away = await connect(server, token, "away", 5, clean=False, session_expiry=2 * DAY)
    await away.subscribe("door/#", qos=1)
    await away.close()
    sender = await connect(server, token, version=5)
    for name, seconds in expiries.items():
        await sender.publish(f"door/{name}", "OPEN", retain=True, message_expiry=seconds)


async def commands_left(server, token, count):
    """Which must be the same in the session and among the retained."""
    away = await connect(server, token, "away", 5, clean=False)
    assert away.connack.session_present
    queued = [(await away.expect(packets.PUBLISH)).topic for _ in range(count)]
    await away.subscribe("door/#", qos=0)
    assert [message.topic for message in await away.until_pong()] == queued
    return queued


# Retention


@pytest.mark.parametrize("ahead", [10 * YEAR, 100 * DAY, 2 * DAY])
def test_retention_that_is_first_turned_on_at_a_wrong_boot_deletes_nothing(serve, date, ahead):
    server = serve(env=date.env)
    token, start = server.token(), now_ms()
    readings = [{"sensorId": "shed", "value": n, "ts": start - n * 10_000} for n in range(4000)]
    server.call(token, "reportReadings", readings)
    rollups = server.rows(ROLLUPS)
    server.env |= dict.fromkeys(KEEP_30_DAYS, "1")

    for boot, seconds in enumerate([ahead, ahead + 6 * HOUR, 0, ahead, 0]):
        restart(server, date, seconds)
        server.call(token, "reportReading", "stamped-on-arrival", 1)
        server.call(token, "reportReading", "own-clock", 1, "value", now_ms())
        tidy(server, token)
        assert len(values(server)) == 4000 + 2 * (boot + 1)
    assert server.rows(ROLLUPS) == rollups


def test_many_wrong_boots_in_a_row_delete_nothing(serve, date):
    server = serve(env=date.env | KEEP_30_DAYS)
    token = server.token()
    report(server, token, 29, 0)
    for seconds in (100 * DAY, 10 * YEAR, 10 * YEAR + 2 * DAY, 100 - time.time(), 20 * YEAR, 102 * DAY, 0):
        tidy(restart(server, date, seconds), token)
        assert values(server) == [29, 0]


def test_what_is_old_still_goes_during_a_wrong_boot_and_after_it(serve, date):
    server = serve(env=date.env | KEEP_30_DAYS)
    token = server.token()
    report(server, token, 20)
    for seconds in (10 * YEAR, 0):
        restart(server, date, seconds)
        report(server, token, 40)
        tidy(server, token)
        assert values(server) == [20]


def test_readings_that_were_stamped_in_the_past_outlive_the_right_date(serve, date):
    server = serve(env=date.env | KEEP_30_DAYS)
    token = server.token()
    restart(server, date, -YEAR).call(token, "reportReading", "shed", 1)
    report(restart(server, date, 0), token, 400, 40, 20)
    tidy(server, token)
    assert values(server) == [1, 20]


def test_a_hub_that_is_made_during_a_wrong_boot_keeps_what_devices_stamp(serve, date):
    server = serve(env=date.env | KEEP_30_DAYS)
    token = server.token()
    report(restart(server, date, 100 * DAY), token, 40, 0, hub="barn")
    tidy(server, token, hub="barn")
    assert values(server, "barn") == [0]


def test_a_gateway_whose_first_boot_is_wrong_keeps_what_devices_stamp(serve, date):
    date.set_ahead(10 * YEAR)
    server = serve(env=date.env | KEEP_30_DAYS)
    token = server.token()
    report(server, token, 20, 0)
    server.call(token, "reportReading", "shed", 1)
    tidy(server, token)
    assert values(server) == [20, 0, 1]
    report(restart(server, date, 0), token, 40)
    tidy(server, token)
    assert values(server) == [20, 0, 1]


def test_a_date_that_creeps_ahead_over_several_boots_deletes_nothing(serve, date):
    server = serve(env=date.env | KEEP_30_DAYS)
    token = server.token()
    report(server, token, 29.5, 20)
    for boot in (*range(1, 8), 0, 1, 2, 0):
        tidy(restart(server, date, boot * 2.9 * DAY), token)
        assert values(server) == [29.5, 20]


@pytest.mark.parametrize("days", [2, 7])
@pytest.mark.parametrize("has_clock", [True, False], ids=["with a battery clock", "set after each boot"])
async def test_a_gateway_that_is_on_for_moments_deletes_what_is_old(serve, date, has_clock, days):
    server = serve(env=date.env | KEEP_30_DAYS)
    token = server.token()
    report(server, token, 29, 10)
    for day in range(days, 10 * days, days):  # the first two outages are confirmed by the seven after
        restart(server, date, day * DAY if has_clock else -4 * YEAR)
        if not has_clock:
            await jump(server, date, day * DAY)
        tidy(server, token)
    assert values(server) == [10]


def test_regular_boots_do_not_confirm_one_wrong_leap(serve, date):
    server = serve(env=date.env | KEEP_30_DAYS)
    token = server.token()
    report(server, token, 29, 10)
    for week in range(9):
        tidy(restart(server, date, 10 * YEAR + week * 7 * DAY), token)
    assert values(server) == [10]


def test_a_gateway_that_is_restarted_every_few_minutes_deletes_what_is_old(serve, date):
    server = serve(env=date.env | KEEP_30_DAYS)
    token = server.token()
    report(server, token, 29)
    for boot in range(1, 5):
        report(restart(server, date, boot * 180), token, 30.1)
        tidy(server, token)
        assert values(server) == [29]


def test_after_months_off_readings_go_on_ageing_from_where_they_were(serve, date):
    server = serve(env=date.env | dict.fromkeys(KEEP_30_DAYS, "2"))
    token = server.token()
    report(server, token, 0)
    days = [180 + 2.5 * boot for boot in range(10)]
    for day in days:
        restart(server, date, day * DAY).call(token, "reportReading", "shed", day)
        tidy(server, token)
        assert (0 in values(server)) == (day < 200)
    assert values(server) == days[2:]


# Sessions, messages and wills


@pytest.mark.parametrize(
    "boots", [(100 * DAY, 0), (10 * YEAR, 10 * YEAR), (-YEAR, 0), (-YEAR, YEAR)], ids=str
)
async def test_wrong_boots_end_no_session_message_or_will(serve, date, boots):
    server = serve(env=date.env)
    token = server.token()
    will = {"topic": "gone", "payload": "1", "retain": True, "will_delay": HOUR}
    await (await connect(server, token, "mortal", 5, session_expiry=HOUR, will=will)).close()
    await eventually(lambda: server.rows("SELECT * FROM mqtt_wills WHERE due_at"))
    await leave_commands(server, token, open=20 * YEAR)
    for seconds in boots:
        restart(server, date, seconds).call(token, "reportReading", "shed", 1)
    assert await commands_left(server, token, 1) == ["door/open"]
    ((due_at,),) = server.rows("SELECT due_at FROM mqtt_wills")
    assert HOUR - 900 < due_at - time.time() - boots[-1] <= HOUR


@pytest.mark.parametrize("ahead", [2 * DAY, 30 * DAY, 100 * DAY])
async def test_a_session_with_the_default_limits_gets_its_commands_after_a_late_boot(serve, date, ahead):
    server = serve(env=date.env)
    token = server.token()
    valve = await connect(server, token, "valve", clean=False)
    await valve.subscribe("valve/set", qos=1)
    await valve.close()
    for seconds in (ahead, 0):
        await (await connect(server, token)).publish("valve/set", str(seconds))
        restart(server, date, seconds)
    valve = await connect(server, token, "valve", clean=False)
    assert [int((await valve.expect(packets.PUBLISH)).payload) for _ in range(2)] == [ahead, 0]


@pytest.mark.parametrize(("outage", "expiry"), [(2 * HOUR, HOUR), (30 * DAY, HOUR)])
@pytest.mark.parametrize("at_boot", [None, 0, -4 * YEAR], ids=["battery clock", "saved date", "no clock"])
async def test_a_message_that_expires_in_an_outage_is_not_delivered(serve, date, outage, expiry, at_boot):
    server = serve(env=date.env)
    token = server.token()
    await leave_commands(server, token, stale=expiry, fresh=YEAR)
    restart(server, date, outage if at_boot is None else at_boot).call(token, "listSensors")
    if at_boot is not None:
        await jump(server, date, outage)
    assert await commands_left(server, token, 1) == ["door/fresh"]


async def test_a_message_that_expired_while_its_hub_slept_gets_no_new_life(start_gateway, clock):
    gateway = await start_gateway()
    sender = await gateway.mqtt(version=5)
    await sender.publish("door/set", "OPEN", retain=True, message_expiry=HOUR)
    await sender.close()
    for seconds in (HOUR + 1, 10 * DAY):
        await gateway.hibernate()
        await gateway.pass_time(seconds)
    await gateway.hibernate()
    reader = await (await start_gateway()).mqtt()
    await reader.subscribe("door/set")
    assert await reader.until_pong() == []


@pytest.mark.parametrize("while_running", [False, True], ids=["at a boot", "while running"])
async def test_a_token_and_its_session_come_back_with_the_right_date(serve, date, while_running):
    server = serve(env=date.env)
    admin = server.token()
    guest = server.call(admin, "createToken", "guest", "admin", [], False, "30d")["token"]
    await leave_commands(server, guest, open=YEAR)

    def marked():
        with closing(sqlite3.connect(server.data / "access.db")) as file:
            return file.execute("SELECT max(expired) FROM tokens").fetchone()[0]

    await jump(server, date, 100 * DAY) if while_running else restart(server, date, 100 * DAY)
    wait_until(marked)
    assert call(server, guest, "listSensors")[0] == 401
    restart(server, date, 100 - time.time())
    assert await commands_left(restart(server, date, 0), guest, 1) == ["door/open"]
    wait_until(lambda: not marked())  # so that its true expiry will be noticed


# Schedules


@pytest.mark.parametrize("wrong", [10 * YEAR, 100 * DAY, -YEAR])
@pytest.mark.parametrize("while_running", [False, True], ids=["set at a boot", "set while running"])
async def test_schedules_come_back_with_the_right_date(serve, date, wrong, while_running):
    server = serve("--agents", AWKWARD, env=date.env)
    token = server.token()
    before = timekeeper(server, token, "plan")
    timekeeper(restart(server, date, wrong), token, "notes")
    if wrong > 0:
        await eventually(lambda: "yearly" in notes(server, token))
    await jump(server, date, 0) if while_running else restart(server, date, 0)
    await eventually(lambda: timekeeper(server, token, "times") == before)
    assert notes(server, token) == (["yearly"] if wrong > 0 else [])


def test_what_fell_due_in_a_short_outage_runs_also_if_nothing_was_written_for_long(serve, date):
    server = serve("--agents", AWKWARD, env=date.env)
    token = server.token()
    timekeeper(server, token, "plan")
    for outage, note in [(2 * HOUR, "in an hour"), (21 * DAY, "in 20 days")]:
        restart(server, date, outage)
        wait_until(lambda note=note: note in notes(server, token))
    assert "in 200 days" not in notes(server, token)


# Alerts


async def test_a_wrong_date_ends_no_mute_hold_or_notification(serve, date):
    server, elsewhere = serve(env=date.env), serve()
    token = server.token()
    elsewhere.stop()
    server.call(token, "setDestination", "down", f"json://127.0.0.1:{elsewhere.port}")
    for name, hold in [("told", 0), ("muted", 0), ("held", HOUR)]:
        rule = {"name": name, "sensor": "shed", "condition": "above", "threshold": 0, "notify": ["down"]}
        server.call(token, "setAlertRule", **rule, holdSeconds=hold)
    server.call(token, "muteAlert", rule="muted", seconds=HOUR)
    server.call(token, "reportReading", "shed", 1)

    async def check(ahead):
        def mute_is_as_long():
            until = server.call(token, "listAlerts", rule="muted")[0]["mutedUntil"]
            return until and HOUR - 900 < until / 1000 - time.time() - ahead <= HOUR

        await eventually(mute_is_as_long)
        attempts = server.call(token, "listDeliveries")[0]["attempts"]
        server.call(token, "setDestination", "down", f"json://127.0.0.1:{elsewhere.port}")  # tries at once
        await eventually(lambda: server.call(token, "listDeliveries")[0]["attempts"] > attempts)
        assert [(d["rule"], d["status"]) for d in server.call(token, "listDeliveries")] == [
            ("told", "waiting")
        ]
        assert server.call(token, "listAlerts", rule="held") == []

    restart(server, date, 10 * YEAR)
    await check(10 * YEAR)
    await jump(server, date, 0)
    await check(0)
    restart(server, date, 2 * HOUR)
    await eventually(lambda: [alert["muted"] for alert in server.call(token, "listAlerts")] == [False] * 3)
