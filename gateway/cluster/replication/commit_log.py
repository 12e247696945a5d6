"""One instance's commits, as one subject of a replicated stream.

Each entry is accepted only directly after the one that its writer last saw. A new owner begins with an
entry of its own, so from then on the old owner can append nothing, and so acknowledge nothing.

Each entry also names the snapshot that the entries build on. So the last one says how to rebuild the
file, and a snapshot takes effect through the same fence as a commit.
"""

import secrets
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, Self

import msgspec
from msgspec import Struct

from gateway.access import Address
from gateway.cluster.jetstream.connection import Conflict, Unreachable
from gateway.cluster.jetstream.setup import COMMIT_SUBJECTS, COMMITS
from gateway.cluster.jetstream.streams import JetStream, Stored, key_of
from gateway.cluster.replication import snapshots
from gateway.cluster.replication.versions import Version, count_commits
from gateway.cluster.replication.wal import Part, write_commit
from gateway.errors import Moved


class Base(Struct, array_like=True, frozen=True):
    snapshot: str
    after: int  # the sequence number of an entry. The snapshot holds at least all commits up to it.


class Author(Struct, array_like=True):
    writer: str  # one owner, for as long as it holds the instance
    version: Version  # of the file, after the last whole commit
    erased_at: int  # a copy with fewer commits than this holds something that has been erased since


class Entry(Struct, array_like=True):
    # Format 1 had only the writer. Its nodes cannot decode an Author, and so cannot write after one.
    signature: Author | str
    previous: int  # the sequence number of the entry before it
    base: Base | None  # None: the instance has been erased
    part: Part | None  # None: a new owner, or a commit that changed nothing

    @property
    def author(self) -> Author:
        return Author(self.signature, (), 0) if isinstance(self.signature, str) else self.signature

    @property
    def writer(self) -> str:
        return self.author.writer


_decode = msgspec.msgpack.Decoder(Entry).decode


def log_key(address: Address) -> str:
    return key_of("/".join(address))


class CommitLog:
    def __init__(self, nats: JetStream, key: str, writer: str | None = None) -> None:
        self.key = key
        self.writer = writer or secrets.token_hex(8)
        self.sequence = 0  # of the last entry that is known here
        self.base: Base | None = None
        self.version: Version = ()
        self.erased_at = 0
        self.last_writer = ""
        self._server_id = nats.server_id  # the server that told of the last entry
        self._nats = nats
        self._subject = f"{COMMIT_SUBJECTS}.{self.key}"

    @classmethod
    def at_end(cls, nats: JetStream, key: str, writer: str | None = None) -> Self:
        commits = cls(nats, key, writer)
        commits.read_last()
        return commits

    def read_last(self) -> None:
        server_id, stored = self._nats.server_id, self._nats.last(COMMITS, self._subject)
        entry = _decode(stored.data) if stored else None
        self.sequence, self._server_id = stored.sequence if stored else 0, server_id
        self.base, author = (entry.base, entry.author) if entry else (None, Author("", (), 0))
        self.last_writer, self.version, self.erased_at = author.writer, author.version, author.erased_at

    def append(self, base: Base | None, part: Part | None = None, version: Version | None = None) -> None:
        """After Unreachable, call it again with the same. Raises Moved if the last entry is another."""
        author = Author(self.writer, version or self.version, self.erased_at)
        data = msgspec.msgpack.encode(Entry(author, self.sequence, base, part))
        try:
            self._check_after_reconnecting()
            self.sequence = self._nats.append(self._subject, data, after=self.sequence)
        except Conflict:
            last = self._nats.last(COMMITS, self._subject)
            if last is None or last.data != data:  # else it arrived before, and only the answer was lost
                raise Moved("The hub has moved to another node") from None
            self.sequence = last.sequence
        self.base, self.version, self.last_writer = base, author.version, self.writer

    def _check_after_reconnecting(self) -> None:
        """If NATS has lost data, another owner's entry can have the very number that is expected."""
        if (server_id := self._nats.server_id) != self._server_id:
            last = self._nats.last(COMMITS, self._subject)
            if (_decode(last.data).writer if last else "") != self.last_writer:
                raise Conflict
            self._server_id = server_id

    def erase(self, version: Version, then: Callable[[], object]) -> None:
        """`then` runs once it has taken effect, before the slow deleting."""
        base, self.erased_at = self.base, count_commits(version)
        self.append(None, version=version)
        then()
        if base:
            self.discard_before(self.sequence, base.snapshot)

    def can_be_rebuilt(self) -> bool:
        """In a power cut each stream loses its own end, so an entry can outlast its snapshot."""
        if not self.base:
            return True
        first = self._nats.next(COMMITS, self._subject, self.base.after)
        follows_snapshot = first is not None and _decode(first.data).previous == self.base.after
        return follows_snapshot and snapshots.exists(self._nats, self.base.snapshot)

    def upload(self, database: Path, after: int) -> Base:
        """A snapshot, for an entry to name."""
        origin = snapshots.Origin(self.key, self.writer, after)
        return Base(snapshots.upload(self._nats, origin, database), after)

    def rebuild(self, file: BinaryIO) -> Iterator[Stored]:
        """Write the database as of `sequence`. Yields each entry on the way."""
        assert self.base
        snapshots.download(self._nats, self.base.snapshot, file)
        position, writer = self.base.after, ""
        parts: list[Part] = []
        for stored in self._nats.walk(COMMITS, self._subject, position, self.sequence):
            if (entry := _decode(stored.data)).previous != position:
                break
            if entry.writer != writer:  # the owner before it may have died in the middle of a commit
                writer, parts = entry.writer, []
            if entry.part:
                parts.append(entry.part)
                if entry.part.file_bytes:
                    write_commit(file, parts)
                    parts = []
            position = stored.sequence
            yield stored
        if position != self.sequence:
            raise Unreachable("NATS lacks one of the hub's commits")

    def discard_before(self, sequence: int, snapshot: str) -> None:
        """What a newer snapshot has made needless. If that fails, the next one or the sweeper sees to it."""
        with suppress(Unreachable):
            self._nats.delete(COMMITS, self._subject, before=sequence)
            snapshots.discard(self._nats, snapshot)


def sweep(nats: JetStream) -> None:
    """Delete the snapshots that a death, an outage or a move has left behind."""
    for name in snapshots.names(nats):
        if _is_needless(nats, name):
            snapshots.discard(nats, name)


def _is_needless(nats: JetStream, name: str) -> bool:
    """Its instance's last entry does not name it, and no later one can."""
    origin = snapshots.Origin.of(name)
    commits = CommitLog.at_end(nats, origin.key)
    if commits.sequence <= origin.after:
        return False
    if commits.base is None:
        return True
    is_superseded = commits.last_writer != origin.writer or commits.base.after >= origin.after
    return is_superseded and commits.base.snapshot != name
