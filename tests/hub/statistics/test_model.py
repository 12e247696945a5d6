"""Statistics against the same worked out here, reading by reading, wherever the readings lie on disk."""

import asyncio
import random
import sqlite3
import tempfile
from collections import Counter
from contextlib import closing
from datetime import UTC, datetime
from itertools import groupby, pairwise
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from gateway.hub.history.layout import DAY, FINEST, HOUR
from gateway.hub.history.timelines import Subject, Timeline
from gateway.hub.series.readings import Reading
from gateway.hub.statistics.calendar import period_starts
from gateway.hub.statistics.points import summarise
from tests.support.history import BareHistory, open_history

MINUTE = 60_000
START = int(datetime(2026, 3, 27, tzinfo=UTC).timestamp()) * 1000  # Europe's clocks change two days later
ZONES = ["UTC", "Europe/Berlin", "Asia/Kathmandu", "America/St_Johns"]
SEEDS = range(12)


def times(chance):
    """About every few minutes, with an outage now and then. Gives the times that one follows too."""
    usual, ts, all_times, before_outage = chance.choice([1, 3, 10]) * MINUTE, START, [], set()
    since_outage = 0
    while ts < START + 4 * DAY:
        all_times.append(ts)
        since_outage += (gap := chance.randrange(usual // 2, usual))
        if since_outage > 12 * HOUR and chance.random() < usual / (8 * HOUR):
            before_outage.add(ts)
            gap, since_outage = chance.randrange(2 * HOUR, 9 * HOUR), 0
        ts += gap
    return all_times, before_outage | {all_times[-1]}


async def store(path, chance, readings, outages):
    """In pieces, some of them late, with packing, restarts and retention between."""
    cuts = sorted(chance.sample(range(len(readings)), 8))
    pieces = [readings[start:end] for start, end in pairwise([0, *cuts, len(readings)])]
    pieces.append(pieces.pop(chance.randrange(len(pieces))))
    async with open_history(path) as history:
        for start, end in outages:
            history.outages.begin("a", start)
            history.outages.end("a", end)
        for piece in pieces:
            history.add([Reading("a", "m", value, None, ts) for ts, value in piece])
            await history.database.flush()
            if chance.random() < 0.6:
                await history.packer.pack_journal()
                await history.packer.join_loose()
            if chance.random() < 0.2:
                history = BareHistory(history.database)
        if chance.random() < 0.5:
            before = START + chance.randrange(4 * DAY) // FINEST * FINEST
            await history.janitor.seal([1], 0, before)
            await history.janitor.pack_sealed([1], before)
        return history.store.journal.snapshot({1})


def statistics(chance, kind, readings, outages=(), silent_after=None, **levels):
    """Gives each period's start, end and point, by the hour and by the day."""
    zone, now = ZoneInfo(chance.choice(ZONES)), START + 5 * DAY
    subject = Subject(1, "a", "m", None, kind, readings[-1][0], silent_after, ())
    with tempfile.TemporaryDirectory() as folder:
        unpacked = asyncio.run(store(path := Path(folder, "hub.db"), chance, readings, outages))
        with closing(sqlite3.connect(path)) as file:
            timeline = Timeline(file, subject, unpacked.beside(file), now)
            for period in ("hour", "day"):
                start = START + chance.randrange(-DAY, 2 * DAY)
                starts = period_starts(start, start + 2 * DAY, period, zone, 1000)
                points = {p.ts: p for p in summarise(timeline, starts, np.array(starts), None, **levels)}
                yield from ((first, last, points.get(first)) for first, last in pairwise(starts))


def overlap(start, end, *others):
    return max(min(end, *others[1::2]) - max(start, *others[::2]), 0)


@pytest.mark.parametrize("seed", SEEDS)
def test_gauges(seed):
    chance = random.Random(seed)
    all_times, before_outage = times(chance)
    readings = [(ts, chance.choice([0, 1500, round(chance.gauss(20, 5), 2)])) for ts in all_times]
    held = [
        (ts, min(2 * ts - earlier, after) if ts in before_outage else after, value)
        for earlier, (ts, value), after in zip(
            [0, *all_times], readings, [*all_times[1:], 2**62], strict=False
        )
    ]
    for start, end, point in statistics(chance, "gauge", readings):
        parts = [(ms, value) for first, last, value in held if (ms := overlap(start, end, first, last))]
        covered = sum(ms for ms, _ in parts)
        # Retention keeps the longest of a bucket's gaps, and not its last.
        slack = 5 * MINUTE if any(start - HOUR < ts < end for ts in before_outage) else 0
        assert (point.coverage if point else 0) * (end - start) == pytest.approx(covered, abs=slack + 0.01)
        if parts and not slack:
            assert point.average == pytest.approx(sum(ms * value for ms, value in parts) / covered)
            assert point.integral == pytest.approx(sum(ms * value for ms, value in parts) / HOUR)
            assert (point.min, point.max) == (min(v for _, v in parts), max(v for _, v in parts))


@pytest.mark.parametrize("seed", SEEDS)
def test_counters(seed):
    """The model is what the meter really measured. The hub sees only what it showed."""
    chance = random.Random(seed)
    all_times, _ = times(chance)
    is_daily, level = seed % 3 == 0, 0 if seed % 3 == 0 else 5727
    readings, used, quiet_until = [(START, level)], [(START, 0)], START + 8 * HOUR
    events = iter(
        chance.choices(["zero", "long zero", "spike", "step back", "reset", "higher", "lower"], k=50)
    )
    zero_until = 0
    for earlier, ts in pairwise(all_times):
        grown = round(chance.uniform(0.3, 0.9) * (ts - earlier) / HOUR, 6)
        level, shown, event = level + grown, None, None
        if is_daily and ts // DAY != earlier // DAY:
            level = grown
        elif not is_daily and ts > quiet_until and ts - earlier < HOUR and ts < all_times[-1] - DAY:
            event, quiet_until = next(events), ts + chance.randrange(10 * HOUR, DAY)
        if event == "long zero" and level > 1000:
            zero_until = ts + 3 * HOUR
        if event == "zero" or ts < zero_until:
            shown = 0
        elif event == "spike":
            shown = level * 3 + 100
        elif event == "reset":
            level = grown
        elif event == "higher" or (event == "lower" and level > 1000):
            level, grown = level + 9000 if event == "higher" else level / 3, 0
        elif event == "step back":  # it shows no growth, so what it grew counts with the next reading
            shown = readings[-1][1] - 0.01
        readings.append((ts, round(level if shown is None else shown, 6)))
        used.append((ts, used[-1][1] + grown, event, shown))
    curve = [(ts, total) for ts, total, *_ in used[:1]]
    for ts, total, event, shown in used[1:]:
        if shown is None or event == "step back":
            curve.append((ts, total if shown is None else curve[-1][1]))
    odd = [ts for ts, _, event, shown in used[1:] if event or shown is not None]

    curve = np.array(curve).T
    points = list(statistics(chance, "counter", readings))
    for start, end, point in points:
        first, last = np.interp([start, end], *curve)
        # Retention keeps neither when in its five minutes a counter fell, nor what it grew before a leap.
        slack = 0.1 if any(start - FINEST < ts < end + FINEST for ts in odd) else 1e-5
        assert (point.increase if point else 0) == pytest.approx(last - first, abs=slack)
    assert any(point for _, _, point in points)


@pytest.mark.parametrize("seed", SEEDS)
def test_states(seed):
    chance = random.Random(seed)
    values = chance.choice([[0, 1], [0, 1, 2, 7], ["heat", "idle", "off"], [0, 1, "fault"]])
    readings, value = [], values[0]
    for ts in times(chance)[0]:
        value = chance.choice(values) if chance.random() < 0.05 else value
        readings.append((ts, value))
    if seed % 2:  # it reports only changes
        readings = [next(run) for _, run in groupby(readings, key=lambda reading: reading[1])]
    readings.insert(0, (START - 90 * DAY, values[1]))
    long_gaps = [(ts, after) for (ts, _), (after, _) in pairwise(readings[1:]) if after - ts > HOUR]
    outages = [(ts + 20 * MINUTE, after - MINUTE) for ts, after in long_gaps if chance.random() < 0.5]
    allowed = chance.choice([None, 3 * HOUR])

    for start, end, point in statistics(chance, "state", readings, outages, allowed):
        expected = Counter()
        for (ts, value), (after, _) in pairwise([*readings, (START + 5 * DAY, None)]):
            until = min(after, ts + (allowed or after))
            offline = sum(overlap(start, end, ts, until, *outage) for outage in outages)
            expected[str(value)] += (overlap(start, end, ts, until) - offline) / 1000
        assert (point.durations if point else {}) == pytest.approx(dict(+expected))
        assert (point.coverage if point else 0) == pytest.approx(expected.total() * 1000 / (end - start))
