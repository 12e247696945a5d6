"""Bringing a file's tables up to date, in the transaction that opens it."""

import sqlite3
from typing import NamedTuple

_APPLIED = "CREATE TABLE IF NOT EXISTS gateway_migrations (feature TEXT PRIMARY KEY, steps INTEGER NOT NULL)"


class Migrations(NamedTuple):
    """A feature's tables, as SQL scripts that each run once, in order. A released step never changes.

    Format 1 kept no count of steps, so a first step that it already had must use `IF NOT EXISTS`.
    """

    feature: str
    steps: tuple[str, ...]


# A plain script runs at every opening.
Schema = str | Migrations | tuple["Schema", ...]


def pending_script(connection: sqlite3.Connection, schema: Schema) -> str:
    """The SQL that gives the file all of the schema."""
    is_counted = connection.execute(
        "SELECT 1 FROM sqlite_master WHERE name = 'gateway_migrations'"
    ).fetchone()
    applied = dict(connection.execute("SELECT * FROM gateway_migrations")) if is_counted else {}
    return "\n;".join([*_pending(schema, applied), ""])


def _pending(schema: Schema, applied: dict[str, int]) -> list[str]:
    if isinstance(schema, str):
        return [schema]
    if not isinstance(schema, Migrations):
        return [script for part in schema for script in _pending(part, applied)]
    feature, steps = schema
    if not (left := steps[applied.get(feature, 0) :]):
        return []
    return [_APPLIED, *left, f"REPLACE INTO gateway_migrations VALUES ('{feature}', {len(steps)})"]
