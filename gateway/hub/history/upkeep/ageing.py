"""Which readings are old. No date alone says so, as it may be wrong, and what is deleted does not come back.

A reading is old when it is so by the system's date, and by each date that the clock has leapt from.
"""

import sqlite3

from gateway.agents.clock.date_log import DateLog
from gateway.hub.history.layout import FINEST, HOUR
from gateway.limits import DAY
from gateway.storage import Migrations
from gateway.times import OUTAGE_SECONDS, YEAR_2000_MS

SCHEMA = Migrations("ageing", ("DROP TABLE IF EXISTS retention_date",))

# The clock may have leapt before the date log began. A history that ends this long before then suggests it.
# A new hub may well be given an old export, so there it takes more.
_SUSPECT_GAP_SECONDS = 60 * DAY
_SUSPECT_GAP_OF_NEW_HUB_SECONDS = 5 * 365 * DAY

_NEWEST = f"""
    SELECT max(ts) / 1000.0 FROM (
        SELECT (
            SELECT ts + ifnull(min(last_at, :upto - ts), 0) FROM buckets
            WHERE series = id AND width = {HOUR} AND ts <= :upto ORDER BY ts DESC
        ) AS ts FROM series
        UNION ALL
        SELECT (SELECT max(ts) FROM buckets WHERE series = id AND width = {FINEST} AND ts <= :upto)
        FROM series
        UNION ALL SELECT max(ts) FROM journal WHERE ts <= :upto
    ) WHERE ts >= {YEAR_2000_MS}
"""


def newest_reading(file: sqlite3.Connection, upto: float) -> float | None:
    """Its time, to the hour or better. Both are Unix seconds."""
    moment: float | None = file.execute(_NEWEST, {"upto": int(upto * 1000)}).fetchone()[0]
    return moment


def old_spans(
    file: sqlite3.Connection, log: DateLog, now: float, keep: float, width: int
) -> list[tuple[int, int]]:
    """What is older than `keep` seconds, in whole multiples of `width`: from, and before, in Unix ms.

    Readings that were stamped before the clock had been set are of unknown age, and stay.
    """
    keep += log.unconfirmed
    young = [(now - keep, now)]
    for other in log.others:
        date = now - other.behind
        if date - keep < other.left_at:
            young.append((date - keep, now if other.covers_gap else date + OUTAGE_SECONDS))
    if (known_for := now - log.shift - log.first_date) < keep:
        gap = _SUSPECT_GAP_SECONDS if log.is_estimated else _SUSPECT_GAP_OF_NEW_HUB_SECONDS
        newest = newest_reading(file, log.first_date - OUTAGE_SECONDS)
        if newest and log.first_date - newest > gap:
            young.append((newest + known_for - keep, now))

    spans, since = [], YEAR_2000_MS
    for first, last in sorted(span for span in young if span[0] <= now - keep):
        if (before := int(first * 1000) // width * width) > since:
            spans.append((since, before))
        since = max(since, (int(max(first, last) * 1000) // width + 1) * width)
    return spans
