"""A chunk: some hundred readings of one series in one row, which Python and stock SQL can both unpack.

integers   a run of integers as a line, and each one's distance from it as a character
values     any value as an integer, and the form that says how to read it
rows       a chunk's row, to and from `Columns`

Each of the three also has the SQL that undoes it, over a chunk's columns and a position `i`.
"""

from gateway.hub.history.chunks.rows import (
    COLUMNS,
    CONVERTED_SQL,
    DEFINITION,
    MAX_READINGS,
    TS_SQL,
    UNIT_SQL,
    pack,
    unpack,
)
from gateway.hub.history.chunks.values import IS_TEXT_SQL, POWER_SQL, VALUE_SQL

__all__ = [
    "COLUMNS",
    "CONVERTED_SQL",
    "DEFINITION",
    "IS_TEXT_SQL",
    "MAX_READINGS",
    "POWER_SQL",
    "TS_SQL",
    "UNIT_SQL",
    "VALUE_SQL",
    "pack",
    "unpack",
]
