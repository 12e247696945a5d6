"""Hub files with a long history, packed by the hub's own code, because sending it would take minutes."""

import os
import shutil
import sqlite3
from contextlib import closing

import numpy as np

from gateway.hub.history.columns import Columns
from gateway.hub.history.layout import DAY, HOUR
from gateway.hub.history.tables.rewriting import insert_chunks
from gateway.hub.history.tables.rollups import add_to, summarise
from gateway.hub.history.tables.schema import SCHEMA
from gateway.storage.files import make_private_folder, open_file
from gateway.times import now_ms
from tests.bench.ingest import DEVICES

YEAR_MS = 365 * DAY
PERIOD_MS = 10_000
CHARTED = {"sensorId": "greenhouse", "metric": "temperature"}
COUNTER = {"sensorId": "heat-pump", "metric": "energy"}
STATE = {"sensorId": "heat-pump", "metric": "running"}
CHARTED_SHARE = 16  # at 50 million readings, one every 10 s
LOADED = [(f"load/d{device}", metric) for device in range(DEVICES) for metric in ("temperature", "seq")]
KWH_A_DAY = 12
SHARE_ON = 0.25
_IN_JOURNAL = 60  # of each series, as on an average day


def sizes(bench):
    return bench.size((5_000_000, 50_000_000), quick=(200_000, 2_000_000))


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


def last_hour(server):
    """Its start and end. The file may have been made some minutes ago."""
    ((end,),) = server.rows("SELECT max(ts) + 1 FROM journal WHERE series = 2")
    return end - HOUR, end


def _generate(path, readings):
    """Three series span a year. The rest are those of `mqttload ingest`, with a reading every 10 s."""
    open_file(path, SCHEMA).close()
    packed_until, charted = now_ms() - _IN_JOURNAL * PERIOD_MS, readings // CHARTED_SHARE
    ids = range(2, len(LOADED) + 2)
    with closing(sqlite3.connect(path)) as file:
        file.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
        names = [tuple(CHARTED.values()), *LOADED]
        file.executemany("INSERT INTO series (sensor_id, metric) VALUES (?, ?)", names)
        add_series = "INSERT INTO series (sensor_id, metric, unit) VALUES (:sensorId, :metric, :unit)"
        file.executemany(add_series, [COUNTER | {"unit": "kWh"}, STATE | {"unit": None}])
        for series, values_of in ((1, _gauge), (ids.stop, _counter), (ids.stop + 1, _state)):
            _pack(file, series, charted, YEAR_MS // charted, packed_until, values_of)
        each = (readings - 3 * charted) // len(ids) - _IN_JOURNAL
        _pack(file, ids[0], each, PERIOD_MS, packed_until, _gauge)
        for table in ("chunks", "buckets"):
            _copy_series(file, table, ids[0], ids[1:])
        newest = ((id, packed_until + n * PERIOD_MS) for n in range(_IN_JOURNAL) for id in ids)
        file.executemany("INSERT INTO journal (series, ts, value) VALUES (?, ?, 21.5)", newest)
        file.commit()
    open_file(path, SCHEMA).close()  # back to the gateway's settings


def _gauge(numbers, _step):
    return (1500 + numbers * 7 % 1000) / 100


def _counter(numbers, step):
    """It is reset every 100 days."""
    return np.round(numbers * step % (100 * DAY) / DAY * KWH_A_DAY, 3)


def _state(numbers, step):
    """It is switched on every 80 minutes."""
    return (numbers * step / (80 * 60_000) % 1 < SHARE_ON).astype(float)


def _pack(file, series, count, step, end, values_of):
    numbers = np.arange(count)
    ts, values = end - (count - numbers) * step + numbers * 13 % 60, values_of(numbers, step)
    is_int, words = np.zeros(count, bool), np.empty(count, object)
    readings = Columns.with_no_notes(np.full(count, series), ts, values, is_int, words)
    for statement in (*insert_chunks(readings), *add_to([HOUR, DAY], summarise(readings, HOUR))):
        file.execute(*statement)


def _copy_series(file, table, original, copies):
    columns = file.execute("SELECT name FROM pragma_table_info(?) WHERE name != 'series'", (table,))
    names = ", ".join(name for (name,) in columns)
    file.execute(f"CREATE TEMP TABLE original AS SELECT {names} FROM {table} WHERE series = ?", (original,))
    file.executemany(f"INSERT INTO {table} (series, {names}) SELECT ?, * FROM original", zip(copies))
    file.execute("DROP TABLE original")
