"""The questions that an owner asks, through the hub's methods."""

from datetime import datetime
from itertools import accumulate, pairwise
from zoneinfo import ZoneInfo

import pytest

from gateway.hub.history import History
from gateway.hub.history.layout import DAY, HOUR
from gateway.hub.statistics.calendar import period_starts
from gateway.testing import eventually
from gateway.times import now_ms

MINUTE = 60_000
METER = {"sensorId": "meter"}


def at(text, zone="UTC"):
    return int(datetime.fromisoformat(text).replace(tzinfo=ZoneInfo(zone)).timestamp()) * 1000


MONDAY = at("2026-03-02")


@pytest.fixture(params=["in the journal", "packed"])
def report(request, gateway):
    async def report(pairs, unit=None, sensor="meter", metric="value"):
        records = [
            {"sensorId": sensor, "metric": metric, "ts": ts, "value": v, "unit": unit} for ts, v in pairs
        ]
        await gateway.call("importReadings", records)
        await gateway.call("setTimezone", "UTC")
        if request.param == "packed":
            await (await gateway.agent()).get_feature(History).packer.pack_journal()

    return report


async def points(gateway, start, end, period="all", series=METER, **more):
    (answer,) = await gateway.call(
        "getStatistics", series=[series], start=start, end=end, period=period, **more
    )
    return answer["points"]


def hourly(values, start=MONDAY, step=HOUR):
    return [(start + n * step, value) for n, value in enumerate(values)]


async def test_an_hour_can_be_cut_into_minutes(gateway, report):
    await report(hourly([10, 14, 22]), "kWh")
    found = await points(gateway, MONDAY + 30 * MINUTE, MONDAY + 90 * MINUTE, "hour", minutes=15)
    assert [(p["ts"], p["increase"]) for p in found] == hourly(
        [1, 1, 2, 2], MONDAY + 30 * MINUTE, 15 * MINUTE
    )
    with pytest.raises(Exception, match="minutes needs the period hour"):
        await points(gateway, MONDAY, MONDAY + DAY, "day", minutes=5)
    with pytest.raises(Exception, match="over 100,000 points"):
        await points(gateway, MONDAY, MONDAY + 100 * DAY, "hour", minutes=1)


async def test_a_gauge_is_weighted_by_time(gateway, report):
    await report(hourly([0] * 10, step=5 * MINUTE) + hourly([2000] * 120, MONDAY + 50 * MINUTE, 5000), "W")
    (point,) = await points(gateway, MONDAY, MONDAY + DAY, "day")
    third = pytest.approx(333.3333333)
    assert point == {
        "ts": MONDAY,
        "min": 0,
        "max": 2000,
        "average": third,
        "integral": third,
        "coverage": pytest.approx(1 / 24),
    }
    (history,) = await gateway.call("getHistory", METER, MONDAY, MONDAY + HOUR, 1)
    assert (history["kind"], history["points"][0]["average"], history["points"][0]["last"]) == (
        "gauge",
        third,
        2000,
    )


async def test_a_motion_sensor_that_was_on_for_a_hundredth_of_a_week(gateway, report):
    await report([(MONDAY + n * 100 * MINUTE + off * MINUTE, 1 - off) for n in range(100) for off in (0, 1)])
    end = MONDAY + 10_000 * MINUTE
    assert (await points(gateway, MONDAY, end))[0]["durations"] == {"1": 6000, "0": 594_000}
    (history,) = await gateway.call("getHistory", METER, MONDAY, end, 1)
    assert (history["kind"], history["points"][0]["mean"], history["points"][0]["average"]) == (
        "state",
        0.5,
        0.01,
    )


