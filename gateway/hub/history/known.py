"""Which of some imported readings the hub does not hold yet.

The store drops repeats by itself, but it does so inside the commit, where nobody can count them. Nor
can it know that a reading stamped on arrival, which has a serial of its own, is the one in the file.
"""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Sequence

import msgspec

from gateway.hub.history.schema import FINEST, as_sent
from gateway.hub.series.readings import Reading
from gateway.hub.series.records import Imported

_TIMES = "(SELECT value FROM json_each(:times))"
_STORED = f"""
    SELECT ts, value, sent FROM points WHERE series = :series AND ts IN {_TIMES}
    UNION ALL
    SELECT ts, value, sent FROM recent_points WHERE series = :series AND ts IN {_TIMES}
"""
_SEALED = f"""
    SELECT ts FROM buckets WHERE series = :series AND width = {FINEST} AND sealed
    AND ts IN (SELECT value / {FINEST} * {FINEST} FROM json_each(:times))
"""


def find_new(file: sqlite3.Connection, readings: Sequence[Reading]) -> tuple[list[Reading], Imported]:
    """The new readings. One with the serial n is new unless more than n of its kind are stored."""
    by_series = defaultdict(list)
    for reading in readings:
        by_series[reading.sensor_id, reading.metric].append(reading)

    new, outcome = [], Imported()
    file.execute("BEGIN")
    for name, its_readings in by_series.items():
        row = file.execute("SELECT id FROM series WHERE sensor_id = ? AND metric = ?", name).fetchone()
        where = {
            "series": row and row[0],
            "times": msgspec.json.encode([r.ts for r in its_readings]).decode(),
        }
        stored = Counter((ts, as_sent(value, sent)) for ts, value, sent in file.execute(_STORED, where))
        sealed = {ts for (ts,) in file.execute(_SEALED, where)}
        taken = set()
        for reading in its_readings:
            ts, value, serial = key = (reading.ts or 0, reading.value, reading.serial)
            if serial < stored.get((ts, value), 0) or key in taken:
                outcome.known += 1
            elif ts // FINEST * FINEST in sealed:
                outcome.expired += 1
            else:
                taken.add(key)
                new.append(reading)
    outcome.new = len(new)
    return new, outcome
