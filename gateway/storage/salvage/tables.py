"""The tables of a damaged file, and the statements that copy their rows by column name."""

import sqlite3
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, suppress
from itertools import groupby, islice
from typing import Any, NamedTuple

import msgspec

from gateway.storage.salvage.pages import PageFile
from gateway.storage.salvage.trees import Record, Tree
from gateway.storage.writer import Statement

_CELLS_PER_STATEMENT = 2000
_SEQUENCES = "sqlite_sequence"


class Definition(NamedTuple):
    """A row of `sqlite_master`."""

    kind: str
    name: str
    table: str
    root: int
    sql: str | None


class Table(NamedTuple):
    """Or an index, as a source of some of its table's columns."""

    name: str
    tree: Tree
    columns: list[str]  # in the order of a record
    rowid: str | None  # the column that holds it

    def copy_into(self, target: sqlite3.Connection) -> None:
        for statement in self.inserts(self.tree, columns_of(target, self.name)):
            target.execute(*statement)

    def inserts(
        self, records: Iterable[Record], wanted: Collection[str], condition: str = "true"
    ) -> Iterator[Statement]:
        """Into a table of the same name with the `wanted` columns. None of them can fail."""
        # A row that is older than a column is shorter, and gets the column's default.
        for names, rows in groupby(self._rows(records), tuple):
            if not (kept := [name for name in names if name in wanted]):
                continue
            listed, marks = ", ".join(map(quoted, kept)), f"({','.join('?' * len(kept))})"
            while chunk := list(islice(rows, _CELLS_PER_STATEMENT // len(kept) + 1)):
                yield (
                    f"""WITH salvaged ({listed}) AS (VALUES {",".join([marks] * len(chunk))})
                    INSERT OR IGNORE INTO {quoted(self.name)} ({listed})
                    SELECT * FROM salvaged WHERE {condition}""",
                    [row[name] for row in chunk for name in kept],
                )

    def _rows(self, records: Iterable[Record]) -> Iterator[dict[str, Any]]:
        for rowid, values in records:
            row = dict(zip(self.columns, values, strict=False))
            if self.rowid:
                row[self.rowid] = rowid
            if len(values) <= len(self.columns) and _is_json(row.get("json", "0")):
                yield row
            else:
                self.tree.is_whole = False


class Catalog:
    def __init__(self, file: PageFile) -> None:
        master = Tree(file, 1, has_rowids=True)
        rows = sorted((rowid, values) for rowid, values in master if len(values) == len(Definition._fields))
        self.definitions = [Definition(*values) for _, values in rows]
        self.is_whole = master.is_whole
        self.tables: dict[str, Table] = {}
        self.indexes: list[Table] = []
        with closing(sqlite3.connect(":memory:")) as model:  # which parses the definitions
            for kind, name, table, root, sql in self.definitions:
                if kind == "table" and name == _SEQUENCES:
                    self.tables[name] = Table(name, Tree(file, root, has_rowids=True), ["name", "seq"], None)
                elif kind == "table" and root and sql and not name.startswith("sqlite_"):
                    try:
                        model.execute(sql)
                    except sqlite3.Error:
                        self.is_whole = False
                    else:
                        self.tables[name] = _table(model, file, name, root)
                elif kind == "index" and table in self.tables and (rowid := self.tables[table].rowid):
                    with suppress(sqlite3.Error):
                        model.execute(sql or "")
                        columns = [column or rowid for column in _index_columns(model, name)]
                        self.indexes.append(Table(table, Tree(file, root, has_rowids=False), columns, None))

    @property
    def incomplete(self) -> set[str]:
        return {name for name, table in self.tables.items() if not table.tree.is_whole}


def columns_of(connection: sqlite3.Connection, table: str) -> list[str]:
    """Those that can be written."""
    return [name for (name,) in connection.execute("SELECT name FROM pragma_table_info(?)", (table,))]


def quoted(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))


def _table(model: sqlite3.Connection, file: PageFile, name: str, root: int) -> Table:
    if columns := _index_columns(model, name):  # only a table WITHOUT ROWID answers as an index
        return Table(name, Tree(file, root, has_rowids=False), columns, None)
    stored = model.execute("SELECT name, pk FROM pragma_table_xinfo(?) WHERE hidden != 2", (name,)).fetchall()
    key_index = model.execute("SELECT 1 FROM pragma_index_list(?) WHERE origin = 'pk'", (name,)).fetchone()
    rowid = next((column for column, is_key in stored if is_key and not key_index), None)
    return Table(name, Tree(file, root, has_rowids=True), [column for column, _ in stored], rowid)


def _index_columns(model: sqlite3.Connection, name: str) -> list[str]:
    return [column for (column,) in model.execute("SELECT name FROM pragma_index_xinfo(?)", (name,))]


def _is_json(value: Any) -> bool:
    """A column named `json` is decoded as a hub starts, so garbage in one would keep it from starting."""
    try:
        return not isinstance(value, str) or bool(msgspec.json.decode(value, type=msgspec.Raw))
    except ValueError:
        return False
