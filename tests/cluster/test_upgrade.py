"""A cluster that was written in format 1.

The archive has NATS 2.9's store, the folder of a node that was restarted once and then killed, and two
tokens. That node had the hubs `default` and `shed` and the diary `mine`, and had destroyed the diary `gone`.
"""

import json
import shutil
import tarfile
from pathlib import Path

import pytest

from gateway.testing import packets, wait_until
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
