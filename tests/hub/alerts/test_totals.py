"""More than so much in a period, as the statistics count it."""

import random
from datetime import UTC, datetime

import pytest

from gateway.hub.alerts.measures import Measures
from gateway.testing.clock import use_fake_time
from tests.hub.alerts.conftest import Hub
from tests.hub.formulas.test_formulas import settle

HOUR = 3_600
TARIFF = {"currency": "€", "rates": [{"price": 0.5}]}


@pytest.fixture
async def hub(start_gateway, monkeypatch):
    """At 08:00 in Kathmandu."""
    clock = use_fake_time(monkeypatch)
    clock.start_at(datetime(2026, 3, 10, 2, 15, tzinfo=UTC))
    hub = await Hub(start_gateway, clock).restart()
    await hub.call("setTimezone", "Asia/Kathmandu")
    return hub


async def total(hub, threshold=10, **more):
    await hub.rule(**{"condition": "total", "threshold": threshold, "period": "day"} | more)


async def meter(hub, *values, every=600):
    for value in values:
        await hub.wait(every)
        await hub.report(value, unit="kWh")
    await hub.wait(1)


async def test_a_counter_fires_at_the_reading_that_crosses_and_resolves_at_local_midnight(hub, webhook):
    await total(hub, notify=["hook"])
    await meter(hub, 5_000, 5_004, 5_010)
    assert await hub.events() == []
    await meter(hub, 5_010.5)
    assert await hub.messages() == ["value totals 10.5 kWh today, more than 10 kWh"]
    await hub.restart()
    await hub.gateway.hibernate()
    await hub.sleep(16 * HOUR - 2_402 - 1)
    assert await hub.events() == ["fired"]
    await hub.sleep(2)
    assert hub.gateway.rows("SELECT count(*) FROM alerts_firing") == [(0,)]
    assert (await hub.messages())[-1] == "a new day has begun"
    await hub.wait()
    assert webhook.titles == ["Alert: hot", "Resolved: hot"]


async def test_resets_and_glitches_count_as_in_the_statistics(hub):
    await total(hub)
    await meter(hub, 5_000, 5_002, 0, 5_004, 5_006, 0.5, 2, 3)
    assert await hub.events() == []
    await meter(hub, 4.5)
    (found,) = await hub.call("getStatistics", {"sensorId": "a"}, "2026-03-10")
    assert (
        [alert["value"] for alert in await hub.call("listAlerts")]
        == [found["points"][0]["increase"]]
        == [10.5]
    )


async def test_a_gauge_crosses_with_no_further_reading(hub):
    await total(hub, 100)
    await hub.report(1_000, unit="W")
    await hub.wait(1)
    await hub.sleep(358)
    assert await hub.events() == []
    await hub.sleep(2)
    assert await hub.messages() == ["value totals 100.28 Wh today, more than 100 Wh"]


async def test_the_time_in_a_state_adds_up(hub):
    await total(hub, 2 * HOUR, condition="duration")
    for value, seconds in ((1, HOUR), (0, 3 * HOUR), (1, HOUR - 1)):
        await hub.report(value)
        await hub.wait(1)
        await hub.wait(seconds - 1)
    assert await hub.events() == []
    await hub.wait(2)
    assert await hub.messages() == ["value has been on for 2 h 1 s today, more than 2 h"]


async def test_a_cost_follows_its_tariff(hub):
    await meter(hub, 0, 4)
    rule = {"name": "dear", "sensor": "a", "condition": "cost", "threshold": 3, "period": "month"}
    assert "has no tariff" in await hub.refusal("setAlertRule", **rule)
    await hub.call("setTariff", "a", "value", TARIFF)
    await hub.rule(**rule)
    await meter(hub, 7)
    assert await hub.messages() == ["value has cost 3.50 € this month, more than 3.00 €"]
    await hub.call("setTariff", "a", "value", TARIFF | {"rates": [{"price": 0.1}]})
    await hub.wait(1)
    assert (await hub.messages())[-1] == "value has cost 0.70 € this month"


@pytest.mark.parametrize("way", ["late", "imported"])
async def test_past_readings_count(hub, way):
    await total(hub)
    await meter(hub, 100, 101)
    ts = int(hub.clock.now - 2 * HOUR) * 1000
    if way == "late":
        await hub.report(90, unit="kWh", ts=ts)
    else:
        await hub.call(
            "importReadings", [{"sensorId": "a", "metric": "value", "value": 90, "unit": "kWh", "ts": ts}]
        )
    await hub.wait(1)
    assert [alert["value"] for alert in await hub.call("listAlerts")] == [11]


