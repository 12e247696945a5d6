"""All that can be read of a history, against the same worked out here from a plain list of its readings."""

import asyncio
import copy
import json
import sqlite3
import tempfile
from collections import Counter, defaultdict
from contextlib import closing, suppress
from itertools import pairwise
from pathlib import Path
from statistics import fmean

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gateway.hub.history.chunks import rows
from gateway.hub.history.layout import DAY, FINEST, HOUR, SCALE, WIDTHS, Span
from gateway.hub.history.reads.charts import read_history
from gateway.hub.history.reads.exports import Pages
from gateway.hub.history.tables import scans, sealed
from gateway.hub.history.tables.rollups import FIELDS, Bucket
from gateway.hub.history.upkeep import placing
from gateway.hub.series.calibration import UNCHANGED
from gateway.hub.series.patterns import Selection
from gateway.hub.series.readings import Reading
from tests.support.history import BareHistory, open_history

START = 20_000 * DAY
END = START + 12 * DAY
# Few enough to repeat, and crowded at the edges of buckets.
times = st.builds(
    lambda day, step, offset: START + day * DAY + step * FINEST + offset,
    st.sampled_from([1, 2, 10]),
    st.sampled_from([0, 1, 12, 13, 200]),
    st.sampled_from([-1, 0, 1, 1000]),
)
values = st.sampled_from([0, 1, -3, 2.5, 0.1, 1e6, "on hold", "idle"])
# Only a reading with its own time can be a repeat.
readings = st.tuples(st.sampled_from("aab"), times, values, st.sampled_from([True, True, False]))
steps = st.lists(
    st.lists(readings, min_size=1, max_size=15)
    | st.sampled_from(["pack", "pack", "join", "restart", "undo", "merge"])
    | st.tuples(
        st.sampled_from("aab"), times | st.just(START), times | st.just(END), st.booleans()
    )  # a deletion
    | times.map(lambda ts: ts // FINEST * FINEST),  # retention takes what is older
    max_size=14,
)
ranges = st.tuples(times | st.just(START), times | st.just(END), st.sampled_from([1, 2, 3, 7, 50, 5000]))


@pytest.fixture(autouse=True, scope="module")
def _small_chunks_and_pages():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(placing, "LEAST_FOR_A_CHUNK", 2)
        patch.setattr(placing, "LEAST_FOR_A_FULL_CHUNK", 5)
        patch.setattr(placing, "LOOSE_TO_JOIN", 2)
        patch.setattr(rows, "MAX_READINGS", 3)
        patch.setattr(scans, "PAGE_READINGS", 300)
        yield


class Model:
    def __init__(self):
        self.all = []  # in order of arrival
        self.expired = set()  # indexes
        self.deleted = []  # for each deletion, its sensor and what `take` gave

    def add(self, sensor, ts, value, has_own_time):
        is_sealed = any((sensor, ts // FINEST) == (s, t // FINEST) for s, t, _ in self.of(self.expired))
        if not (has_own_time and (is_sealed or (sensor, ts, value) in self.all)):
            self.all.append((sensor, ts, value))

    def expire(self, before):
        self.expired |= {index for index, (_, ts, _) in enumerate(self.all) if ts < before}

    def take(self, sensor, start=START, end=END):
        """Gives each time, value, and whether it has expired. A sealed rollup goes whole, or stays."""
        rows = [(*reading, index in self.expired) for index, reading in enumerate(self.all)]
        cut = {
            ts // FINEST for s, ts, _, expired in rows if s == sensor and expired and not start <= ts < end
        }

        def goes(name, ts, _, expired):
            return name == sensor and start <= ts < end and not (expired and ts // FINEST in cut)

        self._set([row for row in rows if not goes(*row)])
        return [row[1:] for row in rows if goes(*row)]

    def put(self, sensor, taken):
        """Before the others of their millisecond, and without those that are there already."""
        rows = [(*reading, index in self.expired) for index, reading in enumerate(self.all)]
        unmatched, new = Counter(row[1:] for row in rows if row[0] == sensor), []
        for row in taken:
            if unmatched[row] <= 0:
                new.append((sensor, *row))
            unmatched[row] -= 1
        self._set(new + rows)

    def would_mix_rollups(self, sensor, taken):
        """Then the order within one is lost, and a repeat can be told only if all of it is the same."""
        own = [(ts // FINEST, i in self.expired) for i, (s, ts, _) in enumerate(self.all) if s == sensor]
        return any(
            (ts // FINEST, True) in own or (expired and (ts // FINEST, False) in own)
            for ts, _, expired in taken
        )

    def _set(self, rows):
        self.all = [row[:3] for row in rows]
        self.expired = {index for index, row in enumerate(rows) if row[3]}

    def of(self, indexes):
        return sorted((self.all[index] for index in sorted(indexes)), key=lambda reading: reading[:2])

    @property
    def kept(self):
        return self.of(set(range(len(self.all))) - self.expired)

    def by_bucket(self, width):
        groups = defaultdict(list)
        for sensor, ts, value in self.of(range(len(self.all))):
            groups[sensor, ts - ts % width].append((ts, value))
        return groups


async def delete(history, model, sensor, start, end, crashes):
    if not (series := history.catalog.find(sensor, "m")) or start >= end:
        return history
    amount, taken = await history.editor.count(series, start, end), model.take(sensor, start, end)
    sealed_rollups = {ts // FINEST for ts, _, expired in taken if expired}
    assert amount == (sum(not expired for *_, expired in taken), len(sealed_rollups))
    with suppress(InterruptedError):
        async with history.editor.editing():
            model.deleted.append((sensor, history.editor.take_out(series, start, end), taken))
            if crashes:
                raise InterruptedError
    await history.database.flush()
    history = BareHistory(history.database) if crashes else history
    await history.editor.finish()
    return history


async def undo(history, model):
    sensor, hidden, taken = model.deleted.pop()
    if (series := history.catalog.find(sensor, "m")) and not model.would_mix_rollups(sensor, taken):
        model.put(sensor, taken)
        async with history.editor.editing():
            history.editor.put_in(hidden, series, UNCHANGED)


async def merge(history, model):
    old, new = (history.catalog.find(sensor, "m") for sensor in "ba")
    if old and new and not model.would_mix_rollups("a", copy.deepcopy(model).take("b")):
        model.put("a", model.take("b"))
        async with history.editor.editing():
            history.editor.put_in(history.editor.hide(old), new, UNCHANGED)
            history.catalog.remove(old)


async def take_steps(path, steps, model):
    async with open_history(path) as history:
        for step in steps:
            if step == "pack":
                await history.packer.pack_journal()
            elif step == "join":
                await history.packer.join_loose()
            elif step == "restart":
                history = BareHistory(history.database)
            elif step == "merge":
                await merge(history, model)
            elif step == "undo":
                if model.deleted:
                    await undo(history, model)
            elif isinstance(step, tuple):
                history = await delete(history, model, *step)
            elif isinstance(step, int):
                await history.janitor.seal(
                    [s.series["m"].id for s in history.catalog.sensors.values()], 0, step
                )
                model.expire(step)
            else:
                for sensor, ts, value, has_own_time in step:
                    history.add([Reading(sensor, "m", value, None, ts if has_own_time else None)], ts)
                    model.add(sensor, ts, value, has_own_time)
                    await history.database.flush()
            await history.database.flush()
        return history, BareHistory(history.database)


def summary(values):
    numbers = [value for value in values if not isinstance(value, str)]
    return (min(numbers), max(numbers), pytest.approx(fmean(numbers)), len(numbers)) if numbers else None


def check_readings(file, model):
    assert Counter(file.execute("SELECT sensor_id, ts, value FROM readings")) == Counter(model.kept)
    pages, exported = Pages(file, Selection(), 0, END), []
    while pages.has_more:
        exported += (
            (record.sensor_id, record.ts, record.value) for record in pages.read_next(file).records()
        )
        file.rollback()
    assert exported == model.kept
    chunks = file.execute("SELECT series, first_ts, last_ts FROM chunks ORDER BY 1, 3, 2").fetchall()
    assert all(one[0] != other[0] or one[2] <= other[1] for one, other in pairwise(chunks))


def check_rollups(file, model):
    expected = {
        (sensor, width, start): summary(value for _, value in inside)
        for width in WIDTHS
        for (sensor, start), inside in model.by_bucket(width).items()
    }
    stored = file.execute("SELECT sensor_id, width, ts, min, max, mean, count FROM rollups").fetchall()
    assert {row[:3]: row[3:] for row in stored} == {key: sums for key, sums in expected.items() if sums}
    assert len({row[:3] for row in stored}) == len(stored)


def check_how_it_went(bucket, inside):
    steps = [(value, later - ts, after) for (ts, value), (later, after) in pairwise(inside)]
    numbers = [(value, gap, after) for value, gap, after in steps if not isinstance(value, str)]
    assert (bucket.ts + bucket.first_at, bucket.first) == inside[0]
    assert (bucket.ts + bucket.last_at, bucket.last) == inside[-1]
    assert bucket.area * SCALE == pytest.approx(sum(value * gap for value, gap, _ in numbers))
    assert bucket.longest_gap == max((gap for _, gap, _ in steps), default=0)
    assert bucket.falls == sum(a != b if str in (type(a), type(b)) else b < a for a, _, b in steps)
    for value, milliseconds in json.loads(bucket.durations or "[]"):
        assert milliseconds == sum(gap for each, gap, _ in steps if each == value)


def check_latest(history, model):
    for sensor in {sensor for sensor, _, _ in model.kept}:
        own = [(ts, value) for name, ts, value in model.kept if name == sensor]
        series = history.catalog.find(sensor, "m")
        assert (series.latest["ts"], series.latest["value"]) == own[-1]
        assert history.ties.get(series, [own[-1][1]]) == [value for ts, value in own if ts == own[-1][0]]


def check_chart(file, history, model, sensor, start, end, most):
    series = history.catalog.find(sensor, "m").id
    tail = history.store.journal.snapshot({series}).beside(file).get(series, [])
    step, points = read_history(file, Span(series, start, end), tail, most)
    times = [point.ts for point in points]
    assert len(times) <= most and times == sorted(times)
    expired = [ts for name, ts, _ in model.of(model.expired) if name == sensor]
    if any(start // FINEST <= ts // FINEST <= (end - 1) // FINEST for ts in expired):
        if start % FINEST or end % FINEST:
            return  # no readings are left to make exact edges with
    elif sum(name == sensor and start <= ts < end for name, ts, _ in model.kept) <= most:
        inside = [(ts, value) for name, ts, value in model.kept if name == sensor and start <= ts < end]
        assert (step, [(point.ts, point.value) for point in points]) == (0, inside)
        return
    inside = [pair for pair in model.by_bucket(END)[sensor, 0] if start <= pair[0] < end]
    covered = 0
    for point in points:
        here = [value for ts, value in inside if point.ts <= ts < point.ts + step]
        covered += len(here)
        assert (point.min, point.max, point.mean, point.count) == (summary(here) or (None, None, None, 0))
        assert point.text == next((value for value in reversed(here) if isinstance(value, str)), None)
    assert covered == len(inside)


def check(steps, ranges):
    model = Model()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "hub.db")
        history, restarted = asyncio.run(take_steps(path, steps, model))
        with closing(sqlite3.connect(path)) as file:
            check_readings(file, model)
            check_rollups(file, model)
            check_latest(restarted, model)
            for series, sensor in file.execute("SELECT id, sensor_id FROM series").fetchall():
                for one, other, points in ranges:
                    check_chart(file, history, model, sensor, min(one, other), max(one, other) + 1, points)
                check_chart(file, history, model, sensor, START, END, 100)
                if not history.store.journal.tails:
                    query = f"SELECT {FIELDS} FROM buckets WHERE series = ? AND width = {HOUR}"
                    hours = [Bucket(*row) for row in file.execute(query, (series,))]
                    for bucket in hours:
                        if bucket.first_at is not None:
                            check_how_it_went(bucket, model.by_bucket(HOUR)[sensor, bucket.ts])
            return file.execute(
                f"SELECT count(*) FROM buckets WHERE width = {HOUR} AND first_at IS NULL"
            ).fetchone()


@settings(max_examples=150)
@given(steps, st.lists(ranges, min_size=1, max_size=4), st.booleans())
def test_late_repeated_expired_deleted_and_merged_readings_are_read_as_the_model_says(
    steps, ranges, ends_packed
):
    check([*steps, "pack"] if ends_packed else steps, ranges)


def test_an_hour_says_how_its_values_went_again_once_its_late_readings_are_packed():
    sent = [("a", START + n * 60_000, n % 7, True) for n in range(100)]
    late = [sent[:30] + sent[33:], "pack", sent[30:33], "pack"]
    assert check(late, []) == (1,)
    assert check([*late, "join"], []) == (0,)


def test_charts_finer_than_any_rollup_equal_the_readings():
    sent = [
        ("ab"[n % 2], START + n * 1500, f"mode {n}" if n % 37 < 5 else n % 23 / 8, True) for n in range(400)
    ]
    ranges = [
        (START, START + 600_000, 30),
        (START + 777, START + 400_123, 7),
        (START + 1500, START + 9500, 1),
    ]
    check([sent[:150] + sent[200:], "pack", sent[150:200]], ranges)


async def test_sealed_days_are_packed_and_lose_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(rows, "MAX_READINGS", 288)
    model = Model()
    sent = [(START + n * 100_003, [n % 3, n * 0.37, "ab"[n % 2]][n // 700]) for n in range(2100)]
    model.all = [("a", ts, value) for ts, value in sent]
    async with open_history(tmp_path / "hub.db") as history:
        history.add([Reading("a", "m", value, None, ts) for ts, value in sent])
        await history.database.flush()
        await history.janitor.seal([1], 0, END)
        await history.janitor.pack_sealed([1], START + 2 * DAY + HOUR)
        model.expire(END)
        history.add([Reading("a", "m", 99, None, START + 5)])  # cannot be told from a repeat
    with closing(sqlite3.connect(tmp_path / "hub.db")) as file:
        assert file.execute("SELECT count(DISTINCT day) FROM sealed_chunks").fetchone() == (2,)
        assert file.execute("SELECT min(ts) FROM buckets WHERE sealed").fetchone() == (START + 2 * DAY,)
        check_readings(file, model)
        check_rollups(file, model)
        check_chart(file, history, model, "a", START + FINEST, START + 2 * DAY + HOUR, 500)
        buckets, expected = sealed.read(file, Span(1)), model.by_bucket(FINEST)
        assert len(buckets) == len(expected) and buckets[0].durations and buckets[-2].durations
        for bucket in buckets:
            check_how_it_went(bucket, expected["a", bucket.ts])
