"""Whatever SQL does to a file, its commits as pages rebuild it."""

import random
import sqlite3
from contextlib import closing, suppress

import pytest

from gateway.cluster.replication.wal import LogReader, write_commit
from gateway.storage import open_file
from gateway.storage.files import open_readonly

ROWS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count})"
STATEMENTS = [
    "CREATE TABLE {table} (id INTEGER PRIMARY KEY, data)",
    "CREATE INDEX {table}_by_data ON {table} (substr(data, 1, 50))",
    "DROP TABLE {table}",
    *3 * [ROWS + " INSERT INTO {table} (data) SELECT printf('%.{size}c', char(65 + i)) FROM n"],
    ROWS + " INSERT INTO {table} SELECT -(i % 20), zeroblob({size}) FROM n",  # fails half way, if it is long
    "UPDATE {table} SET data = printf('%.{size}c', 'u') WHERE id % 7 = {count} % 7",
    "DELETE FROM {table} WHERE id % 3 != {count} % 3",
    "DELETE FROM {table}",
    "PRAGMA incremental_vacuum({count})",
    "SELECT count(*) FROM {table}",
]


def connect(path):
    connection = open_file(path, "CREATE TABLE IF NOT EXISTS a (id INTEGER PRIMARY KEY, data)")
    # So small a cache writes pages to the log before the commit, and before a rollback too.
    connection.executescript(
        "PRAGMA synchronous = OFF; PRAGMA cache_size = 5; PRAGMA wal_autocheckpoint = 200"
    )
    return connection


def transact(connection, dice):
    connection.execute("BEGIN IMMEDIATE")
    for _ in range(dice.choice([0, 1, 1, 5])):
        values = {
            "table": dice.choice("ab"),
            "count": dice.randint(1, 40),
            "size": dice.choice([9, 900, 9000]),
        }
        with suppress(sqlite3.OperationalError, sqlite3.IntegrityError):
            connection.execute(dice.choice(STATEMENTS).format(**values)).fetchall()


def image(connection):
    """Less the header's counters, which a copy has of its own."""
    assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    return connection.serialize()[100:]


@pytest.mark.parametrize("seed", range(12))
def test_any_snapshot_and_the_commits_from_before_it_rebuild_the_file(tmp_path, seed):
    dice, path = random.Random(seed), tmp_path / "hub.db"
    reader, connection = LogReader(path, part_bytes=dice.choice([1, 20_000, 500_000])), connect(path)
    commits, snapshots, onlooker = [reader.read_commit()], [], None

    for step in range(150):
        if step % 50 == 0:
            snapshots.append((tmp_path / f"snapshot-{step}.db", dice.randint(0, len(commits))))
            with closing(sqlite3.connect(snapshots[-1][0])) as copy:
                connection.backup(copy)
        match dice.choice(["rollback", "checkpoint", "reopen", "onlooker", *6 * ["commit"]]):
            case "commit":
                transact(connection, dice)
                connection.execute("COMMIT")
                commits.append(reader.read_commit())
            case "rollback":
                transact(connection, dice)
                connection.rollback()
            case "checkpoint":
                connection.executescript("PRAGMA busy_timeout = 0; PRAGMA wal_checkpoint(TRUNCATE)")
            case "reopen":
                connection.close()
                connection = connect(path)
                commits.append(reader.read_commit())
            case "onlooker" if onlooker:
                onlooker = onlooker.close()
            case "onlooker":  # keeps the log from starting again, and from being deleted
                onlooker = open_readonly(path)
                onlooker.executescript("BEGIN; SELECT * FROM sqlite_master")

    for snapshot, first in snapshots:
        with snapshot.open("r+b") as file:
            for parts in filter(None, commits[first:]):
                write_commit(file, parts)
        with closing(sqlite3.connect(snapshot)) as rebuilt:
            assert image(rebuilt) == image(connection)
    for each in filter(None, [connection, onlooker]):
        each.close()
