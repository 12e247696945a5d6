"""Bringing a file's tables up to date, in the transaction that opens it."""

import sqlite3
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

T = TypeVar("T")

STEPS_TABLE = "gateway_migrations"
_APPLIED = f"CREATE TABLE IF NOT EXISTS {STEPS_TABLE} (feature TEXT PRIMARY KEY, steps INTEGER NOT NULL)"


class Migrations(NamedTuple):
    """A feature's tables, as SQL scripts that each run once, in order. A released step never changes.

    Format 1 kept no count of steps, so a first step that it already had must use `IF NOT EXISTS`.
    """

    feature: str
    steps: tuple[str, ...]


@dataclass(frozen=True)
class Repair:
    """Runs once in a salvaged file, which may have lost any rows. `temp.incomplete` names such tables."""

    script: str


@dataclass(frozen=True)
class Bulk:
    """Tables that may be too large to salvage before the instance serves again. A schema has at most one."""

    owners: str  # an AUTOINCREMENT table
    column: str  # names an owner, in any table that has it. The rows of a lost owner are left out.
    tables: tuple[str, ...]
    rebuild: tuple[str, ...]  # run last, for the owners from `:first` to `:last`


# A plain script runs at every opening.
Schema = str | Migrations | Repair | Bulk | tuple["Schema", ...]


def parts_of(schema: Schema, kind: type[T]) -> Iterator[T]:
    return (part for part in _flatten(schema) if isinstance(part, kind))


def pending_script(connection: sqlite3.Connection, schema: Schema) -> str:
    """The SQL that gives the file all of the schema."""
    names = Counter(name for name, _ in {(m.feature, tuple(m.steps)) for m in parts_of(schema, Migrations)})
    if taken := [name for name, count in names.items() if count > 1]:
        raise ValueError(f"Two Migrations are named {taken[0]!r}, so one would be skipped: rename yours")
    is_counted = connection.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [STEPS_TABLE]).fetchone()
    applied = dict(connection.execute(f"SELECT * FROM {STEPS_TABLE}")) if is_counted else {}
    scripts = []
    for part in _flatten(schema):
        if isinstance(part, str):
            scripts.append(part)
        elif isinstance(part, Migrations) and (left := part.steps[applied.get(part.feature, 0) :]):
            note = f"REPLACE INTO {STEPS_TABLE} VALUES ('{part.feature}', {len(part.steps)})"
            scripts += [_APPLIED, *left, note]
    return "\n;".join([*scripts, ""])


def _flatten(schema: Schema) -> list[Schema]:
    if isinstance(schema, str | Migrations | Repair | Bulk):
        return [schema]
    return [part for each in schema for part in _flatten(each)]
