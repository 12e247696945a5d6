"""A wrong clock is told from a backlog."""

import asyncio

import pytest

from gateway.times import now_ms

HOUR = 3_600_000
PACE = 0.7


async def report_at_pace(device, values, clock_error):
    """Gives when each was really sent."""
    sent = []
    for value in values:
        await asyncio.sleep(PACE)
        sent.append(now_ms() | 1)
        await device.report("freezer", {"ts": sent[-1] + clock_error, "t": value})
    return sent


def stored_at(hub, value):
    ((ts,),) = hub.server.rows("SELECT ts FROM readings WHERE value = ?", value)
    return ts


async def test_a_freezer_whose_clock_is_set_back_is_still_heard(hub):
    hub.call("setAlertRule", name="Warm", sensor="freezer", metric="t", condition="above", threshold=0)
    freezer = await hub.device()
    await report_at_pace(freezer, [-20], 0)
    sent = await report_at_pace(freezer, [5, 6, 7, 8], -HOUR)
    assert (hub.latest("freezer", "t"), hub.alert_events()) == (8, ["fired"])
    assert hub.sensor("freezer")["clockOff"] and stored_at(hub, 8) == pytest.approx(sent[-1], abs=HOUR / 100)

    hub.crash()
    freezer = await hub.device()
    await freezer.report("freezer", {"ts": sent[-1] - HOUR, "t": 8}, dup=True)
    assert (hub.latest("freezer", "t"), hub.count()) == (8, 5)
    await report_at_pace(freezer, [9], -HOUR)
    assert hub.latest("freezer", "t") == 9

    (mended,) = await report_at_pace(freezer, [-19], 0)
    assert (hub.latest("freezer", "t"), stored_at(hub, -19)) == (-19, mended)
    assert "clockOff" not in hub.sensor("freezer") and hub.alert_events() == ["fired", "resolved"]


async def test_a_backlog_that_is_sent_slowly_keeps_its_times_and_raises_nothing(hub):
    hub.call("setAlertRule", name="Warm", sensor="freezer", metric="t", condition="above", threshold=0)
    freezer, start = await hub.device(), now_ms() - HOUR
    await freezer.report("freezer", {"ts": now_ms(), "t": -20})
    for minute in range(4):
        await asyncio.sleep(PACE)
        await freezer.report("freezer", {"ts": start + minute * 60_000, "t": minute + 5})
    assert (hub.latest("freezer", "t"), hub.alert_events()) == (-20, [])
    assert [stored_at(hub, minute + 5) - start for minute in range(4)] == [0, 60_000, 120_000, 180_000]


async def test_a_device_that_is_two_hours_ahead_is_in_the_default_chart(hub):
    freezer = await hub.device()
    await report_at_pace(freezer, [1], 2 * HOUR)
    assert hub.values("freezer", "t") == [1]
    await report_at_pace(freezer, [2, 3, 4], 2 * HOUR)
    assert sorted(hub.values("freezer", "t")) == [1, 2, 3, 4] and hub.latest("freezer", "t") == 4
    assert stored_at(hub, 4) == pytest.approx(now_ms(), abs=HOUR / 100)


async def test_a_program_may_mean_the_future(hub):
    times = []
    for price in (1, 2, 3):
        await asyncio.sleep(PACE)
        times.append(now_ms() + HOUR)
        hub.call("reportReading", "market", price, "price", times[-1])
    assert [stored_at(hub, price) for price in (1, 2, 3)] == times