@pytest.mark.parametrize(
    ("values", "increase"),
    [
        ([5727, 5728, 5729, 0.5, 1.5], 3.5),
        ([100, 101, 0, 102, 103], 3),
        ([100, 101, 0, 0, 0, 102], 2),
        ([0, 0, 5727, 5728, 5729, 5730, 5731, 5732], 5),
        ([100, 101, 100.9, 101, 102], 2),
        ([100, 101, 65535, 102, 103], 3),
        ([5727, 5728, 1200, 1201], 2),
        ([5727, 5728, 5500, 5501], 2),
        ([100, "unavailable", 102], 2),
        ([10, 20, 30, 5, 15], 35),
        ([1000, 1010, 55000, 55010], 20),
        ([*range(100, 110), 40000, 65535, *range(112, 120)], 16),
    ],
    ids=str,
)
async def test_a_counter_survives(gateway, report, values, increase):
    await report(hourly(values), "kWh")
    (answer,) = await gateway.call("getStatistics", METER, 0, MONDAY + DAY, "all")
    assert (answer["kind"], answer["unit"], answer["points"][0]["increase"]) == ("counter", "kWh", increase)


@pytest.mark.parametrize(("level", "charges"), [(100, [2.75] * 16), (100, [0.4, 2.75, 1]), (5000, [11])])
async def test_a_meter_that_is_mostly_idle_keeps_its_heavy_use(gateway, report, level, charges):
    steps = [0.0001] * 100 + charges + [0.0001] * 100
    await report(hourly(accumulate(steps, initial=level), step=15 * MINUTE), "kWh")
    assert (await points(gateway, MONDAY, MONDAY + 3 * DAY))[0]["increase"] == pytest.approx(sum(steps))


@pytest.mark.parametrize("level", [5000, 1])
@pytest.mark.parametrize("exported", [0.2, 1.2])
async def test_a_net_meter_runs_backwards(gateway, report, level, exported):
    day = [0.15] * 34 + [-exported] * 30 + [0.15] * 32
    await report(hourly(accumulate(day * 3, initial=level), step=15 * MINUTE), "kWh")
    await gateway.call("setKind", "meter", "value", "counter")
    days = await points(gateway, MONDAY, MONDAY + 3 * DAY, "day")
    assert [each["increase"] for each in days] == pytest.approx([sum(day)] * 3)


async def test_days_of_any_length_add_up_to_their_month(gateway, report):
    await report(hourly([n * 7 for n in range(150)], at("2026-02-25"), 7 * HOUR), "kWh")
    await gateway.call("setTimezone", "europe/berlin")
    days = await points(gateway, "2026-03-01", "2026-04-01", "day")
    assert [day["increase"] for day in days] == [24] * 28 + [23, 24, 24]
    assert days[29]["ts"] == at("2026-03-30", "Europe/Berlin") and {day["coverage"] for day in days} == {1}
    assert (await points(gateway, "2026-03-01", "2026-04-01", "month"))[0]["increase"] == 743
    weeks = await points(gateway, "2026-03-04", "2026-03-16", "week", timezone="Asia/Kathmandu")
    assert [(week["ts"], week["increase"]) for week in weeks] == [
        (at("2026-03-02", "Asia/Kathmandu"), 120),
        (at("2026-03-09", "Asia/Kathmandu"), 168),
    ]


@pytest.mark.parametrize(
    ("zone", "day", "hours"),
    [
        ("Europe/Berlin", "2026-10-25", 25),
        ("America/Santiago", "2026-09-06", 23),
        ("Asia/Kathmandu", "2026-01-01", 24),
    ],
)
def test_a_day_is_made_of_its_hours(zone, day, hours):
    noon = at(f"{day}T12:00", zone)
    start, end = period_starts(noon, noon + 1, "day", ZoneInfo(zone), 10)
    starts = period_starts(start, end, "hour", ZoneInfo(zone), 100)
    assert starts[0] == start and [b - a for a, b in pairwise(starts)] == [HOUR] * hours


