"""Deleting deliveries that nobody is owed, in steps so short that other clients' commits hardly wait."""

import sqlite3
from typing import NamedTuple

Range = tuple[int, int, int]  # a backlog's id, and its deliveries after one sequence number and up to another

_STEP_ROWS = 500
_STEP_BYTES = 1024 * 1024


class Step(NamedTuple):
    ranges: list[Range]
    unfinished: set[int]  # the backlogs that may have more


def find_step(file: sqlite3.Connection, ranges: list[Range]) -> Step:
    """The first parts of the ranges, as much as is quick to delete."""
    found: list[Range] = []
    rows = size = 0
    for place, (backlog, after, upto) in enumerate(ranges):
        last = None
        for last, row_size in file.execute(
            """SELECT sequence, size FROM mqtt_deliveries
            WHERE session = ? AND sequence > ? AND sequence <= ? ORDER BY sequence LIMIT ?""",
            (backlog, after, upto, _STEP_ROWS),
        ).fetchall():
            rows, size = rows + 1, size + row_size
            if rows >= _STEP_ROWS or size >= _STEP_BYTES:
                return Step([*found, (backlog, after, last)], {each[0] for each in ranges[place:]})
        if last is not None:
            found.append((backlog, after, last))
    return Step(found, set())
