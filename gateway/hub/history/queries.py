"""A user's own SQL: read-only, over the documented views alone, and limited in time and size."""

import sqlite3
import threading
from functools import partial
from typing import Any

from gateway.errors import BadRequest, OverLimit
from gateway.hub.history.schema import TABLES_BEHIND_VIEWS, VIEWS
from gateway.limits import MIB, Limits

MAX_RESULT_BYTES = 8 * MIB
# An interrupt waits for the function that is running, and some take the square of their input's length.
MAX_VALUE_BYTES = 100_000
_CELL_BYTES = 24

_ALWAYS_ALLOWED = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE}
_TABLE_FUNCTIONS = ("json_each", "json_tree")


def run_query(file: sqlite3.Connection, sql: str, limits: Limits) -> list[dict[str, Any]]:
    for function in _TABLE_FUNCTIONS:  # the first use of each registers it, which counts as a change
        file.execute(f"SELECT * FROM {function}('[]')")
    names = "SELECT name FROM sqlite_master UNION SELECT name FROM pragma_module_list"
    tables = {name.lower() for (name,) in file.execute(names)}
    file.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)
    file.setlimit(sqlite3.SQLITE_LIMIT_COLUMN, 200)
    file.set_authorizer(partial(_authorize, tables))
    deadline = threading.Timer(limits.query_seconds, file.interrupt)
    deadline.daemon = True
    deadline.start()
    try:
        return _rows(file.execute(sql), limits.query_rows)
    except (sqlite3.Error, ValueError) as error:
        code = getattr(error, "sqlite_errorcode", None)
        if code == sqlite3.SQLITE_INTERRUPT:
            raise OverLimit(f"The query ran for over {limits.query_seconds} seconds") from None
        if code == sqlite3.SQLITE_AUTH or "not authorized" in str(error):
            raise BadRequest(f"A query can only SELECT from the views {' and '.join(VIEWS)}") from None
        raise BadRequest(f"SQL error: {error}") from None
    finally:
        deadline.cancel()
        deadline.join()


def _authorize(
    tables: set[str], action: int, table: str | None, column: str | None, _: str | None, view: str | None
) -> int:
    if action in _ALWAYS_ALLOWED:
        return sqlite3.SQLITE_OK
    if action != sqlite3.SQLITE_READ or table is None:
        return sqlite3.SQLITE_DENY
    # A WITH clause can take a view's name, so the name alone opens only what the views show anyway.
    # With no column, only rows are counted, and SQLite no longer says through which view.
    table = table.lower()
    is_for_a_view = table in TABLES_BEHIND_VIEWS and (not column or (view or "").lower() in VIEWS)
    is_the_querys_own = not column and table not in tables and not table.startswith(("sqlite_", "pragma_"))
    allowed = table in VIEWS or table in _TABLE_FUNCTIONS or is_for_a_view or is_the_querys_own
    return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY


def _rows(cursor: sqlite3.Cursor, max_rows: int) -> list[dict[str, Any]]:
    names = [column[0] for column in cursor.description or ()]
    if not names:
        raise BadRequest("The query is empty")
    if repeated := [name for name in names if names.count(name) > 1]:
        raise BadRequest(f"Two columns are named {repeated[0]!r}: rename one with AS")
    rows, size, row_bytes = [], 0, sum(len(name) + _CELL_BYTES for name in names)
    for row in cursor:
        rows.append(dict(zip(names, row, strict=True)))
        size += row_bytes + sum(len(cell) for cell in row if isinstance(cell, str | bytes))
        if len(rows) > max_rows or size > MAX_RESULT_BYTES:
            limit = f"{max_rows} rows" if len(rows) > max_rows else f"{MAX_RESULT_BYTES // MIB} MiB"
            raise OverLimit(f"The result is over {limit}: add a LIMIT, or use the export")
    return rows
