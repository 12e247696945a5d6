"""Which of some readings the hub holds already."""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import compress, count

from gateway.hub.history import chunks
from gateway.hub.history.arrays import np
from gateway.hub.history.columns import Columns
from gateway.hub.history.journal import Snapshot
from gateway.hub.history.layout import DAY, FINEST
from gateway.hub.history.scans import POINT_COLUMNS
from gateway.hub.history.views import chunks_between
from gateway.hub.series.catalog import Series
from gateway.hub.series.readings import Reading
from gateway.hub.series.records import Imported
from gateway.storage.statements import as_json

_CHUNKS_AT_ONCE = 500

# From a JSON object that lists times by series.
_WANTED = "json_each(?) owner CROSS JOIN json_each(owner.value) time"
_SERIES, _TIME = "CAST(owner.key AS INTEGER)", "time.value"
_CHUNKS = f"""
    SELECT series, {chunks.COLUMNS} FROM chunks WHERE rowid IN (
        SELECT c.rowid FROM {_WANTED} CROSS JOIN chunks c
        ON c.series = {_SERIES} AND {chunks_between(_SERIES, _TIME, f"{_TIME} + 1")}
    )
"""
_POINTS = f"""
    SELECT series, {POINT_COLUMNS}
    FROM {_WANTED} CROSS JOIN points p ON series = {_SERIES} AND ts = {_TIME}
"""
_SEALED = f"""
    SELECT series, ts FROM {_WANTED} CROSS JOIN buckets
    ON series = {_SERIES} AND width = {FINEST} AND ts >= {_TIME} AND ts < {_TIME} + {DAY} AND sealed
    UNION ALL SELECT series, ts FROM {_WANTED} CROSS JOIN sealed_fields
    ON series = {_SERIES} AND day = {_TIME} AND field = 'count'
"""


def without_repeats(readings: list[Reading], unpacked: Snapshot, file: sqlite3.Connection) -> list[Reading]:
    """Where retention has taken the readings, a repeat cannot be told from news, and must not count twice."""
    stored, sealed = _stored_at(((r.series.id, r.ts or 0) for r in readings), unpacked, file)
    known = set(
        zip(stored.group.tolist(), stored.ts.tolist(), stored.values(), stored.serial.tolist(), strict=True)
    )
    new = []
    for reading in readings:
        series, ts = reading.series.id, reading.ts or 0
        key = series, ts, reading.value, reading.serial
        if key not in known and (series, ts // FINEST * FINEST) not in sealed:
            known.add(key)
            new.append(reading)
    return new


def find_new(
    readings: Sequence[Reading], their_series: Sequence[Series], unpacked: Snapshot, file: sqlite3.Connection
) -> tuple[list[Reading], Imported]:
    """Of an import. One with the serial n is new unless more than n of its kind are stored.

    That also finds a reading that was stamped on arrival, and has no serial of its own.
    """
    file.execute("BEGIN")
    pairs = list(zip(their_series, (reading.ts or 0 for reading in readings), strict=True))
    stored, sealed = _stored_at(((s.id, ts) for s, ts in pairs if ts <= s.newest_ts), unpacked, file)
    counts = Counter(zip(stored.group.tolist(), stored.ts.tolist(), stored.sent_values(), strict=True))
    new, taken, outcome = [], set(), Imported()
    for reading, (series, ts) in zip(readings, pairs, strict=True):
        key = reading.sensor_id, reading.metric, ts, reading.value, reading.serial
        if key in taken or (counts and reading.serial < counts[series.id, ts, reading.value]):
            outcome.known += 1
        elif sealed and (series.id, ts // FINEST * FINEST) in sealed:
            outcome.expired += 1
        else:
            taken.add(key)
            new.append(reading)
    outcome.new = len(new)
    return new, outcome


def _stored_at(
    places: Iterable[tuple[int, int]], unpacked: Snapshot, file: sqlite3.Connection
) -> tuple[Columns, set[tuple[int, int]]]:
    """At least what is stored for these series and times, and the sealed buckets of their days."""
    times: defaultdict[int, set[int]] = defaultdict(set)
    for series, ts in places:
        times[series].add(ts)

    tails = unpacked.beside(file)
    for series, tail in tails.items():
        starts = compress(count(0, 3), map(times[series].__contains__, tail[::3]))
        tails[series] = [cell for start in starts for cell in tail[start : start + 3]]
    wanted = (as_json(times),)
    parts = [
        Columns.of_tails(list(tails.values()), tails),
        Columns.of_rows(file.execute(_POINTS, wanted).fetchall()),
    ]
    rows = file.execute(_CHUNKS, wanted)
    while packed := chunks.unpack(rows.fetchmany(_CHUNKS_AT_ONCE)):
        their_times = set[int]().union(*(times[series] for series in np.unique(packed.group).tolist()))
        parts.append(packed[np.isin(packed.ts, list(their_times))])

    days = as_json({series: {ts // DAY * DAY for ts in its_times} for series, its_times in times.items()})
    return Columns.in_order(*parts), set(file.execute(_SEALED, (days, days)))