async def test_another_zone_has_another_day(hub):
    await meter(hub, 0, 11)
    await total(hub)
    assert await hub.firing() == ["a"]
    await hub.wait(2 * HOUR)
    await hub.call("setTimezone", "America/New_York")
    await hub.wait(1)
    assert await hub.firing() == []


async def test_a_hold_runs_through_a_restart_and_a_mute_silences(hub, webhook):
    await total(hub, holdSeconds=300, notify=["hook"])
    await hub.call("muteAlert", "hot")
    await meter(hub, 0, 11)
    await hub.restart(down_for=200)
    await hub.wait(97)
    assert await hub.firing() == []
    await hub.wait(3)
    assert (await hub.firing(), webhook.titles) == (["a"], [])


@pytest.mark.parametrize("unit", ["kWh", "W"])
async def test_readings_far_from_the_threshold_cost_no_check(hub, monkeypatch, unit):
    await hub.report(1, unit=unit)
    await total(hub, 1e6)
    checks, real = [], Measures.total
    monkeypatch.setattr(Measures, "total", lambda *arguments: checks.append(1) or real(*arguments))
    for value in range(2, 60):
        await hub.report(value, unit=unit)
        await hub.wait(2)
    assert checks == []


async def test_a_flood_of_resets_is_checked_once_a_second(hub, monkeypatch):
    await hub.report(1, unit="kWh")
    await total(hub, 1e6)
    checks, real = [], Measures.total
    monkeypatch.setattr(Measures, "total", lambda *arguments: checks.append(1) or real(*arguments))
    for _ in range(50):
        await hub.report(9, 0, unit="kWh")
        await hub.wait(0.05)
    assert len(checks) == 2


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(("unit", "figure", "limit"), [("kWh", "increase", 12), ("W", "integral", 300)])
async def test_it_fires_exactly_while_the_statistics_are_over(hub, seed, unit, figure, limit):
    dice, value = random.Random(seed), 100
    await total(hub, limit, period="hour")
    for _ in range(40):
        await hub.wait(dice.uniform(1, 600))
        if unit == "W":
            value = dice.choice([0, 50, 2_000, -300])
        else:
            value = dice.choices([value + dice.uniform(0, 5), 0], [9, 1])[0]
        late = {"ts": int(hub.clock.now - 700) * 1000} if unit == "W" and dice.random() < 0.2 else {}
        await hub.report(value, unit=unit, **late)
        await hub.wait(1)
        start = int((hub.clock.now - 900) // HOUR * HOUR + 900) * 1000
        (found,) = await hub.call("getStatistics", {"sensorId": "a"}, start, None, "hour")
        is_over = any(point[figure] > limit for point in found["points"])
        assert await hub.firing() == ["a"] * is_over
    assert "resolved" in await hub.events()


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ({"condition": "total"}, "needs a period"),
        ({"condition": "above", "period": "day"}, "does not take a period"),
        ({"condition": "rises"}, "needs withinSeconds"),
        ({"condition": "falls", "withinSeconds": 60, "threshold": -5}, "cannot be negative"),
        ({"condition": "rises", "withinSeconds": 60, "hysteresis": 2}, "never resolve"),
        ({"condition": "duration", "period": "day"}, "is a counter"),
    ],
)
async def test_a_rule_that_could_not_work_is_refused(hub, rule, cause):
    await meter(hub, 1)
    assert cause in await hub.refusal("setAlertRule", **{"name": "x", "sensor": "a", "threshold": 1} | rule)


@pytest.mark.parametrize("rule", [{}, {"condition": "above", "period": None}])
@pytest.mark.parametrize("seconds", [60, HOUR])
async def test_deleting_a_spike_or_every_reading_resolves_its_alert(hub, rule, seconds):
    await total(hub, **rule)
    await meter(hub, 1, 2, 50)
    now = int(hub.clock.now * 1000)
    await hub.call("deleteReadings", "a", "value", now - seconds * 1000, now)
    await hub.wait(1)
    assert await hub.events() == ["fired", "resolved"]


@pytest.mark.parametrize("is_late", [False, True])
async def test_a_formula_has_a_total_too(hub, is_late):
    await meter(hub, 100, 101)
    await hub.call("setFormula", "house", "value", "2 * x", {"x": {"sensorId": "a"}}, "kWh")
    await settle(hub.gateway)
    await total(hub, sensor="house")
    assert await hub.firing() == []
    if is_late:
        await hub.report(95, unit="kWh", ts=int(hub.clock.now - HOUR) * 1000)
    else:
        await meter(hub, 106)
    await settle(hub.gateway)
    await hub.wait(1)
    assert [alert["value"] for alert in await hub.call("listAlerts")] == [12]
