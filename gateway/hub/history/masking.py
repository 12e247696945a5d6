"""Finding the secrets among stored values, and masking them in a series that also holds readings."""

import sqlite3
from collections.abc import Iterable
from functools import lru_cache, partial
from typing import NamedTuple

from gateway.hub.decoders.redaction import MASK, mask_value
from gateway.hub.decoders.secret_names import Secrecy, has_hint, secrecy
from gateway.hub.history.schema import FINEST, SCALE, WIDTHS
from gateway.hub.series.catalog import Series, Value
from gateway.storage import Database, Readers

_ROWS_PER_COMMIT = 2_000
_SERIES_PER_READ = 250
_READERS = Readers("searches for secrets", threads=1)

# Where retention has taken the points, the rollups still have some of their values.
_SEALED = f"buckets WHERE series = :series AND width = {FINEST} AND sealed"
_VALUES = f"""
    SELECT value, ts FROM points WHERE series = :series
    UNION ALL SELECT text, ts FROM {_SEALED} AND text NOTNULL
    UNION ALL SELECT min, ts FROM {_SEALED} AND count
    UNION ALL SELECT max, ts FROM {_SEALED} AND max > min
"""
_TEXTS = f"SELECT * FROM ({_VALUES}) WHERE typeof(value) = 'text'"
_HAS_TEXT = f"SELECT 1 FROM buckets WHERE series = :series AND width = {WIDTHS[0]} AND text NOTNULL LIMIT 1"
# It looks at a bounded part of a long series, since messages wait for it.
_HAS_SMALL_NUMBER = f"""
    SELECT 1 FROM (
        SELECT * FROM (SELECT value FROM points WHERE series = :series ORDER BY ts DESC LIMIT 1000)
        UNION ALL SELECT min FROM buckets WHERE series = :series AND width = {WIDTHS[1]}
        UNION ALL SELECT value FROM recent_points WHERE series = :series
    ) WHERE value > -1000 AND value < 1000 AND value != 0 LIMIT 1
"""

_MASK_POINT = """
    UPDATE OR REPLACE points SET stored = :masked, in_thousandths = 0, sent = NULL
    WHERE series = :series AND ts = :ts AND value = :value
"""
_BUCKET = "series = :series AND width = {0} AND ts = :ts / {0} * {0}"
_WITHIN = "series = :series AND ts >= :ts / {0} * {0} AND ts < (:ts / {0} + 1) * {0}"
_MASK_TEXT = [
    _MASK_POINT,
    *(f"UPDATE buckets SET text = :masked WHERE {_BUCKET.format(w)} AND text = :value" for w in WIDTHS),
]
_SUM_AGAIN = """
    UPDATE buckets SET (count, min, max, total) = ({sums}),
        text = coalesce(text, :masked), text_order = coalesce(text_order, :ts * 1000)
    WHERE {bucket}
"""
_SUMS_OF_POINTS = f"""
    SELECT count(*), min(value), max(value), total(value / {SCALE}) FROM points
    WHERE typeof(value) != 'text' AND {_WITHIN}
"""
_SUMS_OF_BUCKETS = f"""
    SELECT sum(count), min(min), max(max), total(total) FROM buckets WHERE width = {FINEST} AND {_WITHIN}
"""
_MASK_NUMBER = [
    _MASK_POINT,
    *(
        _SUM_AGAIN.format(
            sums=(_SUMS_OF_POINTS if width == FINEST else _SUMS_OF_BUCKETS).format(width),
            bucket=_BUCKET.format(width),
        )
        for width in reversed(WIDTHS)
    ),
]


class Finding(NamedTuple):
    series: Series
    secrets: int  # how many of its values are one, or have one in them
    is_all_secret: bool
    least: Secrecy  # that counts as a secret in it


def is_small_number(value: object) -> bool:
    """One that no PIN could be, and so a sign of a measurement. An idle keypad may well send 0."""
    return isinstance(value, int | float) and 0 < abs(value) < 1000


def has_stored_small_number(database: Database, series_id: int) -> bool:
    return bool(database.sql(_HAS_SMALL_NUMBER, {"series": series_id}))


async def find_secrets(database: Database, series: list[Series]) -> list[Finding]:
    """Among settled values. It leaves out the series that have neither text nor a name that hints at one."""
    findings = []
    for start in range(0, len(series), _SERIES_PER_READ):
        findings += await database.read(partial(_judge, series[start : start + _SERIES_PER_READ]), _READERS)
    return findings


async def mask_secrets(database: Database, finding: Finding) -> None:
    changes = await database.read(partial(_changes, finding), _READERS)
    for start in range(0, len(changes), _ROWS_PER_COMMIT):
        for value, ts, masked in changes[start : start + _ROWS_PER_COMMIT]:
            where = {"series": finding.series.id, "ts": ts, "value": value, "masked": masked}
            for statement in _MASK_TEXT if isinstance(value, str) else _MASK_NUMBER:
                database.write(statement, where)
        await database.flush()


def _values(series: Series, file: sqlite3.Connection) -> str | None:
    """The query for those of its values that may be secrets."""
    if has_hint(f"{series.sensor.id}/{series.metric}"):
        return _VALUES
    return _TEXTS if file.execute(_HAS_TEXT, {"series": series.id}).fetchone() else None


def _judge(many: Iterable[Series], file: sqlite3.Connection) -> list[Finding]:
    findings = []
    for series in many:
        if not (query := _values(series, file)):
            continue
        name, doubtful, secrets, least, has_others = (series.sensor.id, series.metric), 0, 0, None, False
        for value, count in file.execute(
            f"SELECT value, count(*) FROM ({query}) GROUP BY value", {"series": series.id}
        ):
            if value == MASK.decode():
                continue
            found = secrecy(*name, value)
            if found is Secrecy.DOUBTFUL:
                doubtful += count
            elif found or (isinstance(value, str) and mask_value(*name, value)):
                secrets += count
            if not found:
                has_others = True
                least = Secrecy.CERTAIN if is_small_number(value) else least
        secrets += 0 if least else doubtful
        findings.append(Finding(series, secrets, not has_others, least or Secrecy.DOUBTFUL))
    return findings


def _changes(finding: Finding, file: sqlite3.Connection) -> list[tuple[Value, int, str]]:
    series = finding.series
    mask = lru_cache(4096)(partial(mask_value, series.sensor.id, series.metric, least=finding.least))
    rows = file.execute(_values(series, file) or _TEXTS, {"series": series.id})
    return [(value, ts, masked) for value, ts in rows if (masked := mask(value))]
