"""Which of two copies of an instance has the longer history.

The stream's sequence numbers cannot say, because NATS gives them out again after it has lost data. So each
commit that changes a file also writes a version into it, and its entry in the stream carries the same.
"""

import sqlite3

import msgspec

# The last few writers, each with the number of its last commit. The numbers run on from writer to writer.
Version = tuple[tuple[str, int], ...]

_WRITERS = 8

SCHEMA = "CREATE TABLE IF NOT EXISTS cluster_version (id INTEGER PRIMARY KEY, json TEXT NOT NULL)"


def after_commit(version: Version, writer: str) -> Version:
    earlier = [each for each in version if each[0] != writer]
    return (*earlier, (writer, count_commits(version) + 1))[-_WRITERS:]


def commits_beyond(version: Version, other: Version) -> int:
    """How many of its commits the other is not known to have."""
    theirs = dict(other)
    shared = max((min(last, theirs.get(writer, 0)) for writer, last in version), default=0)
    return count_commits(version) - shared


def is_forgotten(version: Version, other: Version) -> bool:
    """Whether it is from before all the writers that the other lists."""
    return len(other) == _WRITERS and count_commits(version) < other[0][1]


def read(connection: sqlite3.Connection) -> Version:
    if not connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'cluster_version'").fetchone():
        return ()
    row = connection.execute("SELECT json FROM cluster_version").fetchone()
    return msgspec.json.decode(row[0], type=Version) if row else ()


def write(connection: sqlite3.Connection, version: Version) -> None:
    connection.execute("REPLACE INTO cluster_version VALUES (1, ?)", [msgspec.json.encode(version).decode()])


def count_commits(version: Version) -> int:
    return version[-1][1] if version else 0
