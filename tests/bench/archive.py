"""Hub files with a long history, made with SQL in the real schema, because sending it would take an hour."""

import os
import shutil
import sqlite3
from contextlib import closing

from gateway.hub.history.schema import SCHEMA, SETTLE
from gateway.hub.series.readings import DAY_MS
from gateway.storage.files import make_private_folder, open_file
from gateway.times import now_ms
from tests.bench.ingest import DEVICES

YEAR_MS = 365 * DAY_MS
CHARTED = {"sensorId": "greenhouse", "metric": "temperature"}
CHARTED_SHARE = 16  # at 50 million readings, one every 10 s
UNSETTLED = 25_000  # as on an average day
_NAMES = [tuple(CHARTED.values())] + [
    (f"load/d{device}", metric) for device in range(DEVICES) for metric in ("temperature", "seq")
]
_READINGS = """
    WITH RECURSIVE numbers (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n + 1 < :count)
    INSERT INTO recent_points (series, ts, serial, value, tie)
    SELECT :series + n % :spread, :end - (:count - n) * :step, 0, (1500 + n * 7 % 1000) / 100.0, 0
    FROM numbers
"""


def sizes(bench):
    return bench.size((5_000_000, 50_000_000), quick=(100_000, 1_000_000))


def installer(bench, readings):
    """A `prepare` for `Bench.gateway`, that gives it a copy of the file with this many readings."""
    path = bench.folder / f"{readings}.db"
    if not path.exists():
        _generate(path, readings)

    def install(server):
        make_private_folder(server.file().parent)
        shutil.copyfile(path, server.file())
        with server.file().open("rb") as copy:
            os.fsync(copy)  # or the gateway's commits would wait behind it

    return install


def _generate(path, readings):
    """One series spans a year. The rest are those of `mqttload ingest`, with a reading every 10 s."""
    open_file(path, SCHEMA).close()
    end, charted, others = now_ms() - UNSETTLED * 25, readings // CHARTED_SHARE, len(_NAMES) - 1
    with closing(sqlite3.connect(path)) as file:
        file.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
        file.executemany("INSERT INTO series (sensor_id, metric) VALUES (?, ?)", _NAMES)
        each = (readings - charted - UNSETTLED) // others
        for series, count, step in ((1, charted, YEAR_MS // charted), (2, each, 10_000)):
            file.execute(_READINGS, {"series": series, "spread": 1, "count": count, "end": end, "step": step})
            for statement in SETTLE:
                file.execute(statement, {"first": series, "last": series})
        for table in ("points", "buckets"):
            _copy_series(file, table, 2, range(3, len(_NAMES) + 1))
        recent = {"series": 2, "spread": others, "count": UNSETTLED, "end": end + UNSETTLED * 25, "step": 25}
        file.execute(_READINGS, recent)
        file.commit()
    open_file(path, SCHEMA).close()  # back to the gateway's settings


def _copy_series(file, table, original, copies):
    columns = file.execute("SELECT name FROM pragma_table_info(?) WHERE name != 'series'", (table,))
    names = ", ".join(name for (name,) in columns)
    file.execute(f"CREATE TEMP TABLE original AS SELECT {names} FROM {table} WHERE series = ?", (original,))
    file.executemany(f"INSERT INTO {table} (series, {names}) SELECT ?, * FROM original", zip(copies))
    file.execute("DROP TABLE original")
