import math
import re

import pytest

from gateway.hub.history import History
from gateway.hub.history.layout import FINEST
from gateway.hub.history.tables import scans
from gateway.hub.history.upkeep import janitor
from gateway.hub.series.readings import DAY_MS
from gateway.hub.settings import Retention, RetentionRule
from gateway.settings import load_settings
from gateway.testing.waiting import eventually
from gateway.times import now_ms

TODAY = now_ms() // DAY_MS * DAY_MS


def days_of_readings(sensor, days_ago, each_day=3000):
    return [
        {"sensorId": sensor, "value": math.sin(n), "ts": TODAY - day * DAY_MS + n * 1000}
        for day in days_ago
        for n in range(each_day)
    ]


def days_in(gateway, view):
    return [
        day
        for (day,) in gateway.rows(
            f"SELECT DISTINCT (? - ts + ?) / ? FROM {view} ORDER BY 1", TODAY, DAY_MS - 1, DAY_MS
        )
    ]


@pytest.fixture(autouse=True)
def _small_steps(monkeypatch):
    monkeypatch.setattr(scans, "PAGE_READINGS", 1000)


@pytest.fixture
async def filled(start_gateway):
    gateway = await start_gateway()
    for sensor in "ab":
        await gateway.call("reportReadings", days_of_readings(sensor, [2, 20, 200]))
    return gateway


async def test_nothing_is_deleted_by_default(start_gateway, filled):
    gateway = await start_gateway()
    await (await gateway.agent()).get_feature(History).janitor.tidy()
    assert len(gateway.readings()) == 18_000


async def test_raw_rows_go_the_file_shrinks_and_charts_stay(start_gateway, filled):
    rollups = filled.rows("SELECT * FROM rollups ORDER BY 1, 2, 3, 4")
    await (await filled.agent()).get_feature(History).packer.pack_journal()
    gateway = await start_gateway()
    size = gateway.file().stat().st_size

    gateway = await start_gateway(retention=Retention(raw_days=10))
    await eventually(lambda: gateway.file().stat().st_size < size - 12_000 * 8)  # such floats take more
    assert days_in(gateway, "readings") == [2] and len(gateway.readings()) == 6000
    assert gateway.rows("SELECT * FROM rollups ORDER BY 1, 2, 3, 4") == list(map(pytest.approx, rollups))

    start = TODAY - 20 * DAY_MS
    (history,) = await gateway.call("getHistory", {"sensorId": "a"}, start, start + 12 * FINEST, 5000)
    assert history["step"] == FINEST and sum(point["count"] for point in history["points"]) == 3000


async def test_rollups_have_a_retention_of_their_own(start_gateway, filled):
    gateway = await start_gateway(retention=Retention(raw_days=10, rollup_days=100))
    await eventually(lambda: days_in(gateway, "rollups") == [2, 20])
    assert days_in(gateway, "readings") == [2]


async def test_past_the_retention_a_repeat_is_not_counted_again_and_news_still_is(start_gateway, filled):
    gateway = await start_gateway(retention=Retention(raw_days=1))
    await eventually(lambda: not gateway.readings())
    gateway = await start_gateway(retention=Retention(raw_days=1))
    await gateway.call("reportReadings", days_of_readings("a", [2, 20, 30]))
    await (await gateway.agent()).get_feature(History).janitor.tidy()
    counts = gateway.rows("SELECT count FROM rollups WHERE sensor_id = 'a' AND width = ?", DAY_MS)
    assert (counts, gateway.readings()) == ([(3000,)] * 4, [])


async def test_a_sensor_outlives_its_raw_rows(start_gateway, filled):
    await filled.call("setLabel", "a", "Cellar")
    gateway = await start_gateway(retention=Retention(raw_days=1))
    await eventually(lambda: not gateway.readings())
    gateway = await start_gateway()
    sensor, _ = await gateway.call("listSensors")
    assert (sensor["label"], sensor["metrics"], sensor["lastSeen"] // DAY_MS) == (
        "Cellar",
        {},
        TODAY // DAY_MS - 2,
    )
    start = TODAY - 2 * DAY_MS + 1000
    (history,) = await gateway.call("getHistory", {"sensorId": "a"}, start, start + 1000)
    assert [point["count"] for point in history["points"]] == [300]


