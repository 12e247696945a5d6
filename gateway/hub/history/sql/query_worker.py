"""The program that runs users' SQL: read-only, over the documented views alone, and within limits.

It is a process of its own because SQLite can limit memory only for a whole process, cannot limit temporary
files, and does not heed an interrupt while it prepares a statement or runs a function.

It imports nothing of the gateway's, so that it starts quickly. Each request on its standard input names a
method of `Worker` and holds its arguments. Each reply is a kind, a value, and the CPU time used so far.
Both are in `pickle`'s format.
"""

import os
import pickle
import sqlite3
import stat
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gateway.hub.history.sql.query_ranges import Plan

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
_SLOW_COLUMNS = ("value", "unit")
_COPY = "copied_readings"
_ALL_TIME = (-(2**62), 2**62)
_MARGIN = 300_000  # 'now' moves on while a query runs
_LOOK_BACK = [3_600_000 * 8**n for n in range(6)]  # from an hour to four years

Reply = tuple[str, Any]
Ranges = dict[str, tuple[float, float]]  # by view


def main() -> None:
    with closing(sqlite3.connect(":memory:")) as any_file:
        any_file.execute(f"PRAGMA hard_heap_limit = {MAX_MEMORY_BYTES}")
    worker = Worker()
    reply: Reply | None = None
    while True:
        pickle.dump((*(reply or ("ready", None)), time.process_time()), sys.stdout.buffer)
        sys.stdout.buffer.flush()
        try:
            method, arguments = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        reply = getattr(worker, method)(*arguments)


class Worker:
    def __init__(self) -> None:
        self._watchdog = _Watchdog()
        self._file: _File | None = None
        self._opening: tuple[Any, ...] = ()

    def load_planner(self, module_path: list[str]) -> None:
        sys.path += [*module_path, os.path.dirname(__file__)]  # noqa: PTH120 (pathlib is slow to import)
        self._plan = import_module("query_ranges").plan

    def choose_file(self, *opening: Any) -> None:
        """With the arguments of `_File`, or with none just to close the last one."""
        if self._file:
            self._file.connection.close()
        self._file, self._opening = None, opening

    def answer(self, sql: str, mentions_time: bool, seconds: int, rows: int, temp_bytes: int) -> Reply:
        try:
            with self._watchdog.watching(seconds, temp_bytes):
                file = self._file = self._file or _File(*self._opening)
                return self._run_in_range(file, sql, rows) if mentions_time else file.run(sql, {}, rows)
        except MemoryError:
            return "over", f"The query needs over {MAX_MEMORY_BYTES // MIB} MiB of memory: make it simpler"
        except (sqlite3.Error, ValueError) as error:
            code = getattr(error, "sqlite_errorcode", None)
            if code == sqlite3.SQLITE_AUTH or "not authorized" in str(error):
                return "denied", None
            return "failed", (getattr(error, "sqlite_errorname", ""), str(error))

    def _run_in_range(self, file: "_File", sql: str, rows: int) -> Reply:
        plan: Plan = self._plan(sql, file.views)
        ranges = {view: (start - _MARGIN, end + _MARGIN) for view, (start, end) in plan.ranges.items()}
        if plan.series_to_copy:
            reply = file.run_on_copy(sql, ranges, rows, plan.series_to_copy)
        else:
            reply = file.run_newest_first(sql, ranges, rows, plan.newest_rows)
        # The clock may have made a bound jump meanwhile, as the start of the day does at midnight.
        later: Plan = self._plan(sql, file.views)
        for view, (start, end) in ranges.items():
            needed = later.ranges.get(view, _ALL_TIME)
            if needed[0] < start or needed[1] > end:
                return file.run(sql, {}, rows)
        return reply


