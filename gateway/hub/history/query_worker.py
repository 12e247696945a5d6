"""The program that runs users' SQL: read-only, over the documented views alone, and within limits.

It is a process of its own because SQLite can limit memory only for a whole process, cannot limit temporary
files, and does not heed an interrupt while it prepares a statement or runs a function.

It imports nothing of the gateway's, so that it starts quickly. Each request on its standard input holds the
arguments of `answer`. Each reply is a kind and a value. Both are in `pickle`'s format.
"""

import os
import pickle
import sqlite3
import stat
import sys
import threading
import time
from collections.abc import Collection
from contextlib import closing
from functools import partial

MIB = 1024 * 1024
MAX_MEMORY_BYTES = 64 * MIB
MAX_RESULT_BYTES = 8 * MIB
MAX_VALUE_BYTES = 100_000
OUT_OF_TIME, OUT_OF_DISK = 10, 11  # exit statuses

_CELL_BYTES = 24
_WATCH_SECONDS = 0.02
_MOST_FILES = 256  # each has a cache, so memory runs out first
_GATEWAY_PID = os.getppid()
_ALWAYS_ALLOWED = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE}
_TABLE_FUNCTIONS = ("json_each", "json_tree")

Reply = tuple[str, object]


def main() -> None:
    with closing(sqlite3.connect(":memory:")) as any_file:
        any_file.execute(f"PRAGMA hard_heap_limit = {MAX_MEMORY_BYTES}")
    reply: Reply = ("ready", None)
    while True:
        pickle.dump(reply, sys.stdout.buffer)
        sys.stdout.buffer.flush()
        try:
            reply = answer(**pickle.load(sys.stdin.buffer))
        except EOFError:
            return


def answer(
    uri: str, sql: str, views: list[str], behind_views: list[str], seconds: int, rows: int, temp_bytes: int
) -> Reply:
    has_ended = threading.Event()
    watcher = threading.Thread(target=_watch, args=(has_ended, seconds, temp_bytes))
    watcher.start()
    try:
        with closing(sqlite3.connect(uri, uri=True, isolation_level=None)) as file:
            _restrict(file, views, behind_views)
            return _read_rows(file.execute(sql), rows)
    except MemoryError:
        return "over", f"The query needs over {MAX_MEMORY_BYTES // MIB} MiB of memory: make it simpler"
    except (sqlite3.Error, ValueError) as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_AUTH or "not authorized" in str(error):
            return "bad", f"A query can only SELECT from the views {' and '.join(views[:2])}"
        return "failed", (getattr(error, "sqlite_errorname", ""), str(error))
    finally:
        has_ended.set()
        watcher.join()


def _watch(has_ended: threading.Event, seconds: int, temp_bytes: int) -> None:
    """Ending the process stops any query at once, and frees its files."""
    deadline = time.monotonic() + seconds
    while not has_ended.wait(_WATCH_SECONDS):
        if time.monotonic() > deadline or os.getppid() != _GATEWAY_PID:  # or the gateway was killed
            os._exit(OUT_OF_TIME)
        if _temporary_bytes() > temp_bytes:
            os._exit(OUT_OF_DISK)


def _temporary_bytes() -> int:
    """SQLite unlinks a temporary file as soon as it has opened it."""
    total = 0
    for descriptor in range(_MOST_FILES):
        try:
            status = os.fstat(descriptor)
        except OSError:
            continue
        if stat.S_ISREG(status.st_mode) and not status.st_nlink:
            total += status.st_size
    return total


def _restrict(file: sqlite3.Connection, views: list[str], behind_views: list[str]) -> None:
    for function in _TABLE_FUNCTIONS:  # the first use of each registers it, which counts as a change
        file.execute(f"SELECT * FROM {function}('[]')")
    names = "SELECT name FROM sqlite_master UNION SELECT name FROM pragma_module_list"
    tables = {name.lower() for (name,) in file.execute(names)}
    file.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)
    file.setlimit(sqlite3.SQLITE_LIMIT_COLUMN, 200)
    file.set_authorizer(partial(_authorize, tables, views, behind_views))


def _authorize(
    tables: Collection[str],
    views: Collection[str],
    behind_views: Collection[str],
    action: int,
    table: str | None,
    column: str | None,
    _: str | None,
    view: str | None,
) -> int:
    if action in _ALWAYS_ALLOWED:
        return sqlite3.SQLITE_OK
    if action != sqlite3.SQLITE_READ or table is None:
        return sqlite3.SQLITE_DENY
    # A WITH clause can take a view's name, so the name alone opens only what the views show anyway.
    # With no column, only rows are counted, and SQLite no longer says through which view.
    table = table.lower()
    is_for_a_view = table in behind_views and (not column or (view or "").lower() in views)
    is_the_querys_own = not column and table not in tables and not table.startswith(("sqlite_", "pragma_"))
    allowed = table in views or table in _TABLE_FUNCTIONS or is_for_a_view or is_the_querys_own
    return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY


def _read_rows(cursor: sqlite3.Cursor, max_rows: int) -> Reply:
    names = [column[0] for column in cursor.description or ()]
    if not names:
        return "bad", "The query is empty"
    if repeated := [name for name in names if names.count(name) > 1]:
        return "bad", f"Two columns are named {repeated[0]!r}: rename one with AS"
    rows, size, row_bytes = [], 0, sum(len(name) + _CELL_BYTES for name in names)
    for row in cursor:
        rows.append(dict(zip(names, row, strict=True)))
        size += row_bytes + sum(len(cell) for cell in row if isinstance(cell, str | bytes))
        if len(rows) > max_rows or size > MAX_RESULT_BYTES:
            limit = f"{max_rows} rows" if len(rows) > max_rows else f"{MAX_RESULT_BYTES // MIB} MiB"
            return "over", f"The result is over {limit}: add a LIMIT, or use the export"
    return "rows", rows


if __name__ == "__main__":
    main()
