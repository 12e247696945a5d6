"""Rollups and charts against sums worked out here from the readings."""

import asyncio
import sqlite3
import sys
import tempfile
from collections import defaultdict
from contextlib import closing
from pathlib import Path
from statistics import fmean

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gateway.counters import Counters
from gateway.hub.history.charts import SeriesName, read_history
from gateway.hub.history.loading import load_catalog
from gateway.hub.history.schema import FINEST, SCHEMA, WIDTHS
from gateway.hub.history.store import ReadingStore
from gateway.hub.series.readings import DAY_MS, Reading
from gateway.storage import Database

START = 20_000 * DAY_MS
SPAN = 12 * DAY_MS
LARGEST = sys.float_info.max
EXTREMES = [-(2**63), 2**63 - 1, -(2.0**63), 2.0**63, LARGEST, -LARGEST, 5e-324, "", "\0", str(-(2**63))]
# Few enough to repeat, and crowded at the edges of buckets.
times = st.builds(
    lambda day, step, offset: START + day * DAY_MS + step * FINEST + offset,
    st.sampled_from([1, 2, 10]),
    st.sampled_from([0, 1, 12, 13, 200]),
    st.sampled_from([-1, 0, 1, 1000]),
)
values = st.sampled_from([0, 1, -3, 2.5, 0.1, 1e6, "on hold", "idle"])
readings = st.tuples(st.sampled_from("ab"), times, values)
steps = st.lists(
    st.lists(readings, min_size=1, max_size=12) | st.sampled_from(["settle", "restart"]), max_size=12
)
ranges = st.tuples(
    times | st.just(START), times | st.just(START + SPAN), st.sampled_from([1, 2, 3, 7, 50, 5000])
)


class Store(ReadingStore):
    """As a hub has it after a start, with series made as they are needed."""

    def __init__(self, database):
        self.catalog, _ = load_catalog(database)
        super().__init__(database, self.catalog, Counters())

    def add_rows(self, rows):
        readings = [Reading(sensor_id, "m", value, None, ts) for sensor_id, ts, value in rows]
        for each in readings:
            each.series = self.catalog.find(each.sensor_id, "m") or self.create_series(
                each.sensor_id, "m", None
            )
        self.add(readings, 0)


async def store_all(path, steps):
    database = Database(path, SCHEMA, 10**6)
    await database.open()
    store = Store(database)
    for step in steps:
        if step == "settle":
            store.settle()
        elif step == "restart":
            store = Store(database)
        else:
            store.add_rows(step)
    await database.close()


def summary(values):
    numbers = [value for value in values if not isinstance(value, str)]
    return (min(numbers), max(numbers), pytest.approx(fmean(numbers)), len(numbers)) if numbers else None


def check_rollups(file, distinct):
    groups = defaultdict(list)
    for sensor, ts, value in distinct:
        for width in WIDTHS:
            groups[sensor, width, ts - ts % width].append(value)
    rows = file.execute("SELECT sensor_id, width, ts, min, max, mean, count FROM rollups")
    assert {row[:3]: row[3:] for row in rows} == {key: summary(v) for key, v in groups.items() if summary(v)}


def check_chart(file, distinct, sensor, start, end, points):
    inside = [(ts, value) for name, ts, value in distinct if name == sensor and start <= ts < end]
    history = read_history(file, SeriesName(sensor, "m"), None, start, end, points)
    times = [point.ts for point in history.points]
    assert len(times) <= points and times == sorted(times)
    if len(inside) <= points:
        assert history.step == 0 and {(point.ts, point.value) for point in history.points} == set(inside)
        return
    covered = 0
    for point in history.points:
        here = [(ts, value) for ts, value in inside if point.ts <= ts < point.ts + history.step]
        covered += len(here)
        expected = summary([value for _, value in here]) or (None, None, None, 0)
        assert (point.min, point.max, point.mean, point.count) == expected
        texts = [(ts, value) for ts, value in here if isinstance(value, str)]
        assert point.text in ([value for ts, value in texts if ts == max(texts)[0]] or [None])
    assert covered == len(inside)


