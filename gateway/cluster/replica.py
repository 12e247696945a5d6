"""The cluster's part in one instance's commit path. It runs on the instance's commit thread."""

import sqlite3
import time
from collections import deque
from contextlib import closing, suppress
from pathlib import Path
from threading import Semaphore, Thread

import structlog

from gateway.access import Address
from gateway.cluster.disk import Disk
from gateway.cluster.jetstream.streams import JetStream
from gateway.cluster.leases import Leases
from gateway.cluster.recovery.copies import Copies
from gateway.cluster.recovery.members import MemberList
from gateway.cluster.replication import versions
from gateway.cluster.replication.commit_log import Base, CommitLog, log_key
from gateway.cluster.replication.versions import Version
from gateway.cluster.replication.wal import LogReader, Part
from gateway.errors import Moved
from gateway.limits import MIB
from gateway.storage import DamagedFile, NotReplicated, Schema, StorageError, open_file
from gateway.storage.durable import make_private_folder, new_file
from gateway.storage.files import explaining, log_of
from gateway.storage.reserve import size_of

# A snapshot is taken when the entries since the last one would take longer to replay than it to fetch.
LEAST_BYTES_BETWEEN_SNAPSHOTS = 16 * MIB
_BYTES_PER_ENTRY = 8192  # what fetching an entry costs, as if it were this much longer
_PART_BYTES = 512 * 1024
_CLAIM_ATTEMPTS = 10
_TAMPERED = "another program has written to the file, and its change is in no stream"
_snapshotting = Semaphore(2)

log = structlog.get_logger()


