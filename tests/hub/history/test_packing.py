"""Whatever was acknowledged comes back exactly: through Python, and through the stock shell."""

import asyncio
import json
import random
import sqlite3
import struct
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from gateway.hub.history.layout import DAY, END_OF_TIME, Span
from gateway.hub.history.reads.charts import read_history
from gateway.hub.history.reads.exports import Pages
from gateway.hub.history.upkeep import placing
from gateway.hub.series.patterns import Selection
from gateway.hub.series.readings import Reading
from tests.support.history import BareHistory, open_history
from tests.support.programs import require

START = 20_000 * DAY
LARGEST = sys.float_info.max
EXTREMES = [-(2**63), 2**63 - 1, -(2.0**63), 2.0**63, LARGEST, -LARGEST, 5e-324, "", "\0", str(-(2**63))]
AWKWARD = [21.5, 21500, 21.0, 21, -0.001, 0.1 + 0.2, -0.0, 0.0, 1e11, "21.5", 2**53 + 1, 2**64 - 1, "é\0😀"]

kinds = [
    st.floats(allow_nan=False, allow_infinity=False),
    st.floats(allow_nan=False, allow_infinity=False, width=32),
    st.integers(-(2**63), 2**64 - 1),
    st.integers(-300, 300),
    st.builds(
        lambda digits, decimals: digits / 10**decimals, st.integers(-(10**16), 10**16), st.integers(0, 11)
    ),
    st.integers(-40_000, 40_000).map(lambda n: n / 100),
    st.text(max_size=60),
    st.sampled_from(EXTREMES + AWKWARD),
]
gaps = st.sampled_from([0, 1, 126, 127, 1000, 30_000, 2**15, 0xD800, 40 * DAY]) | st.integers(0, 2**33)
units = st.sampled_from([None, None, "W", "°C", 'a"b\\'])
series = st.lists(st.sampled_from(kinds), min_size=1, max_size=3).flatmap(
    lambda chosen: st.lists(st.tuples(gaps, st.one_of(chosen), units), min_size=1, max_size=40)
)


async def store_packed(path, readings):
    async with open_history(path) as history:
        for ts, value, unit in readings:
            history.add([Reading("a", "m", value, unit)], ts)
        await history.packer.pack_journal()
        return BareHistory(history.database).catalog.find("a", "m").latest


def through_the_shell(path):
    """Floats as their bits and text as its bytes, so that printing loses nothing."""
    require("sqlite3")
    exact = "iif(typeof(value) = 'real', hex(ieee754_to_blob(value)), hex(value))"
    query = f"SELECT ts, typeof(value) AS type, {exact} AS hex, unit FROM readings"
    output = subprocess.run(["sqlite3", "-readonly", "-json", path, query], capture_output=True, check=True)
    read = {"real": lambda data: struct.unpack(">d", data)[0], "integer": int, "text": bytes.decode}
    return [(r["ts"], read[r["type"]](bytes.fromhex(r["hex"])), r["unit"]) for r in json.loads(output.stdout)]


def exported(file):
    pages, records = Pages(file, Selection(), 0, END_OF_TIME), []
    while pages.has_more:
        records += ((record.ts, record.value, record.unit) for record in pages.read_next(file).records())
        file.rollback()
    return records


@pytest.mark.parametrize("table", ["chunks", "points"])
@settings(max_examples=80)
@given(series)
@example([(1, value, None) for value in EXTREMES + AWKWARD] * 30)
def test_every_value_type_time_unit_and_order_comes_back(table, steps):
    ts, sent = 0, []
    for gap, value, unit in steps:
        sent.append((ts := ts + gap, value, None if isinstance(value, str) else unit))
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setattr(placing, "LEAST_FOR_A_CHUNK", 1 if table == "chunks" else 10**6)
        path = Path(folder, "hub.db")
        latest = asyncio.run(store_packed(path, sent))
        with closing(sqlite3.connect(path)) as file:
            count = "sum(count)" if table == "chunks" else "count(*)"
            assert file.execute(f"SELECT {count} FROM {table}").fetchone() == (len(sent),)
            assert repr(exported(file)) == repr(sent)
        in_sql = [(ts, str(v) if type(v) is int and v >= 2**63 else v, unit) for ts, v, unit in sent]
        assert sorted(map(repr, through_the_shell(path))) == sorted(map(repr, in_sql))
    assert repr((latest["ts"], latest["value"])) == repr(sent[-1][:2])
    if len({unit for _, _, unit in sent} - {None}) <= 1:  # a hub would have converted any other
        assert latest["unit"] == sent[-1][2]


