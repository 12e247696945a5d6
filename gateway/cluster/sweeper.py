"""Deleting the snapshots that a death, an outage or a move has left behind."""

from gateway.cluster import snapshots
from gateway.cluster.commit_log import CommitLog
from gateway.cluster.jetstream import JetStream
from gateway.cluster.snapshots import Origin


class Sweeper:
    def __init__(self, nats: JetStream) -> None:
        self._nats = nats
        self._unfinished: dict[str, int] = {}

    def sweep(self) -> None:
        """Call it minutes apart: an upload that has not grown since the last call counts as cut short."""
        nats = self._nats
        unfinished = snapshots.uploads(nats)
        for name in snapshots.names(nats):
            unfinished.pop(snapshots.chunks_of(nats, name) or "", None)
            if self._is_needless(name):
                snapshots.discard(nats, name)
        for subject, _ in unfinished.items() & self._unfinished.items():
            nats.purge(snapshots.STREAM, subject)
        self._unfinished = unfinished

    def _is_needless(self, name: str) -> bool:
        """The last entry does not name it, and no later one can."""
        origin = Origin.of(name)
        commits = CommitLog(self._nats, origin.key)
        last = commits.read_last()
        if last is None or commits.sequence <= origin.after:
            return False
        if last.base is None:
            return True
        has_lost_its_turn = last.writer != origin.writer or last.base.after >= origin.after
        return has_lost_its_turn and last.base.snapshot != name
