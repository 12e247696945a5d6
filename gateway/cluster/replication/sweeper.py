"""Deleting the snapshots that a death, an outage or a move has left behind."""

from gateway.cluster.jetstream.streams import JetStream
from gateway.cluster.replication import snapshots
from gateway.cluster.replication.commit_log import CommitLog


def sweep(nats: JetStream) -> None:
    for name in snapshots.names(nats):
        if _is_needless(nats, name):
            snapshots.discard(nats, name)


def _is_needless(nats: JetStream, name: str) -> bool:
    """Its instance's last entry does not name it, and no later one can."""
    origin = snapshots.Origin.of(name)
    commits = CommitLog(nats, origin.key)
    last = commits.read_last()
    if last is None or commits.sequence <= origin.after:
        return False
    if last.base is None:
        return True
    has_lost_its_turn = last.writer != origin.writer or last.base.after >= origin.after
    return has_lost_its_turn and last.base.snapshot != name
