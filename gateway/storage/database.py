"""The file of one instance: opening and closing it, querying it, and giving it up when it is damaged."""

import asyncio
import re
import sqlite3
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import structlog

from gateway.errors import Moved
from gateway.limits import Limits
from gateway.storage.commits import STATEMENT_BYTES, CommitCycle
from gateway.storage.connections import ReadableFile
from gateway.storage.errors import DamagedFile, StorageError, damage_behind
from gateway.storage.files import close_without_checkpoint, erase_file, log_size, mark_as_suspect, open_file
from gateway.storage.migrations import Schema
from gateway.storage.readers import FunctionRead, LogLimit, Read, Readers
from gateway.storage.turns import Requester
from gateway.storage.worker import Worker
from gateway.storage.writer import CHECKPOINT_RETRY_SECONDS, Parameters, Replica, Statement, Writer

T = TypeVar("T")
Row = dict[str, Any]

CHECKPOINT_ATTEMPTS = 60  # which outlast a query

_CLOSED = "the database is closed: its instance is asleep, or has stopped"
_TRANSACTION_CONTROL = re.compile(
    r"(?:\s|;|--[^\n]*|/\*.*?\*/)*+(begin|commit|end|rollback|savepoint|release)\b", re.IGNORECASE | re.DOTALL
)

_OWN_READERS = Readers("reads", threads=4, is_urgent=True)

log = structlog.get_logger()


