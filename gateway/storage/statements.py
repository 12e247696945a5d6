"""Writing many rows with few statements, each of which then runs without the GIL."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import chain
from typing import Any

import msgspec

from gateway.storage.database import Database
from gateway.storage.writer import Statement

# Python binds None ten times as slowly as a number, and SQLite stores NaN as NULL.
NULL = math.nan

_MAX_ROWS = 512
_BYTES_PER_CELL = 16


def with_cells(template: str, cells: list[Any], columns: int) -> Iterator[Statement]:
    """The template has `VALUES {rows}`. Powers of two keep the statements few, and so prepared."""
    start = 0
    while left := (len(cells) - start) // columns:
        rows = min(1 << left.bit_length() - 1, _MAX_ROWS)
        yield _fill(template, columns, rows), cells[start : start + rows * columns]
        start += rows * columns


def with_rows(template: str, rows: Sequence[Sequence[Any]]) -> list[Statement]:
    return list(with_cells(template, list(chain.from_iterable(rows)), len(rows[0]))) if rows else []


def write_all(database: Database, statements: Iterable[Statement]) -> None:
    """Into one commit."""
    for sql, parameters in statements:
        database.write(sql, parameters, len(parameters) * _BYTES_PER_CELL)


def as_json(value: object) -> str:
    """For `json_each`."""
    return msgspec.json.encode(value).decode()


@cache
def _fill(template: str, columns: int, rows: int) -> str:
    return template.replace("{rows}", ",".join([f"({','.join('?' * columns)})"] * rows))