@settings(max_examples=120)
@given(steps, st.lists(ranges, min_size=1, max_size=6))
def test_rollups_and_charts_equal_the_raw_rows_under_late_and_repeated_data(steps, ranges):
    distinct = {reading for step in steps if isinstance(step, list) for reading in step}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "hub.db")
        asyncio.run(store_all(path, steps))
        with closing(sqlite3.connect(path)) as file:
            stored = file.execute("SELECT sensor_id, ts, value FROM readings").fetchall()
            assert len(stored) == len(distinct) and set(stored) == distinct
            check_rollups(file, distinct)
            for sensor in {sensor for sensor, _, _ in distinct}:
                for one, other, points in ranges:
                    check_chart(file, distinct, sensor, min(one, other), max(one, other) + 1, points)


async def test_charts_finer_than_any_rollup_equal_the_raw_rows(tmp_path):
    sent = [("ab"[n % 2], START + n * 500, f"mode {n}" if n % 37 < 5 else n % 23 / 8) for n in range(1200)]
    await store_all(tmp_path / "hub.db", [sent[:500] + sent[600:], "settle", sent[500:600]])
    with closing(sqlite3.connect(tmp_path / "hub.db")) as file:
        for sensor, start, end, points in [
            ("a", START, START + 600_000, 30),
            ("b", START + 777, START + 400_123, 7),
            ("a", START - 60_000, START + 900_000, 400),
            ("b", START + 1500, START + 9500, 1),
        ]:
            check_chart(file, sent, sensor, start, end, points)


@pytest.mark.parametrize("extreme", EXTREMES, ids=repr)
async def test_no_value_can_make_settling_or_a_chart_fail(tmp_path, extreme):
    """It was acknowledged long before it settles, so a failure would stop its hub for good."""
    sent = [("a", START + n * 1000, extreme) for n in range(6)]
    await store_all(tmp_path / "hub.db", [sent[:2], "settle", sent[2:4], "settle", sent[4:]])
    with closing(sqlite3.connect(tmp_path / "hub.db")) as file:
        assert file.execute("SELECT sensor_id, ts, value FROM readings ORDER BY ts").fetchall() == sent
        for span in (6000, DAY_MS):
            (point,) = read_history(file, SeriesName("a", "m"), None, START, START + span, 1).points
            if isinstance(extreme, str):
                assert (point.count, point.text) == (0, extreme)
            else:
                assert (point.count, point.min, point.max) == (6, extreme, extreme)
                assert point.mean == pytest.approx(extreme)


@settings(max_examples=30)
@given(
    st.lists(
        st.floats(allow_nan=False, allow_infinity=False)
        | st.integers(-(2**63), 2**63 - 1)
        | st.integers(-(10**15), 10**15).map(lambda n: n / 1000),
        max_size=50,
    )
)
def test_settling_changes_no_value(numbers):
    values = [
        *numbers,
        *EXTREMES,
        21.5,
        21500,
        21500.5,
        21.0,
        21,
        -0.001,
        0.0004,
        0.1 + 0.2,
        -0.0,
        1e11,
        "21.5",
    ]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "hub.db")
        asyncio.run(store_all(path, [[("a", START + n, value) for n, value in enumerate(values)], "settle"]))
        with closing(sqlite3.connect(path)) as file:
            assert file.execute("SELECT count(*) FROM recent_points").fetchone() == (0,)
            stored = [value for (value,) in file.execute("SELECT value FROM readings ORDER BY ts")]
    assert repr(stored) == repr(values)


@pytest.mark.parametrize("sensors", [1, 3, 20])
@pytest.mark.parametrize(
    ("each_commit", "restarts"), [(1, False), (7, False), (45, False), (200, False), (7, True)]
)
async def test_every_series_settles_in_its_turn(tmp_path, monkeypatch, sensors, each_commit, restarts):
    monkeypatch.setattr("gateway.hub.history.store.SETTLE_POINTS", 80)
    database = Database(tmp_path / "hub.db", SCHEMA, 10**6)
    await database.open()
    store = Store(database)
    sent = [(f"s{n % sensors}", START + n * 20_000, n / 4) for n in range(400)]
    for start in range(0, len(sent), each_commit):
        store = Store(database) if restarts else store
        store.add_rows(sent[start : start + each_commit])
        await database.flush()
        (oldest,) = database.sql("SELECT min(ts) AS ts FROM recent_points")
        assert oldest["ts"] is None or oldest["ts"] >= sent[max(start - 2 * 80, 0)][1]
    await database.close()
    with closing(sqlite3.connect(tmp_path / "hub.db")) as file:
        assert file.execute("SELECT sensor_id, ts, value FROM readings ORDER BY ts").fetchall() == sent
        check_rollups(file, sent)
