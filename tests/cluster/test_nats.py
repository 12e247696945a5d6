"""The parts that speak to NATS, with real servers and no gateway."""

import io
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest

from gateway.cluster import snapshots
from gateway.cluster.commit_log import CommitLog
from gateway.cluster.founding import SNAPSHOTS, found
from gateway.cluster.jetstream import JetStream, Unreachable
from gateway.cluster.sweeper import Sweeper
from gateway.errors import Moved
from gateway.storage import open_file
from gateway.testing import wait_until
from tests.cluster.rig import PATIENCE, Cluster
from tests.support.programs import require


def eventually_works(work):
    def attempt():
        with suppress(Unreachable):
            return work()

    return wait_until(attempt, PATIENCE)


@pytest.fixture
def nats(one_server):
    with closing(JetStream(one_server.url)) as nats:
        eventually_works(lambda: found(nats))
        yield nats


@pytest.fixture
def file(tmp_path):
    open_file(tmp_path / "hub.db", "CREATE TABLE a (b)").close()
    return tmp_path / "hub.db"


def claim(nats):
    commits = CommitLog(nats, "hub")
    commits.read_last()
    commits.append(commits.base)
    return commits


def test_an_append_whose_answer_was_lost_is_stored_once(nats):
    commits = claim(nats)
    before = commits.sequence
    commits.append(None)
    commits.sequence = before
    commits.append(None)
    assert commits.sequence == before + 1

    claim(nats)
    with pytest.raises(Moved):
        commits.append(None)


def test_the_sweeper_deletes_just_the_snapshots_that_nothing_can_name(nats, file):
    sweeper, old = Sweeper(nats), CommitLog(nats, "hub")

    def after_sweep():
        sweeper.sweep()
        return set(snapshots.names(nats))

    old.upload(file, 0)  # a first attempt
    old.append(first := old.upload(file, 0))
    waiting = old.upload(file, old.sequence)
    old.append(first)
    assert after_sweep() == {first.snapshot, waiting.snapshot}

    new = claim(nats)
    nats.append(f"$O.{SNAPSHOTS}.C.cutshort", b"a chunk")
    assert after_sweep() == {first.snapshot} and len(snapshots.uploads(nats)) == 2
    new.append(second := new.upload(file, new.sequence))
    assert after_sweep() == {second.snapshot} and len(snapshots.uploads(nats)) == 1
    snapshots.download(nats, second.snapshot, copy := io.BytesIO())
    assert copy.getvalue()[100:] == file.read_bytes()[100:]

    new.append(None)
    assert after_sweep() == set() and nats.subjects(snapshots.STREAM, ">") == {}


def test_a_server_that_freezes_with_much_unsent_is_left_for_another(one_server, tmp_path):
    (tmp_path / "other").mkdir()
    with (
        Cluster(require("nats-server"), tmp_path / "other", servers=1) as other,
        closing(JetStream(f"{one_server.url},{other.url}")) as nats,
    ):
        _, port = eventually_works(lambda: nats.server)
        (frozen,) = (server for server in one_server.servers + other.servers if server.port == port)
        frozen.process.send_signal(signal.SIGSTOP)
        threads = ThreadPoolExecutor(30)
        appends = [threads.submit(nats.append, "anything", bytes(500_000)) for _ in range(30)]
        try:
            assert all(isinstance(append.exception(20), Unreachable) for append in appends)
            eventually_works(lambda: nats.server[1] != port)
        finally:
            threads.shutdown(wait=False)
