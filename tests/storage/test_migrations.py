import sqlite3
from contextlib import closing

import pytest

from gateway.storage import FORMAT_VERSION, Migrations, StorageError, open_file

FIRST = "CREATE TABLE IF NOT EXISTS notes (text); INSERT INTO notes VALUES ('first')"
SECOND = "ALTER TABLE notes ADD COLUMN author DEFAULT 'nobody'"


def opened(path, *steps):
    with closing(open_file(path, Migrations("notes", steps))) as file:
        return file.execute("SELECT * FROM notes").fetchall()


def test_each_step_runs_once(tmp_path):
    path = tmp_path / "a.db"
    assert opened(path, FIRST) == opened(path, FIRST) == [("first",)]
    assert opened(path, FIRST, SECOND) == opened(path, FIRST, SECOND) == [("first", "nobody")]


def test_a_step_that_fails_leaves_the_file_in_its_old_format(tmp_path):
    path = tmp_path / "a.db"
    opened(path, FIRST)
    with closing(sqlite3.connect(path)) as file:
        file.execute("PRAGMA user_version = 1")

    with pytest.raises(StorageError, match="no such table"):
        opened(path, FIRST, SECOND, "DROP TABLE missing")
    with closing(sqlite3.connect(path)) as file:
        assert file.execute("SELECT * FROM notes, pragma_user_version").fetchall() == [("first", 1)]

    opened(path, FIRST, SECOND)
    with closing(sqlite3.connect(path)) as file:
        assert file.execute("PRAGMA user_version").fetchone() == (FORMAT_VERSION,)
