"""A query unpacks only the time that it asks for, and that never changes its answer."""

import asyncio
import random
import shutil
import sqlite3
from contextlib import closing, contextmanager

import pytest

from gateway.hub.history.layout import DAY, FINEST, HOUR
from gateway.hub.history.sql.queries import Query
from gateway.hub.series.readings import Reading
from gateway.limits import Limits
from gateway.storage.connections import ReadableFile
from gateway.times import now_ms
from tests.support.history import open_history

START = now_ms() // DAY * DAY - 8 * DAY
RECENT = START + 6 * DAY
SECONDS = "ts / 1000, 'unixepoch'"
LATEST = "SELECT max(ts) FROM readings WHERE sensor_id = r.sensor_id AND metric = 'm'"
IS_OLD = f"last_ts < {START + 4 * DAY}"
ROUNDS = 20


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    """A week in many small chunks, with late readings in `points` and in the journal."""
    path, rng = tmp_path_factory.mktemp("ranges") / "hub.db", random.Random(1)

    async def fill():
        async with open_history(path) as history:
            for tick in range(7 * 36):
                ts = START + tick * 8 * FINEST + rng.choice([0, 0, 1, FINEST - 1])
                history.add([Reading(s, "m", rng.randrange(9), None) for s in "ab" if rng.random() < 0.9], ts)
            await history.packer.pack_journal()
            for late in range(20):
                history.add([Reading("ac"[late % 2], "m", late, None)], START + rng.randrange(7 * DAY))
                if late == 10:
                    await history.packer.pack_journal()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("gateway.hub.history.chunks.rows.MAX_READINGS", 10)
        asyncio.run(fill())
    return path


@contextmanager
def querying(path):
    with closing(ReadableFile(path, is_open=True)) as file:
        yield lambda sql: [tuple(row.values()) for row in Query(sql, Limits(query_rows=10**6), file).run()]


def random_condition(rng, columns, depth=2):
    def time():
        return START + rng.randrange(7 * 24) * HOUR + rng.choice([0, 0, 1, -1, FINEST, rng.randrange(HOUR)])

    if depth and rng.random() < 0.5:
        form = rng.choice(["{} AND {}"] * 4 + ["{} OR {}", "({} OR {})", "NOT ({} AND {})", "NOT {} AND {}"])
        return form.format(*(random_condition(rng, columns, depth - 1) for _ in "ab"))
    column = rng.choice(columns)
    form = rng.choice(
        ["{}"] * 6
        + ["({})", "{} / 1000", "{} / 3600000 * 3600000", "{} - 86400000", "{} / 1e3", "-{}", "{} * -1"]
        + ["{} % 86400000", "9e12 - {}", "{} * 0", "{} / 1000 || ''", "ifnull({}, 2e12)"]
        + [f"{call}{{}} / 1000, 'unixepoch')" for call in ("date(", "datetime(", "time(", "strftime('%d', ")]
        + ["strftime('%Y-%m-%dT%H', {} / 1000, 'unixepoch', 'localtime')"]
    )
    left = form.format(column)
    a, b = (
        rng.choice(["{}"] * 12 + ["CAST({} AS TEXT)", "({}) || ''", "{} + 0.5", "NULL"]).format(
            form.format(ts)
        )
        for ts in sorted([time(), time()])
    )
    operator = rng.choice(["<", "<=", ">", ">=", ">", ">=", "=", "!="])
    return rng.choice(
        [f"{left} {operator} {a}", f"{a} {operator} {left}", f"{left} BETWEEN {a} AND {b}"] * 5
        + [f"{left} NOT BETWEEN {a} AND {b}", f"{left} IN ({a}, {b})", f"{left} NOT IN ({a})"]
        + [f"{left} > {a} {tail}" for tail in ("= 0", "IS NULL", "IS NOT TRUE", "IN (0)", "BETWEEN 0 AND 0")]
        + [f"{column} IS NULL", f"{column} % 2", f"{left} > {column}"]
    )


