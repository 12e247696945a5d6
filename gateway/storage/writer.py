"""The one connection that writes to a file. It blocks, and belongs to one thread at a time.

No other connection may checkpoint. Before SQLite 3.51.3, a checkpoint that races a commit can lose commits.
"""

import sqlite3
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol

from gateway.storage.errors import cause_of
from gateway.storage.migrations import Schema

Parameters = Sequence[Any] | Mapping[str, Any]
Statement = tuple[str, Parameters]

CHECKPOINT_RETRY_SECONDS = 0.25
# Briefly, because the event loop may be waiting too. A commit that meets a lock is tried again.
_WAIT_FOR_LOCKS = "PRAGMA busy_timeout = 100"
_SHRINK_SECONDS = 0.5
_PAGES_WORTH_A_COMMIT = 8
_PAGES_PER_COMMIT = 250


class NotRepeatable(Exception):
    """A statement gave other rows the second time, and its caller has already acted on the first."""


class Replica(Protocol):
    """In a cluster, where the file's truth is kept. Each method blocks."""

    def open(self, schema: Schema) -> sqlite3.Connection: ...

    def before_commit(self, connection: sqlite3.Connection) -> None:
        """Called last in each transaction."""

    def replicate(self, connection: sqlite3.Connection) -> None:
        """Called after each commit, and again after NotReplicated. Nothing is acknowledged before it."""

    def forget_history(self) -> None:
        """Called after a vacuum is replicated, so that what it erased is in no older copy either."""

    def close(self, connection: sqlite3.Connection) -> None: ...

    def erase(self) -> None: ...


class Writer:
    """Remembers the statements of the open transaction, so that one that fails can be run again whole."""

    def __init__(self, connection: sqlite3.Connection, replica: Replica | None = None) -> None:
        connection.execute(_WAIT_FOR_LOCKS)
        self.checkpoint_due: float | None = None  # from then on, a commit ends by emptying the log
        self.must_vacuum = False  # at the end of the next commit
        self.vacuum_failure: str | None = None
        self.connection = connection
        self._replica = replica
        self._uncommitted: list[Statement] = []
        self._applied = 0
        self._results: dict[int, list[tuple[Any, ...]]] = {}  # by place, the rows that `execute` gave

    def add(self, statements: Iterable[Statement]) -> None:
        self._uncommitted += statements

    def commit(self) -> None:
        try:
            self._apply_pending()
            if self._replica:
                self._replica.before_commit(self.connection)
            self.connection.commit()
        except BaseException:
            self.connection.rollback()
            raise
        self._uncommitted.clear()
        self._results.clear()
        if self._replica:
            self._replica.replicate(self.connection)  # first, because it reads the commit from the log
        if self.must_vacuum:
            self._vacuum()
        if self.checkpoint_due is not None and self.checkpoint_due <= time.monotonic():
            self.checkpoint_due = None if self._empty_log() else time.monotonic() + CHECKPOINT_RETRY_SECONDS

    def execute(self, statement: Statement) -> tuple[list[str], list[tuple[Any, ...]], bool]:
        """Run a statement in the open transaction. Gives column names, rows, and whether it wrote."""
        self._apply_pending()
        changes = self.connection.total_changes
        names, rows = self._fetch(statement)
        wrote = not names or self.connection.total_changes != changes
        if wrote or self._results:  # a read counts once it may have seen such a write
            self._results[self._applied] = rows
            self._uncommitted.append(statement)
            self._applied += 1
        return names, rows, wrote

    def query(self, statement: Statement) -> tuple[list[str], list[tuple[Any, ...]]]:
        """Read what is committed. For use between a failed commit and its next attempt."""
        self.connection.execute("PRAGMA query_only = ON")
        try:
            return self._fetch(statement)
        finally:
            self.connection.execute("PRAGMA query_only = OFF")

    def give_space_back(self) -> None:
        """Cut free pages off the file, for as long as a stop can wait. Call it between transactions."""
        deadline = time.monotonic() + _SHRINK_SECONDS
        (free_pages,) = self.connection.execute("PRAGMA freelist_count").fetchone()
        while free_pages >= _PAGES_WORTH_A_COMMIT and time.monotonic() < deadline:
            self.connection.executescript(f"PRAGMA incremental_vacuum({_PAGES_PER_COMMIT})")
            free_pages -= _PAGES_PER_COMMIT

    def close(self) -> None:
        if self._replica:
            self._replica.close(self.connection)
        else:
            self.connection.close()

    def _vacuum(self) -> None:
        self.vacuum_failure = None
        self.connection.execute("PRAGMA temp_store = FILE")  # it makes a copy of the whole file
        try:
            self.connection.execute("VACUUM")
        except sqlite3.OperationalError as error:
            self.vacuum_failure = str(error)
        finally:
            self.connection.execute("PRAGMA temp_store = MEMORY")
        if self._replica:
            self._replica.replicate(self.connection)
            try:
                self._replica.forget_history()
            except (OSError, sqlite3.OperationalError) as error:
                self.vacuum_failure = cause_of(error)
        self.must_vacuum = False  # last, so that it is done again after NotReplicated

    def _empty_log(self) -> bool:
        """Waits for no reader, since acknowledgements wait for this."""
        self.connection.execute("PRAGMA busy_timeout = 0")
        try:
            return not self.connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
        except sqlite3.OperationalError:  # such as a full disk. The commit itself is safe in the log.
            return False
        finally:
            self.connection.execute(_WAIT_FOR_LOCKS)

    def _fetch(self, statement: Statement) -> tuple[list[str], list[tuple[Any, ...]]]:
        cursor = self.connection.execute(*statement)
        return [column[0] for column in cursor.description or ()], cursor.fetchall()

    def _apply_pending(self) -> None:
        if not self.connection.in_transaction:
            # This and `commit` release the GIL once, and `execute` five times, each a wait for the loop.
            self.connection.executescript("BEGIN IMMEDIATE")
            self._applied = 0
        while self._applied < len(self._uncommitted):
            cursor = self.connection.execute(*self._uncommitted[self._applied])
            if self._applied in self._results and cursor.fetchall() != self._results[self._applied]:
                self.connection.rollback()
                raise NotRepeatable(f"cannot repeat: {self._uncommitted[self._applied][0]}")
            self._applied += 1
