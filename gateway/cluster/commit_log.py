"""One instance's commits, as one subject of a replicated stream.

Each entry is accepted only directly after the one that its writer last saw. A new owner begins with an
entry of its own, so from then on the old owner can append nothing, and so acknowledge nothing.

Each entry also names the snapshot that the entries build on. So the last one says how to rebuild the
file, and a snapshot takes effect through the same fence as a commit.
"""

import secrets
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import msgspec
from msgspec import Struct

from gateway.access import Address
from gateway.cluster import snapshots
from gateway.cluster.connection import Conflict, Unreachable
from gateway.cluster.founding import COMMIT_SUBJECTS, COMMITS
from gateway.cluster.jetstream import JetStream, Stored, key_of
from gateway.cluster.wal import Part, write_commit
from gateway.errors import Moved


class Base(Struct, array_like=True, frozen=True):
    snapshot: str
    after: int  # the sequence number of an entry. The snapshot holds at least all commits up to it.


class Entry(Struct, array_like=True):
    writer: str  # one owner, for as long as it holds the instance
    previous: int  # the sequence number of the entry before it
    base: Base | None  # None: the instance has been erased
    part: Part | None  # None: a new owner, or a commit that changed nothing


_decode = msgspec.msgpack.Decoder(Entry).decode


def log_key(address: Address) -> str:
    return key_of("/".join(address))


class CommitLog:
    def __init__(self, nats: JetStream, key: str, writer: str | None = None) -> None:
        self.key = key
        self.writer = writer or secrets.token_hex(8)
        self.sequence = 0  # of the last entry that is known here
        self.base: Base | None = None
        self._nats = nats
        self._subject = f"{COMMIT_SUBJECTS}.{self.key}"

    def read_last(self) -> Entry | None:
        stored = self._nats.last(COMMITS, self._subject)
        entry = _decode(stored.data) if stored else None
        self.sequence, self.base = stored.sequence if stored else 0, entry.base if entry else None
        return entry

    def append(self, base: Base | None, part: Part | None = None) -> None:
        """After Unreachable, call it again with the same. Raises Moved if another owner has written."""
        data = msgspec.msgpack.encode(Entry(self.writer, self.sequence, base, part))
        try:
            self.sequence = self._nats.append(self._subject, data, after=self.sequence)
        except Conflict:
            last = self._nats.last(COMMITS, self._subject)
            if last is None or last.data != data:  # else it arrived before, and only the answer was lost
                raise Moved("The hub has moved to another node") from None
            self.sequence = last.sequence
        self.base = base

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
