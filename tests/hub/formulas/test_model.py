"""Formulas against the same worked out here, however and whenever their inputs' readings came."""

import asyncio
import random
import shutil
import sqlite3
from contextlib import closing
from itertools import pairwise
from unittest.mock import patch

import pytest

from gateway.hub.history import History
from gateway.hub.history.layout import DAY, HOUR
from gateway.hub.history.tables import scans
from gateway.testing import fixtures
from gateway.testing.fixtures import open_gateway
from gateway.times import now_ms
from tests.hub.formulas.test_formulas import settle

MINUTE = 60_000
START = (now_ms() // DAY - 5) * DAY
END = START + 12 * HOUR
SILENT_AFTER = 10 * MINUTE

FORMULAS = {  # each after those that it uses
    "ratio": ("a / b", "ab", lambda a, b: a / b),
    "total": ("a + c", "ac", lambda a, c: a + c),
    "both": ("ratio + total - a", ["ratio", "total", "a"], lambda ratio, total, a: ratio + total - a),
}


def random_readings(chance):
    """Often at the same minute as another series', and now and then silent for too long."""
    ts, readings = START + chance.randrange(30) * MINUTE, {}
    while ts < END:
        readings[ts] = chance.randrange(12)
        is_silent = chance.random() < 0.03
        ts += chance.randrange(11, 90) * MINUTE + 1 if is_silent else chance.randrange(1, 9) * MINUTE
        ts -= ts % MINUTE * (not is_silent)
    return readings


def model(readings):
    """Each series' value, or None, from each moment at which it has a reading or anything changes."""
    moments = sorted({ts + late for own in readings.values() for ts in own for late in (0, SILENT_AFTER)})
    results = {name: {} for name in FORMULAS}
    steps = {name: [] for name in FORMULAS}
    last, before = {}, {}
    for ts in moments:
        reported = {name for name, own in readings.items() if ts in own}
        last |= dict.fromkeys(reported, ts)
        now = {name: readings[name][at] for name, at in last.items() if ts < at + SILENT_AFTER}
        for name, (_, inputs, function) in FORMULAS.items():
            if all(each in now for each in inputs) and (name != "ratio" or now["b"]):
                now[name] = function(*(now[each] for each in inputs))
                if reported & set(inputs) or name not in before:
                    results[name][ts] = now[name]
                    reported.add(name)
            steps[name].append((ts, now.get(name)))
        before = now
    return results, steps


async def crash(gateway, start_gateway, spare):
    """Start again from what was on disk at this moment, with nothing that a clean stop would add."""
    file = gateway.file()
    source = sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True)
    with closing(source), closing(sqlite3.connect(spare)) as copy:
        source.backup(copy)

    def open_the_copy(*arguments):
        for leftover in file.parent.glob(f"{file.name}*"):
            leftover.unlink()
        shutil.move(spare, file)
        return open_gateway(*arguments)

    with patch.object(fixtures, "open_gateway", open_the_copy):
        return await start_gateway()


@pytest.mark.parametrize("seed", range(6))
async def test_formulas_agree_with_a_naive_model(seed, start_gateway, tmp_path, monkeypatch):
    monkeypatch.setattr(scans, "PAGE_READINGS", 1_500)  # so that it takes several steps
    chance, gateway = random.Random(seed), await start_gateway()
    readings = {name: random_readings(chance) for name in "abc"}
    records = [
        {"sensorId": name, "metric": "value", "ts": ts, "value": value}
        for name, own in readings.items()
        for ts, value in own.items()
    ]
    records.sort(key=lambda record: (record["ts"] != min(readings[record["sensorId"]]), record["ts"]))
    await gateway.call("importReadings", records[:3])
    for name in readings:
        await gateway.call("setSilentAfter", name, SILENT_AFTER / 1000)
        await gateway.call("setKind", name, "value", "state")

    cuts = sorted(chance.sample(range(4, len(records)), 25))
    pieces = [records[start:end] for start, end in pairwise([3, *cuts, len(records)])]
    for _ in range(seed % 3 * 2):
        pieces.append(pieces.pop(chance.randrange(len(pieces))))
    defined_at = chance.randrange(8)
    for number, piece in enumerate(pieces):
        for name, (expression, inputs, _) in FORMULAS.items() if number == defined_at else ():
            await gateway.call("setFormula", name, "value", expression, {n: {"sensorId": n} for n in inputs})
        if (way := chance.random()) < 0.3:
            for record in piece:
                await gateway.call("reportReadings", [record])
        else:
            await gateway.call("importReadings" if way < 0.5 else "reportReadings", piece)
        if (event := chance.random()) < 0.15:
            await asyncio.sleep(chance.random() / 20)
            gateway = await crash(gateway, start_gateway, tmp_path / "copy.db")
        elif event < 0.25:
            await (await gateway.agent()).get_feature(History).packer.pack_journal()
        elif event < 0.35:
            await gateway.hibernate()
        elif event < 0.45:
            await settle(gateway)

    await settle(gateway)
    results, steps = model(readings)
    for name in FORMULAS:
        rows = await gateway.call("query", f"SELECT * FROM readings WHERE sensor_id = '{name}' ORDER BY ts")
        assert [(row["ts"], row["value"]) for row in rows] == list(results[name].items()), name
        (summed,) = await gateway.call(
            "query", f"SELECT sum(count) AS n FROM rollups WHERE sensor_id = '{name}' AND width = {DAY}"
        )
        assert summed["n"] == len(rows)

        await gateway.call("setKind", name, "value", "gauge")
        (answer,) = await gateway.call("getStatistics", [{"sensorId": name}], START, START + DAY, "all")
        known = [(end - ts, value) for (ts, value), (end, _) in pairwise(steps[name]) if value is not None]
        expected = sum(ms for ms, _ in known) / DAY, sum(ms * value for ms, value in known) / HOUR
        assert (answer["points"][0]["coverage"], answer["points"][0]["integral"]) == pytest.approx(expected)