class Replica:
    def __init__(
        self,
        nats: JetStream,
        leases: Leases,
        members: MemberList,
        copies: Copies,
        disk: Disk,
        address: Address,
    ) -> None:
        self.writing_since: float | None = None  # while a commit waits for this node's disk
        self._leases = leases
        self._existed = address in leases.owners
        self._members = members
        self._copies = copies
        self._disk = disk
        self._address = address
        self._path = copies.folder.instance_file(*address)
        self._log = CommitLog(nats, log_key(address))
        self._reader = LogReader(self._path, min(_PART_BYTES, nats.max_message_bytes // 2))
        self._data_version: int | None = None
        self._as_closed: object = None
        self._unsent: deque[tuple[Base | None, Part | None, Version]] = deque()
        self._version: Version = ()  # of the last commit that has been read from the log
        self._next_version: Version | None = None  # written in the commit that is under way
        self._changes = (0, 0)  # the connection's counts, as of the last version
        self._damage: DamagedFile | None = None  # found in taking a snapshot
        self._replay_bytes = 0
        self._snapshot: Thread | None = None
        self._new_base: Base | None = None  # uploaded, and named in no entry yet

    def open(self, schema: Schema) -> sqlite3.Connection:
        try:
            with explaining(self._path):
                if self._data_version is None:
                    with self._copies.locks[self._address]:
                        self._take_over()
                        self._version, self._copies.served[self._address] = self._log.version, self._log
                elif _write_marker(self._path) != self._as_closed:
                    raise StorageError(_TAMPERED)
            connection = open_file(self._path, (schema, versions.SCHEMA))
        except StorageError as error:
            if not isinstance(error, NotReplicated):
                self._disk.note_error(error.__cause__)
            raise
        self._data_version, self._changes = _data_version(connection), _changes(connection)
        self._unsent += ((self._log.base, part, self._version) for part in self._reader.read_commit())
        return connection

    def before_commit(self, connection: sqlite3.Connection) -> None:
        if self._damage:
            raise self._damage
        # First, or the change would be in a copy that is ahead of the stream.
        self._check_untouched(connection)
        self.writing_since = self.writing_since or time.monotonic()
        if _changes(connection) != self._changes:
            self._next_version = versions.after_commit(self._version, self._log.writer)
            versions.write(connection, self._next_version)

    def replicate(self, connection: sqlite3.Connection) -> None:
        self.writing_since = None
        self._check_untouched(connection)
        # Read first, so that it can hold no commit that comes after the entry that names it.
        new_base, self._new_base = self._new_base, None
        parts = self._reader.read_commit()
        before = self._version
        if self._next_version:
            self._version, self._next_version, self._changes = self._next_version, None, _changes(connection)
        base = self._unsent[-1][0] if self._unsent else self._log.base
        if parts or new_base or not self._unsent:  # even a commit of nothing must pass the fence
            self._unsent += ((base, part, before) for part in parts[:-1])
            self._unsent.append((new_base or base, parts[-1] if parts else None, self._version))
        self._send_all()
        self._snapshot_if_due()

    def forget_history(self) -> None:
        if self._snapshot:
            self._snapshot.join()
        self._new_base, self._replay_bytes = None, 0  # the sweeper deletes it
        self._log.erased_at = versions.count_commits(self._version)
        self._copies.erase_previous(self._address)
        self._unsent.append((self._log.upload(self._path, self._log.sequence), None, self._version))
        self._send_all()

    def close(self, connection: sqlite3.Connection) -> None:
        self._as_closed = None
        with suppress(sqlite3.Error, OSError), closing(connection):
            if _data_version(connection) == self._data_version:
                connection.close()  # which moves the log into the file
                self._as_closed = _write_marker(self._path)

    def erase(self) -> None:
        version = versions.after_commit(self._version, self._log.writer)
        if self._log.base:
            self._log.erase(version, then=lambda: self._leases.remove(self._address))
        self._copies.note_erased(self._address, version)

    def _check_untouched(self, connection: sqlite3.Connection) -> None:
        if _data_version(connection) != self._data_version:
            raise StorageError(_TAMPERED)

    def _send_all(self) -> None:
        while self._unsent:
            self._send(*self._unsent[0])
            self._unsent.popleft()

    def _send(self, base: Base | None, part: Part | None, version: Version) -> None:
        old = self._log.base
        self._log.append(base, part, version)
        self._replay_bytes += _BYTES_PER_ENTRY + (len(part.pages) if part else 0)
        if old and base and base != old:
            Thread(target=self._log.discard_before, args=(base.after + 1, old.snapshot), daemon=True).start()

    # Becoming the owner

    def _take_over(self) -> None:
        make_private_folder(self._path.parent)
        for attempts_left in reversed(range(_CLAIM_ATTEMPTS)):
            self._check_lease()
            if self._address not in self._copies.served:  # else no other node can have anything newer
                self._members.check_nobody_is_awaited()
            try:
                self._copies.reconcile(self._address)
                self._check_lease()  # it may have erased the instance again
                self._copies.set_aside(self._address)
                self._log.read_last()
                if not self._log.base:
                    with closing(open_file(self._path, "")):
                        self._log.append(self._log.upload(self._path, self._log.sequence))
                    return
                self._log.append(self._log.base)
                break
            except Moved:  # the last owner is still writing
                if not attempts_left:
                    raise
        with new_file(self._path) as draft, draft.open("r+b") as file:
            self._replay_bytes = sum(_BYTES_PER_ENTRY + len(e.data) for e in self._log.rebuild(file))

    def _check_lease(self) -> None:
        if self._existed and self._address not in self._leases.owners:
            raise Moved("The hub has been destroyed")
        if self._leases.place(self._address).id != self._members.me.node:
            raise Moved("The hub is on another node")

    # Keeping the stream short

    def _snapshot_if_due(self) -> None:
        if self._replay_bytes < LEAST_BYTES_BETWEEN_SNAPSHOTS or self._new_base:
            return
        is_under_way = self._snapshot and self._snapshot.is_alive()
        if not is_under_way and self._replay_bytes >= self._path.stat().st_size // 2:
            self._replay_bytes = 0
            self._snapshot = Thread(target=self._take_snapshot, args=(self._log.sequence,), daemon=True)
            self._snapshot.start()

    def _take_snapshot(self, after: int) -> None:
        try:
            with _snapshotting, explaining(self._path):
                self._new_base = self._log.upload(self._path, after)
        except DamagedFile as damage:
            self._damage = damage  # the next commit ends the instance, which then starts from the stream
        except StorageError as error:
            log.warning("snapshot_failed", hub=str(self._address), error=str(error))


def _write_marker(path: Path) -> object:
    """Changes when the database is written to. A reader may make an empty log."""
    files = [file.stat() for file in (path, log_of(path)) if size_of(file)]
    return [(file.st_ino, file.st_size, file.st_mtime_ns) for file in files]


def _changes(connection: sqlite3.Connection) -> tuple[int, int]:
    return connection.total_changes, connection.execute("PRAGMA schema_version").fetchone()[0]


def _data_version(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA data_version").fetchone()[0])
