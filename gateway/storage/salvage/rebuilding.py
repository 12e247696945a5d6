"""Making a new file from what can be read of a damaged one."""

import sqlite3
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import structlog

from gateway.storage.errors import DamagedFile, is_transient
from gateway.storage.files import (
    check_every_page,
    check_format,
    erase_file,
    log_size,
    open_file,
    salvage_folder,
)
from gateway.storage.migrations import STEPS_TABLE, Bulk, Repair, Schema, parts_of, pending_script
from gateway.storage.salvage import bulk
from gateway.storage.salvage.aside import UNKNOWN_TABLES, Report, set_aside
from gateway.storage.salvage.pages import PageFile
from gateway.storage.salvage.tables import Catalog, Table, columns_of, quoted
from gateway.storage.salvage.trees import Tree

BULK_SECONDS = 1.0  # what is not copied by then is copied while the hub serves

_DRAFT = "PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF"
_KEEP_HIGHEST_SEQUENCES = """
    DELETE FROM sqlite_sequence
    WHERE rowid NOT IN (SELECT rowid FROM (SELECT rowid, max(seq) FROM sqlite_sequence GROUP BY name))
"""

log = structlog.get_logger()


def rebuild(damaged: Path, schema: Schema, draft: Path, report: Report) -> None:
    """Notes in the report what is lost, and whether there is more to copy."""
    with PageFile(damaged) as file:
        file.check_is_ours()
        try:
            with closing(open_file(draft, "", _DRAFT)) as new:
                _fill(new, file, schema, report)
                new.execute("PRAGMA journal_mode = WAL")
        except Exception as error:
            if any(isinstance(e, OSError) or is_transient(e) for e in (error, error.__cause__)):
                raise
            log.exception("salvage_failed", file=str(damaged))  # an empty hub still serves its devices
            erase_file(draft)
            with closing(open_file(draft, schema)) as new:
                report.incomplete, report.is_copying = sorted(_tables(new)), False


def _fill(new: sqlite3.Connection, file: PageFile, schema: Schema, report: Report) -> None:
    old, large = Catalog(file), next(parts_of(schema, Bulk), None)
    has_migration_counts = _create_tables(new, old, schema)
    missing = _tables(new) - old.tables.keys() - {STEPS_TABLE}

    new.execute("BEGIN")
    triggers = new.execute("SELECT name, sql FROM sqlite_master WHERE type = 'trigger'").fetchall()
    for name, _ in triggers:  # what they did is in the rows already
        new.execute(f"DROP TRIGGER {quoted(name)}")
    skipped = {*(large.tables if large else ()), *(() if has_migration_counts else [STEPS_TABLE])}
    sources = [table for name, table in old.tables.items() if name in _tables(new) - skipped]
    for table in sources:
        new.execute(f"DELETE FROM {quoted(table.name)}")
    # Each lost owner would cost all its rows, so an index is asked for it too.
    for table in sources + [index for index in old.indexes if large and index.name == large.owners]:
        table.copy_into(new)
    for _, sql in triggers:
        new.execute(sql)
    if "sqlite_sequence" in _tables(new):
        new.execute(_KEEP_HIGHEST_SEQUENCES)
    new.executescript(pending_script(new, schema))

    incomplete = old.incomplete | missing | (set() if old.is_whole else {"sqlite_master"})
    new.execute("CREATE TEMP TABLE incomplete (name TEXT)")
    new.executemany("INSERT INTO temp.incomplete VALUES (?)", zip(incomplete))
    for repair in parts_of(schema, Repair):
        new.executescript(repair.script)
    if large:
        copy = bulk.BulkCopy(file, large, _add_job(new, large, report.folder.name), new)
        deadline = time.monotonic() + BULK_SECONDS
        with new:
            new.execute("BEGIN")
            while not copy.is_done and time.monotonic() < deadline and copy.has_room(report.folder.parent):
                for statement in copy.next_step():
                    new.execute(*statement)
        incomplete |= copy.catalog.incomplete
        report.is_copying = not copy.is_done
    if file.lacks_unknown_pages:
        incomplete.add(UNKNOWN_TABLES)
    report.incomplete = sorted(incomplete)


def _create_tables(new: sqlite3.Connection, old: Catalog, schema: Schema) -> bool:
    """As they were, so that pending migrations still run. If that is not known, as they should be now."""
    if steps := old.tables.get(STEPS_TABLE):
        list(steps.tree)
    is_known = old.is_whole and not old.incomplete
    if not is_known:
        new.executescript(pending_script(new, schema))
    tables = _tables(new)
    for definition in old.definitions:
        # Of a table that is as it should be now, an old index or trigger may have been dropped since.
        if definition.sql and definition.table not in tables:
            try:
                new.execute(definition.sql)
            except sqlite3.OperationalError as error:
                if is_transient(error):  # or else it exists, or its table is lost
                    raise
    return is_known


def _add_job(new: sqlite3.Connection, large: Bulk, folder: str) -> bulk.Job:
    """Afterwards no row names an owner that is lost, and no new owner can get the id of a known one."""
    owner, owners = quoted(large.column), quoted(large.owners)
    for table in _tables(new):
        if large.column in columns_of(new, table):
            new.execute(f"DELETE FROM {quoted(table)} WHERE {owner} NOT IN (SELECT rowid FROM {owners})")
    new.execute(bulk.SCHEMA)
    new.execute(f"INSERT INTO {bulk.JOBS} SELECT ?, coalesce(max(rowid), 0), 0 FROM {owners}", (folder,))
    new.execute(f"INSERT INTO sqlite_sequence SELECT ?, last_owner FROM {bulk.JOBS}", (large.owners,))
    new.execute(_KEEP_HIGHEST_SEQUENCES)
    job = bulk.read_job(new, folder)
    assert job
    return job


def _tables(connection: sqlite3.Connection) -> set[str]:
    return {name for (name,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}


def salvage_if_damaged(path: Path, schema: str) -> Report | None:
    """For a small file of one table, whose rows are independent. Raises DamagedFile if none can be read."""
    try:
        if path.exists() or log_size(path) or salvage_folder(path).exists():
            check_format(path)
            check_every_page(path)
    except DamagedFile as damage:
        return set_aside(path, damage, partial(_rebuild_one_table, path, schema))
    return None


def _rebuild_one_table(path: Path, schema: str, draft: Path, report: Report) -> None:
    # An older page could bring back a token that was revoked.
    with PageFile(path, takes_older=False) as file, closing(open_file(draft, schema)) as new:
        file.check_is_ours()
        # The first table has the same root page in every file, so the schema's page is not needed.
        name, root = new.execute("SELECT name, rootpage FROM sqlite_master WHERE type = 'table'").fetchone()
        table = Table(name, Tree(file, root, has_rowids=True), columns_of(new, name), None)
        with new:
            new.execute("BEGIN")
            table.copy_into(new)
        if not new.execute(f"SELECT 1 FROM {quoted(name)}").fetchall():
            raise DamagedFile(path, f"{report.flaw}, and none of its {name} can be read")
        report.incomplete = [] if table.tree.is_whole and not file.lacks_unknown_pages else [name]
