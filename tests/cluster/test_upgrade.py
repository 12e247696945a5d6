"""A cluster that was written in format 1.

The archive has NATS 2.9's store, the folder of a node that was restarted once and then killed, and two
tokens. That node had the hubs `default` and `shed` and the diary `mine`, and had destroyed the diary `gone`.
"""

import json
import shutil
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pytest

from gateway.access import Address
from gateway.cluster.jetstream.streams import JetStream
from gateway.cluster.replication.commit_log import CommitLog, log_key
from gateway.hub.history.layout import DAY
from gateway.hub.history.tables import scans, schema
from gateway.storage import Migrations, open_file
from gateway.testing import packets, wait_until
from gateway.times import now_ms
from tests.cluster.rig import PATIENCE, Cluster
from tests.cluster.test_failover import AGENTS, DIARY, dial
from tests.cluster.test_power_cut import cut_power, note_stores, report, successor, values
from tests.support.programs import require

pytestmark = pytest.mark.timeout(240)


@pytest.fixture
def old_cluster(tmp_path):
    with tarfile.open(Path(__file__).with_name("format_1.tar.xz")) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(tmp_path)
    with Cluster(require("nats-server"), tmp_path, servers=1) as cluster:
        tokens = json.loads((tmp_path / "tokens.json").read_text())
        cluster.admin, cluster.revoked = tokens["admin"], tokens["revoked"]
        yield cluster


@pytest.mark.parametrize("has_copies", [True, False])
async def test_it_opens_whole(old_cluster, has_copies):
    cluster, node = old_cluster, old_cluster.node(*AGENTS)
    if not has_copies:
        shutil.rmtree(node.data)
    node.start()

    assert (values(cluster, node), values(cluster, node, "shed")) == ([1, 2, 3], [7, 8])
    assert [rule["name"] for rule in cluster.call(node, "listAlertRules")] == ["warm"]
    assert node.http(f"{DIARY}/runSql", cluster.admin, ["SELECT * FROM notes"])[1]["result"] == [
        {"word": "kept"}
    ]
    assert sum(node.http("/status", cluster.admin)[1]["nodes"].values()) == 3
    assert node.http("/session", cluster.revoked)[0] == 401
    subscriber = await dial(node, cluster.admin)
    await subscriber.subscribe("lamp/set")
    assert (await subscriber.expect(packets.PUBLISH)).payload == b"on"
    assert not node.events("hub_diverged") and "Traceback" not in node.log


def test_its_first_new_commits_are_put_back_after_a_power_cut(old_cluster):
    cluster = old_cluster
    wait_until(cluster.servers[0].streams)
    note_stores(cluster)
    report(cluster, node := cluster.node(*AGENTS).start(), 4)
    cut_power(cluster, node)

    node.start()
    wait_until(lambda: "default" in [event["hub"] for event in node.events("hub_restored")], PATIENCE)
    assert values(cluster, successor(cluster)) == [1, 2, 3, 4]


def put_format_1_hub(cluster, path, points):
    open_file(path, Migrations("history", schema.SCHEMA.steps[:1])).close()
    with closing(sqlite3.connect(path)) as file, file:
        file.execute("PRAGMA user_version = 1")
        file.execute("INSERT INTO series VALUES (1, 'plug', 'power', 'W', NULL)")
        file.executemany("INSERT INTO points VALUES (1, ?, 0, ?, 0, NULL, 0)", points)
    with closing(JetStream(cluster.url)) as nats:
        nats.wait_until_connected()
        commits = CommitLog(nats, log_key(Address("sensor-hub", "default")))
        commits.append(commits.upload(path, after=0))


def test_a_hub_goes_on_packing_its_history_after_a_takeover(one_server, tmp_path):
    cluster, start = one_server.start(0), now_ms() - 3 * DAY
    points = [(start + n * 1000, n % 977 / 10) for n in range(3 * scans.PAGE_READINGS)]
    put_format_1_hub(cluster, tmp_path / "old.db", points)

    first = cluster.node("--agents", str(Path(__file__).with_name("stalled_upgrade.py"))).start()
    cluster.call(first, "listSensors")
    wait_until(lambda: first.events("upgrade_stalled"), PATIENCE)
    assert 0 < first.rows("SELECT count(*) FROM points")[0][0] < len(points)
    late = {"sensorId": "plug", "metric": "power", "value": 5.5, "unit": "W", "ts": start + 500}
    cluster.call(first, "reportReadings", [late])
    points.insert(1, (late["ts"], late["value"]))

    second = cluster.node().start()
    cluster.destroy(first)
    wait_until(lambda: second.events("history_upgraded"), PATIENCE)
    third = cluster.node().start()
    second.stop()
    cluster.call(third, "listSensors")

    assert third.rows("SELECT ts, value FROM readings ORDER BY ts") == points
    assert third.rows("SELECT sum(count) FROM rollups GROUP BY width") == [(len(points),)] * 3
    assert third.rows("SELECT ts FROM points") == [(late["ts"],)]
    assert third.rows("PRAGMA integrity_check") == [("ok",)]
    assert "Traceback" not in first.log + second.log + third.log
