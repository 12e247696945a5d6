"""Opening one of our SQLite files: its settings, and the check of its format."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

from gateway.errors import Unavailable

# Kept in each file as `PRAGMA user_version`.
FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"SHub")


class StorageError(Unavailable):
    pass


def make_private_folder(path: Path) -> None:
    if path.is_dir():
        return
    make_private_folder(path.parent)
    path.mkdir(mode=0o700, exist_ok=True)
    _sync_folder(path.parent)


def open_file(path: Path, schema: str) -> sqlite3.Connection:
    """Open a file for writing, creating it and whatever of the schema it lacks.

    The connection starts no transaction by itself, and may move between threads.
    """
    try:
        if path.exists():
            _check_format(path)
        else:
            make_private_folder(path.parent)
            path.touch(mode=0o600)
            _sync_folder(path.parent)
        connection = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        try:
            _prepare(connection, schema)
        except BaseException:
            connection.close()
            raise
    except (OSError, sqlite3.Error) as error:
        raise StorageError(f"cannot open {path.name}: {getattr(error, 'strerror', error)}") from error
    return connection


def open_readonly(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True, isolation_level=None)


def checkpoint(path: Path) -> None:
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA wal_checkpoint(PASSIVE)")  # never waits for a reader, or holds up a writer


def erase_file(path: Path) -> None:
    try:
        for suffix in ("", "-wal", "-shm"):  # SQLite discards a log whose file is gone
            Path(f"{path}{suffix}").unlink(missing_ok=True)
        _sync_folder(path.parent)
    except OSError as error:
        raise StorageError(f"cannot erase {path.name}: {error.strerror}") from error


def _check_format(path: Path) -> None:
    # Read-only, because merely closing a writable connection would checkpoint into the file.
    with closing(open_readonly(path)) as connection:
        application, version, objects = connection.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        ).fetchone()
    if version > FORMAT_VERSION:
        raise StorageError(
            f"{path.name} has format {version}, and this gateway reads up to {FORMAT_VERSION}: upgrade it"
        )
    if objects and application != APPLICATION_ID:
        raise StorageError(f"{path.name} is another program's database")


def _prepare(connection: sqlite3.Connection, schema: str) -> None:
    is_new = not connection.execute("PRAGMA user_version").fetchone()[0]
    if is_new:
        connection.execute("PRAGMA auto_vacuum = INCREMENTAL")  # can only be chosen while the file is empty
    connection.executescript(
        """
        PRAGMA journal_mode = WAL;   -- other programs can read while we write
        PRAGMA synchronous = FULL;   -- COMMIT returns only after fsync: the promise rests on this line
        PRAGMA fullfsync = ON;       -- on macOS a plain fsync does not reach the disk
        PRAGMA journal_size_limit = 16777216;
        PRAGMA temp_store = MEMORY;
        """
    )
    stamp = f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT_VERSION};"
    connection.executescript(f"BEGIN IMMEDIATE; {schema}; {stamp if is_new else ''} COMMIT;")


def _sync_folder(path: Path) -> None:
    """A new file survives a power cut only once its folder has been synced too."""
    if os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
