"""What is erased leaves the stream, and the old copies that nodes keep."""

from contextlib import closing

import pytest

from gateway.access import Address
from gateway.cluster.jetstream.setup import COMMIT_SUBJECTS, COMMITS
from gateway.cluster.jetstream.streams import JetStream
from gateway.cluster.replication import snapshots
from gateway.cluster.replication.commit_log import CommitLog, log_key
from gateway.testing import wait_until
from tests.cluster.test_failover import AGENTS, DIARY
from tests.cluster.test_power_cut import report, successor, values

pytestmark = pytest.mark.timeout(240)

SECRET = "open-sesame"


def files_with_secret(node):
    return [file for file in node.data.glob("**/agents/*/*.db*") if SECRET.encode() in file.read_bytes()]


def test_deleted_secrets_leave_the_stream_and_every_copy(one_server):
    cluster = one_server.start(1)
    report(cluster, former := cluster.nodes[0], 1)
    secret = {"sensorId": "door", "metric": "password", "value": SECRET, "ts": 1_700_000_000_000}
    cluster.call(former, "importReadings", [secret])
    report(cluster, owner := successor(cluster), 2)
    owner.stop()
    report(cluster, owner.start(), 3)
    assert files_with_secret(former) and any("previous" in f.parts for f in files_with_secret(owner))

    with closing(JetStream(cluster.url)) as nats:
        nats.wait_until_connected()
        before = CommitLog(nats, log_key(Address("sensor-hub", "default")))
        before.read_last()
        assert len(cluster.call(owner, "deleteSecrets")["found"]) == 1
        assert not files_with_secret(owner)
        wait_until(lambda: before.base.snapshot not in snapshots.names(nats))
        assert nats.next(COMMITS, f"{COMMIT_SUBJECTS}.{before.key}", 0).sequence > before.sequence

    former.start()
    wait_until(lambda: former.events("copy_erased"))
    assert not files_with_secret(former)
    report(cluster, owner, 4)
    owner.stop()
    assert values(cluster, former) == [1, 2, 3, 4]


def test_a_former_owner_erases_its_copy_of_what_was_destroyed_and_keeps_the_rest(one_server):
    cluster = one_server.start(1, *AGENTS)
    report(cluster, former := cluster.nodes[0], 1)
    assert former.http(f"{DIARY}/runSql", cluster.admin, [f"CREATE TABLE t AS SELECT '{SECRET}'"])[0] == 200
    report(cluster, owner := successor(cluster), 2)
    assert owner.http(f"{DIARY}/erase", cluster.admin, [])[0] == 200
    assert files_with_secret(former)

    former.start()
    wait_until(lambda: former.events("copy_erased"))
    assert [file.name for file in former.data.glob("**/agents/*/*.db")] == ["default.db"]
    assert sum(former.http("/status", cluster.admin)[1]["nodes"].values()) == 1
