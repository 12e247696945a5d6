"""Finding the secrets among stored values, and masking them in a series that also holds readings."""

import sqlite3
from collections import Counter, deque
from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from typing import Any, NamedTuple

import msgspec

from gateway.hub.decoders.redaction import MASK, mask_value
from gateway.hub.decoders.secret_names import Secrecy, has_hint, secrecy
from gateway.hub.history.arrays import np
from gateway.hub.history.layout import DAY, HOUR, Span
from gateway.hub.history.tables import scans, sealed, views
from gateway.hub.history.tables.rewriting import Rewrite
from gateway.hub.history.tables.rollups import Bucket
from gateway.hub.history.upkeep.packer import Packer
from gateway.hub.series.catalog import Series, Value
from gateway.storage import Database, Readers, Statement

_SERIES_PER_READ = 250
_READERS = Readers("searches for secrets", threads=1)

_HAS_TEXT = f"SELECT 1 FROM buckets WHERE series = ? AND width = {DAY} AND text NOTNULL LIMIT 1"
_LAST_CHUNKS = "c.rowid IN (SELECT rowid FROM chunks WHERE series = :series ORDER BY last_ts DESC LIMIT 4)"
# It looks at a bounded part of a long series, since messages wait for it.
_HAS_SMALL_NUMBER = f"""
    SELECT 1 FROM (
        SELECT * FROM (SELECT value FROM points WHERE series = :series ORDER BY ts DESC LIMIT 1000)
        UNION ALL SELECT min FROM buckets WHERE series = :series AND width = {HOUR}
        UNION ALL SELECT value FROM journal WHERE series = :series
        UNION ALL SELECT value FROM ({views.chunk_readings(_LAST_CHUNKS)}) WHERE series = :series
    ) WHERE value > -1000 AND value < 1000 AND value != 0 LIMIT 1
"""

_Mask = Callable[[object], str | None]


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
    """Among packed values. It leaves out the series that have neither text nor a name that hints at one."""
    findings = []
    for start in range(0, len(series), _SERIES_PER_READ):
        findings += await database.read(partial(_judge, series[start : start + _SERIES_PER_READ]), _READERS)
    return findings


async def mask_secrets(packer: Packer, finding: Finding) -> None:
    series = finding.series
    mask = lru_cache(4096, typed=True)(
        partial(mask_value, series.sensor.id, series.metric, least=finding.least)
    )
    waiting = deque([Span(series.id)])
    while waiting:
        await packer.rewrite(partial(_mask_page, waiting, mask))


def _suspects(series: Series, file: sqlite3.Connection) -> Counter[Value] | None:
    """Those of its values that may be secrets."""
    is_hinted = has_hint(f"{series.sensor.id}/{series.metric}")
    if not is_hinted and not file.execute(_HAS_TEXT, (series.id,)).fetchone():
        return None
    found, waiting = Counter[Value](), deque([Span(series.id)])
    while waiting:
        (span,) = scans.next_page(waiting, scans.READINGS_AND_SEALED, file)
        readings = scans.read(file, [span])
        found.update((readings if is_hinted else readings[np.isnan(readings.numbers())]).values())
        # Where retention has taken the readings, the rollups still have some of their values.
        for bucket in sealed.read(file, span):
            found.update(value for value in _values_in(bucket) if is_hinted or isinstance(value, str))
    return found


def _values_in(bucket: Bucket) -> set[Any]:
    states = (value for value, _ in msgspec.json.decode(bucket.durations or "[]"))
    return {bucket.min, bucket.max, bucket.text, bucket.first, bucket.last, *states} - {None}


def _judge(many: Iterable[Series], file: sqlite3.Connection) -> list[Finding]:
    findings = []
    for series in many:
        if (suspects := _suspects(series, file)) is None:
            continue
        name, doubtful, secrets, least, has_others = (series.sensor.id, series.metric), 0, 0, None, False
        for value, count in suspects.items():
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


def _mask_page(waiting: deque[Span], mask: _Mask, file: sqlite3.Connection) -> list[Statement]:
    rewrite = Rewrite(file, scans.next_page(waiting, scans.READINGS_AND_SEALED, file))
    readings, (span,) = rewrite.readings, rewrite.spans
    masked = {index: text for index, value in enumerate(readings.values()) if (text := mask(value))}
    if not masked and not any(mask(value) for b in sealed.read(file, span) for value in _values_in(b)):
        return []
    indexes = list(masked)
    readings.word[indexes], readings.is_int[indexes] = np.array(list(masked.values()), object), False
    readings.sent[indexes] = readings.converted[indexes] = np.nan
    hours, changes = {0: span.widened_to(HOUR)}, {0: partial(map, partial(_mask_bucket, mask))}
    return rewrite.repack(readings) + rewrite.sum_again(readings, hours, changes)


def _mask_bucket(mask: _Mask, bucket: Bucket) -> Bucket:
    """It keeps only what cannot give the secret away."""
    if not (secrets := [value for value in _values_in(bucket) if mask(value)]):
        return bucket
    text = mask(bucket.text or secrets[0]) or bucket.text
    masked = Bucket(bucket.series, bucket.ts, text=text, text_order=bucket.text_order or bucket.ts * 1000)
    if all(isinstance(secret, str) for secret in secrets):
        return masked._replace(count=bucket.count, min=bucket.min, max=bucket.max, total=bucket.total)
    return masked