@pytest.mark.parametrize(
    ("metric", "unit", "values", "kind"),
    [
        ("value", "L", [900 - n % 50 * 10 for n in range(100)], "gauge"),  # a tank
        ("value", "m³", [n % 24 for n in range(100)], "counter"),
        ("value", None, range(100), "counter"),
        ("value", None, range(10), "gauge"),
        ("value", "°C", range(100), "gauge"),
        ("rain", "mm", [0, 0, 0.2, 0.4], "counter"),
        ("rain_rate", "mm", [0, 0, 0.2, 0.4], "gauge"),
        ("drain", "mm", [0, 0, 0.2, 0.4], "gauge"),
        ("disk.root.free", "GiB", [80, 80, 80], "gauge"),
        ("energyYesterday", "kWh", [4, 4, 5], "gauge"),
        ("ENERGY.ApparentPower", None, [60, 64, 70], "gauge"),
        ("ENERGY.Factor.1", None, [0, 0, 0], "gauge"),
        ("thermometer", None, [20, 21, 22], "gauge"),
        ("litres", None, [28773, 28790], "counter"),
        ("contact", None, [0, 1, 0], "state"),
        ("power", "W", [0, 1, 0], "gauge"),
        ("fan_mode", None, [0, 3, 2], "state"),
        ("value", None, ["heat", "idle"], "state"),
        ("value", None, [20.5, "error", 20.1, 20.3], "gauge"),
    ],
    ids=str,
)
async def test_the_hub_judges_a_kind_and_the_owner_overrules_it(gateway, report, metric, unit, values, kind):
    await report(hourly(values), unit, metric=metric)
    for chosen in (None, "state", None):
        await gateway.call("setKind", "meter", metric, chosen)
        (answer,) = await gateway.call("getStatistics", METER | {"metric": metric}, 0)
        assert answer["kind"] == (chosen or kind)


async def test_retention_leaves_the_time_in_which_a_gauge_gave_no_number(gateway, report):
    await report(hourly([1000, "error", "error", 0, 0] * 48, step=MINUTE), "W")
    await gateway.call("setKind", "meter", "value", "gauge")
    before = await points(gateway, MONDAY, MONDAY + 3 * HOUR)
    await (await gateway.agent()).get_feature(History).janitor.seal([1], 0, MONDAY + DAY)
    assert await points(gateway, MONDAY, MONDAY + 3 * HOUR) == before and not gateway.readings()
    assert (before[0]["integral"], before[0]["coverage"]) == (600, 0.6)


async def test_minutes_outside_a_range(gateway, report):
    await report(hourly([4] * 100 + [9] * 7 + [8] * 20 + [1] * 3 + [4] * 50, step=MINUTE), "°C")
    (point,) = await points(gateway, MONDAY, MONDAY + DAY, low=2, high=8)
    assert (point["below"], point["above"]) == (180, 420)


async def test_a_sensor_is_there_while_any_of_its_metrics_reports(gateway, report):
    await report([(MONDAY, 1)], metric="open")
    await report(hourly([80] * 10), metric="battery")
    await gateway.call("setSilentAfter", "meter", 7200)
    (point,) = await points(gateway, MONDAY, MONDAY + DAY, series=METER | {"metric": "open"})
    assert point["durations"] == {"1": 11 * 3600}


async def test_time_after_a_sensor_says_that_it_is_offline_counts_for_none(gateway):
    await gateway.call("reportReading", "zigbee2mqtt/door", 1, "contact", now_ms() - HOUR)
    door = await gateway.mqtt()
    await door.publish("zigbee2mqtt/door/availability", "offline", qos=1)
    said = now_ms()
    await eventually(lambda: now_ms() > said + 20)
    series = {"sensorId": "zigbee2mqtt/door", "metric": "contact"}
    assert await points(gateway, said + 1, None, series=series) == []
    await door.publish("zigbee2mqtt/door/availability", "online", qos=1)
    back = now_ms()
    await eventually(lambda: now_ms() > back + 20)
    assert (await points(gateway, back, back + 10, series=series))[0]["durations"] == {"1": 0.01}


NIGHTS = {"price": 0.1, "start": "22:30", "end": "6:30", "days": ["mon", "tue", "wed", "thu", "fri"]}
WEEKENDS = {"price": 0.2, "days": ["sat", "sun"]}


