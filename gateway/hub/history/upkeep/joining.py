"""Joining a series' loose readings into full chunks. Only the chunks that they fall into are rewritten."""

import sqlite3
from collections import deque
from itertools import islice

from gateway.hub.history.layout import END_OF_TIME, Span
from gateway.hub.history.tables import scans
from gateway.hub.history.tables.rewriting import Rewrite
from gateway.storage import Statement

_SERIES_PER_STEP = 50
_MOSTLY_LOOSE = (scans.READINGS[0]._replace(weight=40), scans.READINGS[1])  # such chunks are short

# From a series' first loose reading to the first full chunk that none belongs in, which is left as it is.
_LOOSE_RUN = f"""
    SELECT start, min(last + 1, ifnull((
        SELECT max(first_ts, start + 1) FROM chunks
        WHERE series = ?1 AND last_ts > start AND last_ts <= last AND NOT is_loose AND NOT EXISTS (
            SELECT 1 FROM points WHERE series = ?1 AND ts BETWEEN first_ts AND last_ts
        ) ORDER BY last_ts LIMIT 1
    ), {END_OF_TIME})) FROM (
        SELECT min(first) AS start, max(last) AS last FROM (
            SELECT (SELECT min(ts) FROM points WHERE series = ?1) AS first,
                (SELECT max(ts) FROM points WHERE series = ?1) AS last
            UNION ALL SELECT min(first_ts), max(last_ts) FROM {scans.LOOSE_CHUNKS} AND series = ?1
        )
    ) WHERE start NOTNULL
"""


def join_some(waiting: dict[int, None], file: sqlite3.Connection) -> list[Statement]:
    """One step, for the first few series. One that has none left stops waiting."""
    spans = []
    for series in list(islice(waiting, _SERIES_PER_STEP)):
        if run := file.execute(_LOOSE_RUN, (series,)).fetchone():
            spans.append(Span(series, *run))
        else:
            del waiting[series]
    rewrite = Rewrite(file, scans.next_page(deque(spans), _MOSTLY_LOOSE, file))
    return rewrite.repack(rewrite.readings) + rewrite.mend_hours()
