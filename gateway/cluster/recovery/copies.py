"""A node's own copies of instances, which are synced, and so may have commits that NATS has lost.

A copy goes back into the stream only if it has every commit that the stream has. It passes the same fence
as any commit, so it can never replace one. If both have commits that the other lacks, the copy is kept.
"""

import shutil
import threading
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import msgspec
import structlog

from gateway.access import Address, Tokens
from gateway.cluster.jetstream.streams import JetStream
from gateway.cluster.leases import Leases
from gateway.cluster.recovery.members import MemberList
from gateway.cluster.replication import versions
from gateway.cluster.replication.commit_log import CommitLog, log_key
from gateway.cluster.replication.versions import Version, commits_beyond, count_commits
from gateway.storage import DamagedFile, DataFolder
from gateway.storage.durable import make_private_folder, new_file, sync_folder
from gateway.storage.files import erase_file, explaining, reading

_PREVIOUS = "previous"
DIVERGED = "diverged"
_ERASED = "-erased"  # in place of a copy: the version at which its instance was destroyed

log = structlog.get_logger()


class Copies:
    def __init__(self, folder: DataFolder, nats: JetStream, leases: Leases, members: MemberList) -> None:
        self.folder = folder
        self.served: dict[Address, CommitLog] = {}  # what this process has owned, until another does
        self.locks: defaultdict[Address, threading.Lock] = defaultdict(threading.Lock)
        self._previous = DataFolder(folder.path / _PREVIOUS)
        self._nats = nats
        self._leases = leases
        self._members = members

    def clean_up(self) -> None:
        """At the start, when no file is in use."""
        for address in self.folder.addresses():
            self.set_aside(Address(*address))
        for pattern in ("agents/*/.snapshot*", f"{_PREVIOUS}/agents/*/.snapshot*"):
            for leftover in self.folder.path.glob(pattern):
                shutil.rmtree(leftover)
        for leftover in self.folder.path.glob("agents/*/.*.partial"):
            leftover.unlink()

    def addresses(self) -> set[Address]:
        files = {
            Address(*address) for folder in (self.folder, self._previous) for address in folder.addresses()
        }
        marks = self._previous.path.glob(f"agents/*/*{_ERASED}")
        return files | {_read_mark(mark)[0] for mark in marks}

    def set_aside(self, address: Address) -> None:
        if (file := self.folder.instance_file(*address)).exists():
            _move(file, self._previous, address)
            self._mark(address).unlink(missing_ok=True)

    def note_erased(self, address: Address, version: Version) -> None:
        self.served.pop(address, None)
        mark = self._mark(address)
        make_private_folder(mark.parent)
        self.erase_previous(address)
        mark.unlink(missing_ok=True)
        with suppress(OSError), new_file(mark) as draft:  # erasing must work on a full disk
            draft.write_bytes(msgspec.json.encode((address, version)))

    def erase_previous(self, address: Address) -> None:
        if (file := self._previous.instance_file(*address)).exists():
            erase_file(file)

    def erase_if_outdated(self, address: Address) -> None:
        """A copy from before its instance was destroyed, or had secrets erased, on another node."""
        with self.locks[address], suppress(DamagedFile):
            if address not in self.served and (file := self._file_of(address)):
                commits = CommitLog.at_end(self._nats, log_key(address))
                if commits.erased_at and count_commits(_version_of(file)) < commits.erased_at:
                    erase_file(file)
                    self.erase_previous(address)
                    log.info("copy_erased", hub=str(address))

    def is_in_stream(self, address: Address, version: Version) -> bool:
        commits = CommitLog.at_end(self._nats, log_key(address))
        return (
            bool(commits.base) and not commits_beyond(version, commits.version) and commits.can_be_rebuilt()
        )

    def reconcile(self, address: Address) -> None:
        """With its lock held, and its file not in use. Raises Moved if the stream grows meanwhile."""
        commits = CommitLog.at_end(self._nats, log_key(address))
        if file := self._file_of(address):
            try:
                with explaining(file):
                    self._reconcile_file(address, file, commits)
            except DamagedFile as damage:
                log.warning("copy_damaged", hub=str(address), error=damage.flaw)
        elif (mark := self._mark(address)).exists():
            version = _read_mark(mark)[1]
            if version != commits.version and not commits_beyond(commits.version, version):
                commits.erase(version, then=lambda: self._leases.remove(address))
                log.warning("hub_erased_again", hub=str(address))

    def _reconcile_file(self, address: Address, file: Path, commits: CommitLog) -> None:
        mine = _version_of(file)
        extra = commits_beyond(mine, commits.version)
        if mine and not commits_beyond(commits.version, mine):
            if extra or not commits.can_be_rebuilt():
                commits.append(commits.upload(file, commits.sequence), version=mine)
                log.warning("hub_restored", hub=str(address), commits=extra)
        # An owner that dies or is fenced out can leave one commit that it never acknowledged.
        elif extra and (
            self._members.me.was_missed or (extra > 1 and not versions.is_forgotten(mine, commits.version))
        ):
            kept = DataFolder(self.folder.path / DIVERGED / f"{time.strftime('%Y%m%d-%H%M%S')}-{mine[-1][0]}")
            _move(file, kept, address)
            log.error("hub_diverged", hub=str(address), commits=extra, kept_in=str(kept.path))
        if commits.base:
            self._leases.announce(address)

    def _file_of(self, address: Address) -> Path | None:
        """The newer, if it has two copies."""
        files = (folder.instance_file(*address) for folder in (self.folder, self._previous))
        return next(filter(Path.exists, files), None)

    def _mark(self, address: Address) -> Path:
        return Path(f"{self._previous.instance_file(*address)}{_ERASED}")


def _version_of(file: Path) -> Version:
    with reading(file) as connection:
        return versions.read(connection)


def _read_mark(mark: Path) -> tuple[Address, Version]:
    return msgspec.json.decode(mark.read_bytes(), type=tuple[Address, Version])


def _move(file: Path, folder: DataFolder, address: Address) -> None:
    kept = folder.instance_file(*address)
    make_private_folder(kept.parent)
    if not folder.access_file.exists():
        Tokens(folder).close()  # which makes it a data folder that commands can read
    if kept.exists():  # a log by itself is this file's own, from a move that was cut short
        erase_file(kept)
    for suffix in ("-wal", ""):
        if (source := Path(f"{file}{suffix}")).exists():
            source.rename(f"{kept}{suffix}")
    sync_folder(kept.parent)
    erase_file(file)
