"""No checkpoint can race a commit, and after one, what was deleted is in neither file."""

import asyncio
import sqlite3
import threading
from contextlib import closing

import pytest

from gateway.access import Grant, Role, Tokens
from gateway.limits import Limits
from gateway.storage import Database, DataFolder, database, shared_file
from gateway.storage.files import log_size
from gateway.testing import wait_until


@pytest.fixture
async def notes(tmp_path):
    notes = Database(tmp_path / "test.db", "CREATE TABLE notes (text)", Limits(uncommitted_bytes=10_000))
    await notes.open()
    yield notes
    await notes.close()


@pytest.fixture
def on_checkpoint(monkeypatch):
    """Functions to call with the connection, as any connection that is opened from now begins one."""
    observers, connect = [], sqlite3.connect

    def traced(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_trace_callback(
            lambda sql: "wal_checkpoint" in sql and [observe(connection) for observe in observers]
        )
        return connection

    monkeypatch.setattr(sqlite3, "connect", traced)
    return observers


async def test_only_the_writer_checkpoints_on_its_own_thread_between_commits(on_checkpoint, notes):
    seen = []
    on_checkpoint.append(lambda c: seen.append((c, threading.current_thread().name, c.in_transaction)))
    notes.sql("INSERT INTO notes VALUES (1)")
    await notes.checkpoint()
    assert seen == [(notes._writer.connection, "commit", False)]
    assert log_size(notes.path) == 0


async def test_a_checkpoint_waits_for_a_reader_and_commits_do_not(notes):
    with closing(sqlite3.connect(notes.path)) as reader:
        reader.execute("BEGIN").execute("SELECT * FROM notes")
        checkpoint = asyncio.create_task(notes.checkpoint())
        for _ in range(3):
            notes.write("INSERT INTO notes VALUES (1)")
            await notes.flush()
        assert not checkpoint.done()
    await checkpoint
    assert log_size(notes.path) == 0


async def test_a_later_commit_finishes_a_checkpoint_that_a_reader_outlasted(notes, monkeypatch):
    monkeypatch.setattr(database, "CHECKPOINT_ATTEMPTS", 1)
    with closing(sqlite3.connect(notes.path)) as reader:
        reader.execute("BEGIN").execute("SELECT * FROM notes")
        await notes.checkpoint()
    assert log_size(notes.path)
    notes.write("INSERT INTO notes VALUES (1)")
    await notes.flush()
    assert log_size(notes.path) == 0


def test_the_tokens_are_checkpointed_only_while_no_other_process_can_commit(on_checkpoint, tmp_path):
    folder, outcomes = DataFolder(tmp_path), []

    def try_to_write(_):
        with closing(sqlite3.connect(folder.access_file, timeout=0)) as other:
            try:
                other.execute("BEGIN IMMEDIATE")
                outcomes.append("could write")
            except sqlite3.OperationalError as error:
                outcomes.append(str(error))

    on_checkpoint.append(try_to_write)
    with closing(Tokens(folder)) as tokens:
        assert tokens._writer.execute("PRAGMA wal_autocheckpoint").fetchone() == (0,)
        for number in range(200):
            tokens.create(Grant(f"token-{number}", Role.VIEWER))
            assert log_size(folder.access_file) < shared_file.MAX_LOG_BYTES + 50_000
    assert set(outcomes) == {"database is locked"}


async def test_a_vacuum_erases_what_was_deleted_without_being_overwritten(notes):
    notes.sql("PRAGMA secure_delete = OFF")  # as an earlier release did, on some builds of SQLite
    notes.sql("INSERT INTO notes VALUES ('PIN-1234'), ('kept')")
    notes.sql("DELETE FROM notes WHERE text != 'kept'")
    await notes.checkpoint()
    assert copies(notes.path, b"PIN-1234") == 1
    await notes.checkpoint(vacuum=True)
    assert copies(notes.path, b"PIN-1234") == 0
    assert notes.sql("SELECT * FROM notes") == [{"text": "kept"}]


def test_a_deleted_sensor_is_overwritten_in_the_file_and_its_log(serve):
    server = serve()
    token = server.token()
    server.call(token, "reportReading", "hall", 21)
    server.call(token, "reportReading", "door", "PIN-1234")
    assert copies(server.file(), b"PIN-1234")
    server.call(token, "deleteSensor", "door")
    wait_until(lambda: not server.rows("SELECT * FROM deleted_series") and not log_size(server.file()))
    assert copies(server.file(), b"PIN-1234") == 0


def copies(path, secret):
    return sum(file.read_bytes().count(secret) for file in path.parent.iterdir())
