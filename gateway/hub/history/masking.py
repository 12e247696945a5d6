"""Masking the secrets in stored text, such as a URL with a password in a series of log lines."""

import sqlite3
from functools import lru_cache, partial

from gateway.hub.decoders.redaction import mask_value
from gateway.storage import Database, Readers

_ROWS_PER_COMMIT = 2_000
_READERS = Readers("searches for secrets", threads=1)

# Both are filled in with a table, the column that has its text, and the rest of its key.
_FIND = """
    SELECT series, ts, {key}, {text}, sensor_id, metric FROM {table} CROSS JOIN series s ON s.id = series
    WHERE series >= ? AND typeof({text}) = 'text' ORDER BY series
"""
_CHANGE = "UPDATE OR REPLACE {table} SET {text} = ? WHERE series = ? AND ts = ? AND {key} = ? AND {text} = ?"
_TABLES = (
    {"table": "points", "text": "stored", "key": "serial"},
    {"table": "buckets", "text": "text", "key": "width"},
)


async def mask_settled_texts(database: Database) -> None:
    for names in _TABLES:
        first_series = 0
        while True:
            changes = await database.read(partial(_find, _FIND.format(**names), first_series), _READERS)
            for change in changes:
                database.write(_CHANGE.format(**names), change)
            await database.flush()
            if len(changes) < _ROWS_PER_COMMIT:
                break
            first_series = changes[-1][1]


def _find(query: str, first_series: int, file: sqlite3.Connection) -> list[tuple[str, int, int, int, str]]:
    """One commit's parameters for `_CHANGE`."""
    mask, changes = lru_cache(maxsize=4096)(mask_value), []
    for series, ts, key, text, sensor_id, metric in file.execute(query, (first_series,)):
        if (masked := mask(sensor_id, metric, text)) is not None:
            changes.append((masked, series, ts, key, text))
            if len(changes) == _ROWS_PER_COMMIT:
                break
    return changes