class _File:
    """A connection that can read only the views, which unpack only the range of time that they are given."""

    def __init__(self, uri: str, views: dict[str, str], behind_views: list[str]) -> None:
        self.views = views
        self._behind_views = [*behind_views, _COPY]
        self._ranges: Ranges = {}
        self._read_columns: set[str | None] = set()
        self._uri = uri
        # No statement is kept, as it would take from the next query's memory.
        self.connection = file = sqlite3.connect(uri, uri=True, isolation_level=None, cached_statements=0)
        file.create_function("range_start", 1, lambda view: self._bound(view, 0), deterministic=True)
        file.create_function("range_end", 1, lambda view: self._bound(view, 1), deterministic=True)
        # SQLite before 3.41 works out every column of a view for a query that groups, even for count(*).
        file.create_function("is_read", 1, lambda column: column in self._read_columns, deterministic=True)
        for name, select in views.items():
            file.execute(f"CREATE TEMP VIEW {name} AS {select}")
        for function in _TABLE_FUNCTIONS:  # the first use of each registers it, which counts as a change
            file.execute(f"SELECT * FROM {function}('[]')")
        file.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)
        file.setlimit(sqlite3.SQLITE_LIMIT_COLUMN, 200)
        file.set_authorizer(self._authorize)

    def run(self, sql: str, ranges: Ranges, max_rows: int) -> Reply:
        self._ranges = ranges
        # The authorizer adds the rest. It does not hear of those that a join names only in these ways.
        self._read_columns = {*_SLOW_COLUMNS} if "using" in sql.lower() or "natural" in sql.lower() else set()
        with closing(self.connection.execute(sql)) as cursor:
            return _read_rows(cursor, max_rows)

    def run_newest_first(self, sql: str, ranges: Ranges, max_rows: int, enough: int) -> Reply:
        """Looks further and further back, until the query gives `enough` rows."""
        start, end = ranges.get("readings", _ALL_TIME)
        for span in _LOOK_BACK if enough else ():
            if (since := min(end, time.time() * 1000) - span) > start:
                kind, rows = self.run(sql, {"readings": (since, end)}, max_rows)
                # The max of no rows is a row of NULL.
                if kind == "rows" and len(rows) == enough and set(rows[-1].values()) != {None}:
                    return kind, rows
        return self.run(sql, ranges, max_rows)

    def run_on_copy(self, sql: str, ranges: Ranges, max_rows: int, condition: str) -> Reply:
        """For a query that looks up readings by their time, again and again. Chunks cannot do that."""
        file, self._ranges, self._read_columns = self.connection, ranges, {*_SLOW_COLUMNS}
        file.set_authorizer(None)
        try:
            file.executescript(
                f"""
                BEGIN;
                CREATE TEMP TABLE {_COPY} AS SELECT * FROM readings WHERE {condition};
                CREATE INDEX temp.copy_by_time ON {_COPY} (sensor_id, metric, ts);
                DROP VIEW temp.readings;
                CREATE TEMP VIEW readings AS
                    SELECT sensor_id, metric, +value AS value, +unit AS unit, ts FROM {_COPY}
                """
            )
            file.set_authorizer(self._authorize)
            return self.run(sql, ranges, max_rows)
        finally:
            file.set_authorizer(None)
            file.rollback()
            file.set_authorizer(self._authorize)

    def _bound(self, view: str, side: int) -> int:
        return int(min(max(self._ranges.get(view, _ALL_TIME)[side], _ALL_TIME[0]), _ALL_TIME[1]))

    def _authorize(
        self, action: int, table: str | None, column: str | None, _: object, view: str | None
    ) -> int:
        if action in _ALWAYS_ALLOWED:
            return sqlite3.SQLITE_OK
        is_allowed = action == sqlite3.SQLITE_READ and table and self._may_read(table.lower(), column, view)
        return sqlite3.SQLITE_OK if is_allowed else sqlite3.SQLITE_DENY

    def _may_read(self, table: str, column: str | None, view: str | None) -> bool:
        if table == "readings":
            self._read_columns.add(column)
        if table in self.views or table in _TABLE_FUNCTIONS:
            return True
        if not column:  # only rows are counted, and SQLite no longer says through which view
            return table in self._behind_views or not self._is_stored(table)
        # A WITH clause can take a view's name, so the name alone opens only what the views show anyway.
        return table in self._behind_views and (view or "").lower() in (*self.views, *self._behind_views)

    def _is_stored(self, table: str) -> bool:
        """And not the query's own. An authorizer must not use the connection that calls it."""
        names = "SELECT name FROM sqlite_master UNION SELECT name FROM pragma_module_list"
        with closing(sqlite3.connect(self._uri, uri=True)) as file:
            tables = {name.lower() for (name,) in file.execute(names)}
        return table in tables or table.startswith(("sqlite_", "pragma_"))


class _Watchdog:
    """Ends the process, which stops any query at once and frees its files."""

    def __init__(self) -> None:
        self._limits: tuple[float, int] | None = None  # the deadline, and the bytes of temporary files
        self._has_work = threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()

    @contextmanager
    def watching(self, seconds: int, temp_bytes: int) -> Iterator[None]:
        self._limits = time.monotonic() + seconds, temp_bytes
        self._has_work.set()
        try:
            yield
        finally:
            self._limits = None
            self._has_work.clear()

    def _watch(self) -> None:
        while self._has_work.wait():
            time.sleep(_WATCH_SECONDS)
            if limits := self._limits:
                deadline, temp_bytes = limits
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
