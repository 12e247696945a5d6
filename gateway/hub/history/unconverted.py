"""Format 1 summed a series' values in whichever unit each came in. This puts them into the series' unit.

Each commit takes some such points out, works their rollups out again, and stores them anew. So it can be
stopped at any moment, and goes on at the next start.
"""

import sqlite3
from collections.abc import Callable
from functools import partial

import msgspec

from gateway.errors import OverLimit
from gateway.hub.history.schema import FINEST, SCALE, WIDTHS
from gateway.hub.series.catalog import Catalog
from gateway.hub.series.readings import Reading
from gateway.hub.series.units import conversion
from gateway.storage import Database, Readers

_POINTS_PER_COMMIT = 2_000
_SERIES_PER_READ = 100
_READERS = Readers("conversions", threads=1)

_FIND = """
    SELECT id, sensor_id, metric, value, coalesce(p.unit, s.unit), ts, serial
    FROM series s CROSS JOIN points p ON series = id
    WHERE id = :series AND ts >= :start AND sent IS NULL AND typeof(value) != 'text'
    AND coalesce(p.unit, s.unit) NOT IN ('', common_unit, coalesce(user_unit, '')) ORDER BY ts LIMIT :limit
"""
_DELETE = "DELETE FROM points WHERE series = ? AND ts = ? AND serial = ? AND value = ? AND sent IS NULL"
_SUM_AGAIN = """
    UPDATE buckets AS b SET (count, min, max, total) = ({sums} AND ts >= b.ts AND ts < b.ts + b.width)
    WHERE series = :series AND width = {width} AND NOT sealed
    AND ts IN (SELECT value / {width} * {width} FROM json_each(:times))
"""
_OF_POINTS = f"""
    SELECT count(*), min(value), max(value), total(value / {SCALE})
    FROM points WHERE series = :series AND typeof(value) != 'text'
"""
_OF_FINEST = f"""
    SELECT sum(count), min(min), max(max), total(total)
    FROM buckets WHERE series = :series AND width = {FINEST}
"""
# Retention has taken the points of a sealed bucket, and their units with them. They are taken to have had the
# series' first unit if the oldest point that is left still has it.
_SEALED_IN_FIRST_UNIT = """
    SELECT id, s.unit, common_unit FROM gateway_unconverted_series JOIN series s USING (id)
    WHERE sealed_too AND s.unit NOT IN (common_unit, coalesce(user_unit, ''))
    AND s.unit = (SELECT coalesce(p.unit, s.unit) FROM points p WHERE series = id ORDER BY ts LIMIT 1)
"""
_CONVERT_SEALED = f"""
    UPDATE buckets SET
        min = CAST(printf('%.12g', min * :factor + :zero) AS REAL),
        max = CAST(printf('%.12g', max * :factor + :zero) AS REAL),
        total = total * :factor + count * :zero / {SCALE}
    WHERE series = :series AND width = {FINEST} AND sealed AND count
"""
_SUM_ALL_AGAIN = f"""
    UPDATE buckets AS b SET (count, min, max, total) = ({_OF_FINEST} AND ts >= b.ts AND ts < b.ts + b.width)
    WHERE series = :series AND width != {FINEST}
"""


def find_unconverted(database: Database) -> list[int]:
    return [row["id"] for row in database.sql("SELECT id FROM gateway_unconverted_series")]


async def convert_old_readings(
    waiting: list[int],
    database: Database,
    catalog: Catalog,
    store_anew: Callable[[list[Reading]], object],
) -> None:
    """Settle the store first."""
    await database.flush()
    await _convert_sealed(database)
    start = 0
    while waiting:
        done, series_id, readings = await database.read(partial(_find, waiting, start), _READERS)
        for _ in range(done):
            database.write("DELETE FROM gateway_unconverted_series WHERE id = ?", (waiting.pop(),))
        start = (readings[-1].ts or 0) if readings else 0
        try:
            _replace(database, catalog, store_anew, series_id, readings)
        except OverLimit:  # a unit of another quantity needs a series of its own: the next start tries again
            waiting.pop()
            start = 0
        await database.flush()


async def _convert_sealed(database: Database) -> None:
    found = await database.read(lambda file: file.execute(_SEALED_IN_FIRST_UNIT).fetchall(), _READERS)
    for series_id, first_unit, unit in found:
        if convert := conversion(first_unit, unit):
            factor = (convert(1e9) - convert(0)) / 1e9  # over a long span, since each result is rounded
            database.write(_CONVERT_SEALED, {"series": series_id, "factor": factor, "zero": convert(0)})
            database.write(_SUM_ALL_AGAIN, {"series": series_id})
            database.write("UPDATE gateway_unconverted_series SET sealed_too = 0 WHERE id = ?", (series_id,))
            await database.flush()


def _find(waiting: list[int], start: int, file: sqlite3.Connection) -> tuple[int, int, list[Reading]]:
    """How many series at the end of the list have nothing left to convert, and some readings of the next."""
    chosen = waiting[: -_SERIES_PER_READ - 1 : -1]
    for done, series_id in enumerate(chosen):
        where = {"series": series_id, "start": 0 if done else start, "limit": _POINTS_PER_COMMIT}
        if readings := [Reading(*row) for _, *row in file.execute(_FIND, where)]:
            return done, series_id, readings
    return len(chosen), 0, []


def _replace(
    database: Database,
    catalog: Catalog,
    store_anew: Callable[[list[Reading]], object],
    series_id: int,
    readings: list[Reading],
) -> None:
    series = catalog.find(readings[0].sensor_id, readings[0].metric) if readings else None
    if series is None or series.id != series_id:  # deleted meanwhile
        return
    readings = [reading for reading in readings if reading.unit != series.user_unit]
    old = [(series_id, reading.ts, reading.serial, reading.value) for reading in readings]
    store_anew(readings)  # they are written as the batch closes, and so after what follows
    for row in old:
        database.write(_DELETE, row)
    where = {"series": series_id, "times": msgspec.json.encode([row[1] for row in old]).decode()}
    for width in reversed(WIDTHS):
        sums = _OF_POINTS if width == FINEST else _OF_FINEST
        database.write(_SUM_AGAIN.format(sums=sums, width=width), where)