class Database(CommitCycle):
    """Holds a file and a thread only between `open` and `release`."""

    def __init__(self, path: Path, schema: Schema, limits: Limits, replica: Replica | None = None) -> None:
        super().__init__(path, limits)
        self.replica = replica
        self.damage: DamagedFile | None = None  # once found, nothing more is written
        self.moved: Moved | None = None
        self.on_broken: Callable[[], object] = lambda: None  # a commit can never succeed
        self.current_token: Callable[[], str | None] = lambda: None  # whose turn a read takes
        self.schema = schema
        self._log_limit = LogLimit(path)
        self._readable = ReadableFile(path, is_open=False)

    # Opening and closing

    async def open(self, *, create: bool = True) -> None:
        if not create and not self.path.exists():
            raise StorageError(f"{self.path.name} has been removed")
        thread, has_old_log = Worker(self._context), log_size(self.path) > 0
        opener = self.replica.open if self.replica else partial(open_file, self.path)
        try:
            connection = await thread.run(partial(opener, self.schema))
        except BaseException:
            thread.stop()
            raise
        self._writer, self._thread, self._is_open = Writer(connection, self.replica), thread, True
        self._readable = ReadableFile(self.path, is_open=True)
        if has_old_log:  # a crash may have come between a deletion and its checkpoint
            self._writer.checkpoint_due = 0
        self.begin_write(through_failure=True)
        if self.ticket > self.committed:
            self._schedule()

    def release(self) -> Awaitable[None]:
        """Give up the file and the thread, until the next `open`."""
        self._is_open = False
        closing = self._thread.run(partial(self._close_file, self._writer, self._readable))
        self._thread.stop()
        del self._writer, self._thread
        return closing

    def _close_file(self, writer: Writer, readable: ReadableFile) -> None:
        readable.close()
        if self.damage:
            mark_as_suspect(self.path)
            close_without_checkpoint(self.path, writer.close)
        else:
            writer.close()

    async def close(self) -> None:
        """For good. Commits what is left and shrinks the file, if the disk allows."""
        try:
            await self.flush()
        except StorageError as error:
            if not self.moved:
                log.error("unacknowledged_changes_lost", file=self.path.name, error=str(error))
        self._closed = True
        self._wake_waiters()
        if self._is_open:
            # In a cluster the next owner is waiting, and builds a file of its own.
            if self.is_idle and not (self.damage or self.replica):
                self._thread.start(self._writer.give_space_back, then=lambda _: None)
            await self.release()

    async def erase(self) -> None:
        """Call after `close`."""
        if self.replica:
            await asyncio.to_thread(self.replica.erase)
        await asyncio.to_thread(erase_file, self.path)

    # Using it

    def sql(self, sql: str, parameters: Parameters = ()) -> list[Row]:
        """Run a statement now, inside the batch. It sees every change made so far."""
        if _TRANSACTION_CONTROL.match(sql):
            raise sqlite3.ProgrammingError("the gateway starts and commits transactions itself")
        if self._closed or not self._is_open:
            raise StorageError(_CLOSED)
        # `ready_for_input` keeps callers away during a commit, so this seldom waits.
        if (self._running and self._running.exception()) or self.failure:
            names, rows = self._query_while_failing((sql, parameters))
        else:
            self._used_sql = True
            self._pass_to_writer()
            wrote = False
            try:
                names, rows, wrote = self._writer.execute((sql, parameters))
            except sqlite3.DatabaseError as error:
                if getattr(error, "sqlite_errorcode", None) != sqlite3.SQLITE_BUSY:
                    self._raise_if_damaged(error)
                    raise
                names, rows = self._query_while_failing((sql, parameters))
            finally:
                revision = self.revision
                self.changed(STATEMENT_BYTES)  # even a read opened the transaction, which has to end
                self.revision = revision + wrote
        return [dict(zip(names, row, strict=True)) for row in rows]

    def peek(self, query: Callable[[sqlite3.Connection], T]) -> T:
        """Run a short read now, on the event loop. It may not see the open batch.

        It waits for a commit that is running, so it is for a feature's start, and for collectors.
        """
        if self._running:
            self._running.exception()
        try:
            return query(self._writer.connection)
        except sqlite3.DatabaseError as error:
            self._raise_if_damaged(error)
            raise

    def begin_write(self, *, through_failure: bool = False) -> None:
        """A request has come that may write. Raises StorageError while the disk fails, unless it can wait.

        In a cluster it then waits for a commit even if it changes nothing. Only the owner can make one, so
        a node that has lost the instance acknowledges nothing.
        """
        if not through_failure:
            self.check_writable()
        if self.replica:
            self.changed(0)

    def check_writable(self) -> None:
        if self.damage or self.moved:
            raise StorageError(str(self.damage or self.moved))
        if self.failure:
            raise StorageError(self.failure)
        if self._closed or not self._is_open:
            raise StorageError(_CLOSED)

    async def read(self, query: Callable[[sqlite3.Connection], T], readers: Readers = _OWN_READERS) -> T:
        """Run a function over what is committed, on a thread and a connection that it has to itself."""
        return await self.run_read(partial(FunctionRead, query), readers)

    async def catch_up(self) -> None:
        """Let the next `read` see every change made so far, unless the disk is failing."""
        with suppress(StorageError):
            await self.flush()

    async def run_read(self, new_read: Callable[[ReadableFile], Read[T]], readers: Readers) -> T:
        try:
            requester = Requester(self.path, self.current_token())
            return await readers.read(partial(new_read, self._readable), requester, self._log_limit)
        except Exception as error:
            if self._closed and not self.path.exists():  # destroyed, while the read waited its turn
                raise StorageError(_CLOSED) from None
            self._raise_if_damaged(error)
            raise

    async def checkpoint(self, *, vacuum: bool = False) -> None:
        """Commit, move the log into the file, and empty it. The file shrinks, and deleted rows are zeroed.

        A reader holds that up. If one outlasts the attempts, the first commit after it finishes the work.

        A few stale copies of a row can survive in the unused parts of pages that it once moved out of.
        To erase a secret, also `vacuum`: that writes the whole file anew, and commits wait meanwhile.
        """
        self.check_writable()
        writer = self._writer

        def ask() -> None:
            writer.checkpoint_due = 0
            writer.must_vacuum |= vacuum

        self.before_commit(ask)  # between commits, so that one under way cannot pass for this one
        for _ in range(CHECKPOINT_ATTEMPTS):
            self.changed(0)
            await self.flush()
            if vacuum and writer.vacuum_failure:
                raise StorageError(f"cannot write {self.path.name} anew: {writer.vacuum_failure}")
            if writer.checkpoint_due is None:
                return
            await asyncio.sleep(CHECKPOINT_RETRY_SECONDS)
            self.check_writable()

    def _query_while_failing(self, statement: Statement) -> tuple[list[str], list[tuple[Any, ...]]]:
        try:
            return self._writer.query(statement)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_READONLY:
                raise StorageError(
                    self.failure or "cannot write to disk: the file is locked or failing"
                ) from None
            raise

    # Giving it up

    def abandon(self, moved: Moved) -> None:
        """Another node has the instance, so nothing more can be committed here."""
        self.moved, self._closed = moved, True
        self._wake_waiters()
        self.on_broken()

    def _commit_impossible(self, error: BaseException) -> None:
        if isinstance(error, Moved):
            self.abandon(error)
            return
        self._note_failure(error)
        if not self._stop_if_damaged(error):
            log.error("commit_impossible", file=self.path.name, exc_info=error)
            self._closed = True
            self.on_broken()

    def _stop_if_damaged(self, error: BaseException) -> DamagedFile | None:
        flaw = error.flaw if isinstance(error, DamagedFile) else damage_behind(error)
        if flaw and not self.damage:
            self.damage, self._closed = DamagedFile(self.path, flaw), True
            self._wake_waiters()
            self.on_broken()
        return self.damage

    def _raise_if_damaged(self, error: Exception) -> None:
        if damage := self._stop_if_damaged(error):
            raise DamagedFile(self.path, damage.flaw) from error
