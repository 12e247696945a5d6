"""A file that several processes write to, as the server and `gateway token` do.

SQLite's automatic checkpoint runs just after a commit has given up the write lock, so it can race another
process's commit. Before SQLite 3.51.3 that can lose commits: see "The WAL-Reset Bug" in
https://sqlite.org/wal.html. So here a checkpoint runs only while its process holds the write lock.
The one that SQLite runs on closing the last connection locks the whole file, and is safe.
"""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from gateway.storage.files import log_size, open_file
from gateway.storage.migrations import Schema

MAX_LOG_BYTES = 1024 * 1024


def open_shared(path: Path, schema: Schema) -> sqlite3.Connection:
    """Call `checkpoint_shared` after each commit."""
    return open_file(path, schema, "PRAGMA wal_autocheckpoint = 0; PRAGMA journal_size_limit = 0")


def checkpoint_shared(path: Path, writer: sqlite3.Connection) -> None:
    if log_size(path) > MAX_LOG_BYTES:
        with suppress(sqlite3.OperationalError), writer:  # the next commit tries again
            writer.execute("BEGIN IMMEDIATE")
            with closing(sqlite3.connect(path)) as other:  # SQLite allows none inside a transaction
                other.executescript(
                    "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA wal_checkpoint(PASSIVE)"
                )