@pytest.mark.parametrize("extreme", EXTREMES, ids=repr)
async def test_no_value_can_make_a_rollup_or_a_chart_fail(tmp_path, extreme):
    """It was acknowledged long before it is packed, so a failure would stop its hub for good."""
    async with open_history(tmp_path / "hub.db") as history:
        for start in range(0, 6000, 100):
            history.add([Reading("a", "m", extreme, None, START + (start + n) * 1000) for n in range(100)])
            if start % 2000:
                continue
            await history.packer.pack_journal()
        await history.database.flush()
        await history.janitor.seal([1], 0, START + 3_900_000)
        await history.janitor.pack_sealed([1], START + DAY)
    with closing(sqlite3.connect(tmp_path / "hub.db")) as file:
        for length in (6_000_000, DAY):
            _, (point,) = read_history(
                file, Span(1, START, START + length), history.store.journal.tails[1], 1
            )
            if isinstance(extreme, str):
                assert (point.count, point.text) == (0, extreme)
            else:
                assert (point.count, point.min, point.max) == (6000, extreme, extreme)
                assert point.mean == pytest.approx(extreme)


async def test_points_with_one_time_are_in_order_in_sql_too(tmp_path):
    await store_packed(tmp_path / "hub.db", [(START, value, None) for value in (2, 3, 1)])
    with closing(sqlite3.connect(tmp_path / "hub.db")) as file:
        assert file.execute("SELECT value FROM readings ORDER BY ts").fetchall() == [(2,), (3,), (1,)]


async def test_the_extremes_of_integers_that_one_float_stands_for_are_exact(tmp_path):
    await store_packed(tmp_path / "hub.db", [(START, 2**62 + n, None) for n in (2, 3, 0, 1)])
    with closing(sqlite3.connect(tmp_path / "hub.db")) as file:
        assert set(file.execute("SELECT min, max FROM rollups")) == {(2**62, 2**62 + 3)}


@pytest.mark.parametrize(
    ("value_at", "most_bytes"),
    [
        (lambda n, chance: 87, 0.5),
        (lambda n, chance: round(1400 + n * 0.002 + chance.random() / 100, 3), 1.6),
        (lambda n, chance: json.loads(f"{round(chance.gauss(21, 0.1), 2):g}"), 1.6),  # 21, not 21.0
        (lambda n, chance: chance.choice(["heating", "idle", "defrosting"]), 1.7),
        (lambda n, chance: struct.unpack("f", struct.pack("f", chance.gauss(21, 1)))[0], 6),
    ],
    ids=["constant", "counter", "JavaScript's numbers", "states", "float32"],
)
async def test_usual_series_take_little_room(tmp_path, value_at, most_bytes):
    chance, count = random.Random(0), 50_000
    await store_packed(
        tmp_path / "hub.db", [(START + n * 10_000, value_at(n, chance), None) for n in range(count)]
    )
    with closing(sqlite3.connect(tmp_path / "hub.db")) as file:
        (size,) = file.execute("SELECT sum(pgsize) FROM dbstat WHERE name = 'chunks'").fetchone()
    assert size / count < most_bytes


@pytest.mark.parametrize("each_round", [2, 10])
async def test_a_slow_series_is_joined_once_it_has_enough_and_not_written_again(tmp_path, each_round):
    async with open_history(tmp_path / "hub.db") as history:
        chunks = []
        for start in range(0, 600, each_round):
            history.add(
                [Reading("a", "m", n, None, START + n * 3_600_000) for n in range(start, start + each_round)]
            )
            await history.packer.pack_journal()
            await history.packer.join_loose()
            earlier, chunks = chunks, history.database.sql("SELECT rowid, * FROM chunks WHERE NOT is_loose")
            assert chunks[: len(earlier)] == earlier
        assert [chunk["count"] for chunk in chunks] == [200] * 3


async def test_late_readings_rewrite_only_the_chunks_that_they_belong_in(tmp_path):
    async with open_history(tmp_path / "hub.db") as history:
        history.add([Reading("a", "m", n, None, START + n * 1000) for n in range(360 * 20)])
        await history.packer.pack_journal()
        before = history.database.sql("SELECT * FROM chunks")
        late = [START + at + n for at in (5000, 360 * 15_000 + 5000) for n in range(1, 101)]
        history.add([Reading("a", "m", -1, None, ts) for ts in late])
        await history.packer.pack_journal()
        await history.packer.join_loose()
        after = history.database.sql("SELECT * FROM chunks")
        assert sum(chunk not in after for chunk in before) == 2
        assert sum(chunk["count"] for chunk in after) == 360 * 20 + 200