async def test_a_repeat_on_the_last_day_of_the_rollups_is_not_counted_again(start_gateway, monkeypatch):
    monkeypatch.setattr(janitor, "now_ms", lambda: TODAY + DAY_MS // 2)
    gateway = await start_gateway(retention=Retention(raw_days=30, rollup_days=30))
    for _ in range(2):
        await gateway.call("reportReadings", days_of_readings("a", [30], each_day=10))
        await (await gateway.agent()).get_feature(History).janitor.tidy()
    assert gateway.rows("SELECT count FROM rollups") == [(10,)] * 3


async def test_a_deleted_sensor_vanishes_at_once_and_returns_with_no_past(start_gateway, filled):
    await filled.call("setLabel", "b", "Old")
    await filled.call("deleteSensor", "b")
    assert filled.rows("SELECT sensor_id FROM readings UNION SELECT sensor_id FROM rollups") == [("a",)]
    assert [sensor["sensorId"] for sensor in await filled.call("listSensors")] == ["a"]

    gateway = await start_gateway()
    await gateway.call("reportReading", "b", 1)
    await eventually(lambda: not gateway.rows("SELECT * FROM deleted_series"))
    stored = "SELECT series FROM chunks UNION SELECT series FROM points UNION SELECT series FROM buckets"
    assert gateway.rows(f"{stored} UNION SELECT series FROM journal WHERE series") == [(1,), (3,)]
    assert gateway.rows("SELECT value FROM readings WHERE sensor_id = 'b'") == [(1,)]
    assert "label" not in (await gateway.call("listSensors"))[1]


@pytest.mark.parametrize("days", [{"rollup_days": 5}, {"raw_days": 6, "rollup_days": 5}])
def test_rollups_cannot_go_before_their_raw_rows(days):
    with pytest.raises(ValueError, match="needs a raw_days"):
        Retention(**days)


async def test_the_first_rule_that_covers_a_hub_and_series_decides(start_gateway, tmp_path):
    (settings := tmp_path / "gateway.toml").write_text(
        """
        [retention]
        raw_days = 100
        [[retention.rules]]
        sensor = "meters/#"
        [[retention.rules]]
        metric = "rssi*"
        raw_days = 10
        rollup_days = 100
        [[retention.rules]]
        hub = "barn"
        raw_days = 1
        """
    )
    retention = load_settings(settings).retention
    gateway = await start_gateway(retention=retention)
    names = [(sensor, metric) for sensor in ("meters/gas", "shed") for metric in ("rssi_2", "value")]
    found = {}
    for hub in ("default", "barn"):
        for sensor, metric in names:
            readings = [each | {"metric": metric} for each in days_of_readings(sensor, [2, 20, 200], 1)]
            await gateway.post("reportReadings", [readings], path=f"/agents/sensor-hub/{hub}")
        await (await gateway.agent(name=hub)).get_feature(History).janitor.tidy()
        for view in ("readings", f"rollups WHERE width = {DAY_MS}"):
            query = f"SELECT count(*) FROM (SELECT * FROM {view}) WHERE sensor_id = ? AND metric = ?"
            found[hub, view[:7]] = [gateway.rows(query, *name, hub=hub)[0][0] for name in names]
    assert found == {
        ("default", "reading"): [3, 3, 1, 2],
        ("default", "rollups"): [3, 3, 2, 3],
        ("barn", "reading"): [3, 3, 1, 0],
        ("barn", "rollups"): [3, 3, 2, 3],
    }


@pytest.mark.parametrize(
    "rule", [{"metric": "#"}, {"sensor": "e#"}, {"sensor": "a/+/t*"}, {"sensor": "a/#/b"}, {"hub": "Barn x"}]
)
def test_a_rule_that_could_cover_nothing_is_refused(rule):
    with pytest.raises(ValueError, match=re.escape(repr(*rule.values()))):
        RetentionRule(**rule)


@pytest.mark.parametrize("hub", ["*", "Default", "def*"])
def test_a_rule_names_hubs_by_pattern_in_any_case(hub):
    retention = Retention(raw_days=5, rules=(RetentionRule(hub=hub),))
    assert retention.for_hub("default").periods_for("a", "b").raw_days is None
