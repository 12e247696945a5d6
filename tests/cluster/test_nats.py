"""The parts that speak to NATS, with real servers and no gateway."""

import random
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest
import zstandard

from gateway.cluster.jetstream.connection import Unreachable
from gateway.cluster.jetstream.setup import COMMIT_SUBJECTS, COMMITS, SNAPSHOTS, set_up
from gateway.cluster.jetstream.streams import JetStream, key_of
from gateway.cluster.replication import snapshots
from gateway.cluster.replication.commit_log import CommitLog, sweep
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
        eventually_works(lambda: set_up(nats))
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
    old = CommitLog(nats, "hub")

    def after_sweep():
        sweep(nats)
        return snapshots.names(nats)

    old.upload(file, 0)  # a first attempt
    old.append(first := old.upload(file, 0))
    waiting = old.upload(file, old.sequence)
    old.append(first)
    assert after_sweep() == {first.snapshot, waiting.snapshot}

    new = claim(nats)
    nats.append(f"$O.{SNAPSHOTS}.C.{key_of(f'hub.{old.writer}.{old.sequence}.cutshort')}", b"a chunk")
    assert after_sweep() == {first.snapshot}
    new.append(second := new.upload(file, new.sequence))
    assert after_sweep() == {second.snapshot}
    as_any_client_gets_it = nats.run(nats.run(nats.api.object_store(SNAPSHOTS)).get(second.snapshot)).data
    assert zstandard.decompress(as_any_client_gets_it, 2**26)[100:] == file.read_bytes()[100:]

    new.append(None)
    assert after_sweep() == set()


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


def test_a_server_that_restarts_after_a_hub_was_tidied_still_has_the_other_hubs(three_servers, file):
    with closing(JetStream(three_servers.url)) as nats:
        eventually_works(lambda: set_up(nats))
        quiet, busy = CommitLog(nats, "quiet"), CommitLog(nats, "busy")
        quiet.append(quiet.upload(file, 0))
        busy.append(first := busy.upload(file, 0))
        busy.append(first)
        busy.append(busy.upload(file, busy.sequence))
        busy.discard_before(busy.sequence, first.snapshot)

    def messages(server):
        streams = server.streams()
        return [streams[name]["state"]["messages"] for name in (COMMITS, snapshots.STREAM) if name in streams]

    server = three_servers.servers[0]
    wait_until(lambda: messages(server) == [2, 4])
    server.kill()
    server.start()
    wait_until(lambda: server.streams().get(COMMITS, {}).get("cluster", {}).get("leader"), PATIENCE)
    entries, objects = messages(server)
    assert entries >= 2 and objects >= 4  # a deleted one may return, which only takes up room


def test_a_walk_gives_each_of_a_subjects_messages_once_however_they_lie_among_others(nats):
    chance, mine = random.Random(1), []
    for share in (1, 0.02, 0.9, 0, 0.3):
        for _ in range(200):
            is_mine = chance.random() < share
            data = bytes(400_000 if chance.random() < 0.05 else 1)
            sequence = nats.append(f"{COMMIT_SUBJECTS}.{'mine' if is_mine else 'other'}", data)
            mine += [sequence] * is_mine
    for first, last in ((0, len(mine) - 1), (150, 210), (7, 7)):
        walked = nats.walk(COMMITS, f"{COMMIT_SUBJECTS}.mine", mine[first], mine[last])
        assert [stored.sequence for stored in walked] == mine[first + 1 : last + 1]