@pytest.mark.parametrize(
    ("unit", "values"), [("kWh", range(400)), ("Wh", range(0, 400_000, 1000)), ("W", [1000] * 400)], ids=str
)
async def test_a_kilowatt_costs_the_same_however_it_is_measured(gateway, report, unit, values):
    await report(hourly(values, MONDAY - DAY), unit)
    await gateway.call("setTimezone", "Europe/Berlin")
    rates = [
        {"since": "2026-03-08", "price": 1},
        {"since": "2026-03-03", "price": 0.3, "windows": [NIGHTS, WEEKENDS]},
    ]
    await gateway.call("setTariff", "meter", "value", {"currency": "€", "rates": rates})
    days = await points(gateway, "2026-03-02", "2026-03-09", "day")
    weekday, saturday = 8 * 0.1 + 16 * 0.3, 6.5 * 0.1 + 17.5 * 0.2
    assert [day.get("cost") for day in days] == pytest.approx([None, *[weekday] * 4, saturday, 24])
    assert days[0]["unpriced"] == (24 if unit == "kWh" else 24_000) and "unpriced" not in days[1]


async def test_a_price_series(gateway, report):
    await report(hourly(range(0, 480, 2), step=MINUTE), "kWh")
    await report(hourly([100, -20, 50, 70] * 4, step=15 * MINUTE), "EUR/MWh", "spot")
    rate = {"series": {"sensorId": "spot"}, "scale": 0.001, "price": 0.1}
    await gateway.call("setTariff", "meter", "value", {"rates": [rate]})
    assert (await points(gateway, MONDAY + HOUR, MONDAY + 3 * HOUR))[0]["cost"] == pytest.approx(240 * 0.15)


async def test_what_the_owner_has_set_outlasts_a_restart(start_gateway):
    gateway, tariff = await start_gateway(), {"rates": [{"price": 0.3}]}
    await gateway.call("reportReading", "meter", 1)
    await gateway.call("setKind", "meter", "value", "counter")
    await gateway.call("setTariff", "meter", "value", tariff)
    await gateway.call("setTimezone", "Asia/Kathmandu")
    gateway = await start_gateway()
    (details,) = await gateway.call("describeSeries", METER)
    assert (details["kind"], details["tariff"]) == ("counter", tariff)
    assert await gateway.call("getTimezone") == "Asia/Kathmandu"


@pytest.mark.parametrize(
    ("method", "arguments", "cause"),
    [
        ("setTimezone", ["Berlin"], "such as Europe/Berlin"),
        ("getStatistics", [METER, 0, None, "day", "../etc"], "not a time zone"),
        ("getStatistics", [METER, "2026-02-30"], "not a time"),
        ("getStatistics", [{"sensorId": "nobody"}, 0], "listSensors"),
        ("getStatistics", [METER, 0, None, "hour"], "over 100,000 points"),
        ("setTariff", ["meter", "value", {"rates": [{"price": 1}, {"price": 2}]}], "same date"),
        ("setTariff", ["meter", "value", {"rates": [{"price": 1}], "per": "m³"}], "cannot be priced per m³"),
    ],
)
async def test_a_mistake_is_named(gateway, report, method, arguments, cause):
    await report([(at("2001-01-01"), 1), (MONDAY, 2)], "kWh")
    status, answer = await gateway.post(method, arguments)
    assert 400 <= status < 500 and cause in answer["error"]


async def test_an_hour_whose_readings_are_lost_counts_by_its_rollup(gateway):
    await gateway.call(
        "reportReadings", [METER | {"ts": ts, "value": v} for ts, v in hourly([5] * 60, step=MINUTE)]
    )
    history = (await gateway.agent()).get_feature(History)
    await history.packer.pack_journal()
    await history.packer.commit([("DELETE FROM chunks", ())])
    assert (await points(gateway, MONDAY, MONDAY + 30 * MINUTE))[0]["average"] == 5