# `{0}` and `{1}` are conditions on the columns that come with each query.
SHAPES = [
    ("SELECT * FROM {view} WHERE {0}", ["ts"]),
    (
        "SELECT sensor_id, ts - 86400000 AS t, ts + 86400000 AS ts FROM {view} v WHERE {0}",
        ["t", "ts", "v.ts"],
    ),
    ("SELECT * FROM (SELECT * FROM {view} WHERE {0}) WHERE {1}", ["ts"]),
    ("SELECT * FROM (SELECT ts + 86400000 AS ts, ts AS t FROM {view}) WHERE {0}", ["t", "ts"]),
    ("SELECT t FROM (SELECT (ts - 86400000) AS t, ts AS t FROM {view}) WHERE {0}", ["t"]),
    ("SELECT * FROM (SELECT ts FROM {view} ORDER BY ts LIMIT 300) WHERE {0}", ["ts"]),
    ("SELECT * FROM (SELECT ts, rank() OVER (ORDER BY ts) AS n FROM {view}) WHERE {0}", ["ts"]),
    ("SELECT * FROM (SELECT min(ts) AS t, ts, count(*) AS n FROM {view}) WHERE {0}", ["t", "ts"]),
    ("SELECT ts, rank() OVER (ORDER BY ts) AS n FROM {view} WHERE {0}", ["ts"]),
    ("SELECT min(ts), count(*) FROM {view} GROUP BY ts / 86400000 HAVING {0}", ["ts"]),
    ("SELECT count(*) FILTER (WHERE {0}) AS n, count(*) FROM {view}", ["ts"]),
    ("SELECT ts FROM {view} WHERE {0} UNION ALL SELECT ts FROM {view} WHERE {1}", ["ts"]),
    ("SELECT ts, (SELECT count(*) FROM {view}) AS n FROM {view} WHERE {0}", ["ts"]),
    ("SELECT ts FROM {view} WHERE {0} AND ts - 86400000 IN (SELECT ts FROM {view} WHERE {1})", ["ts"]),
    ("WITH r AS (SELECT ts FROM {view}) SELECT * FROM r WHERE {0} EXCEPT SELECT * FROM r WHERE {1}", ["ts"]),
    ("WITH r AS (SELECT ts FROM {view}) SELECT * FROM r WHERE {0} AND ts - 86400000 IN r", ["ts"]),
    ("WITH r (t, ts) AS (SELECT ts, ts + 86400000 AS t FROM {view}) SELECT * FROM r WHERE {0}", ["t", "ts"]),
    ("WITH rollups AS (SELECT ts - 86400000 AS ts FROM readings) SELECT * FROM rollups WHERE {0}", ["ts"]),
    ("WITH series AS (SELECT 1), chunks AS (SELECT 2) SELECT * FROM {view} WHERE {0}", ["ts"]),
    ("SELECT * FROM readings WHERE {0} ORDER BY ts DESC, sensor_id, value LIMIT 30", ["ts"]),
    ("SELECT ts FROM readings WHERE {0} ORDER BY ts DESC LIMIT 3 OFFSET 90", ["ts"]),
    ("SELECT -ts AS ts FROM readings r WHERE {0} ORDER BY ts DESC LIMIT 3", ["r.ts"]),
    ("SELECT count(*) OVER () AS n FROM readings WHERE {0} ORDER BY ts DESC LIMIT 1", ["ts"]),
    ("SELECT a.ts FROM readings a NATURAL JOIN readings b WHERE {0}", ["ts", "b.ts"]),
    ("SELECT * FROM readings r WHERE sensor_id = 'c' AND ts = (" + LATEST + " AND ({0}))", ["ts", "r.ts"]),
    ("SELECT ts, (" + LATEST + " AND ts < r.ts) AS t FROM readings r WHERE value = 3 AND ({0})", ["ts"]),
    (
        "SELECT a.value, b.ts FROM readings a LEFT JOIN readings b ON a.sensor_id = 'c' AND b.sensor_id = 'b'"
        " AND b.ts BETWEEN a.ts AND a.ts + 9e6 WHERE a.value < 2 AND ({0})",
        ["a.ts", "b.ts"],
    ),
    ("SELECT max(ts) FROM readings WHERE {0}", ["ts"]),
    *(
        (f"SELECT a.ts, b.ts AS other FROM readings a {side} JOIN readings b {on}", ["a.ts", "b.ts"])
        for side in ("", "LEFT", *["RIGHT", "FULL"] * (sqlite3.sqlite_version_info >= (3, 39)))
        for on in (
            "ON a.ts = b.ts AND a.sensor_id < b.sensor_id AND ({0}) WHERE {1}",
            "ON a.ts = b.ts AND ({0})",
            "ON a.ts + 86400000 = b.ts WHERE {0}",
            "USING (ts, value) WHERE {0}",
        )
    ),
]


@pytest.mark.parametrize(("shape", "columns"), SHAPES)
def test_the_answer_is_that_of_the_stored_views(path, shape, columns):
    rng = random.Random(shape)
    with querying(path) as query, closing(sqlite3.connect(path)) as plain:
        for _ in range(ROUNDS):
            conditions = (random_condition(rng, columns) for _ in "ab")
            sql = shape.format(*conditions, view=rng.choice(["readings", "readings", "rollups"]))
            assert sorted(query(sql), key=repr) == sorted(plain.execute(sql), key=repr), sql


@pytest.mark.parametrize(
    "sql",
    [
        f"SELECT value FROM readings WHERE ts > {RECENT} OR ts = {RECENT - HOUR}",
        f"SELECT max FROM rollups r WHERE width = 300000 AND {RECENT} <= r.ts",
        "SELECT value FROM readings WHERE ts > unixepoch('now', '-3 days') * 1000",
        "SELECT value FROM readings WHERE ts / 1000 > CAST(strftime('%s', 'now') AS INTEGER) - 3 * 86400",
        f"SELECT value FROM readings WHERE date({SECONDS}, 'localtime') = date('now', '-2 days')",
        f"SELECT datetime({SECONDS}) AS t FROM readings WHERE t BETWEEN date('now', '-2 days') AND '3000'",
        f"WITH a AS (SELECT * FROM readings WHERE sensor_id = 'a') SELECT value FROM a WHERE ts > {RECENT}",
        f"SELECT value FROM (SELECT ts / 1000 AS s, value FROM readings) WHERE s > {RECENT // 1000};",
        f"SELECT b.value FROM readings a LEFT JOIN readings b ON a.ts = b.ts WHERE a.ts > {RECENT}",
        f"SELECT b.value FROM readings a JOIN readings b USING (ts) WHERE ts > {RECENT}",
        "SELECT value FROM readings WHERE sensor_id = 'a' ORDER BY ts DESC LIMIT 10",
        "SELECT max(ts) FROM readings",
    ],
)
def test_older_chunks_are_not_unpacked(path, tmp_path, sql):
    """They are given times in the future, where the query would find them."""
    changed = shutil.copy(path, tmp_path / "changed.db")
    with closing(sqlite3.connect(changed)) as file, closing(sqlite3.connect(path)) as plain:
        with file:
            file.execute(f"UPDATE chunks SET time_base = time_base + {6 * DAY} / time_unit WHERE {IS_OLD}")
        expected = sorted(plain.execute(sql))
        assert sorted(file.execute(sql)) != expected
    with querying(changed) as query:
        assert sorted(query(sql)) == expected
