"""From a single node into a cluster, and out again."""

import hashlib
import subprocess
import sys

from tests.cluster.rig import Cluster
from tests.support.processes import run_gateway
from tests.support.programs import require


def single_node(cluster, *hubs):
    """A data folder with a reading in each hub, as `kill -9` left it. Its next start is as a node."""
    node = cluster.node()
    as_node, node.arguments = node.arguments, []
    token = node.start().token(name=f"owner of {node.folder.name}")
    for hub in hubs:
        node.call(token, "reportReading", hub, 1, hub=hub)
    node.kill()
    node.arguments = as_node
    return node, token


def serve_once(node, *arguments):
    return run_gateway("serve", "--data", node.data, "--port", 0, "--mqtt-port", 0, *arguments)


def test_a_folder_joins_whole_and_a_backup_restores_to_a_single_node(one_server, serve, tmp_path):
    cluster, hubs = one_server.start(1), ["default", "Shed", "a%20b"]
    (other,) = cluster.nodes
    joiner, token = single_node(cluster, *hubs)
    joiner.start()
    joiner.stop()
    for hub in hubs:
        other.call(token, "reportReading", hub, 2, hub=hub)

    backup = cluster.command("backup", tmp_path / "all.zip")
    assert backup.returncode == 0, backup.stderr
    alone = serve()
    alone.stop()
    alone.data = tmp_path / "restored"
    assert run_gateway("restore", tmp_path / "all.zip", "--data", alone.data).returncode == 0
    alone.start()
    for hub in hubs:
        rows = alone.call(token, "query", "SELECT sensor_id, value FROM readings ORDER BY 2", hub=hub)
        assert rows == [{"sensor_id": hub, "value": value} for value in (1, 2)]
    assert alone.http("/session", cluster.admin)[0] == 200


def test_a_folder_that_clashes_is_refused_untouched(one_server):
    cluster = one_server.start(1)
    cluster.nodes[0].call(cluster.admin, "reportReading", "a", 1)
    joiner, token = single_node(cluster, "default", "shed")
    joiner.token(name="admin")
    before = hashlib.sha256(joiner.file().read_bytes()).digest()

    refused = serve_once(joiner, "--cluster", cluster.url)

    assert "already has the token admin, the hub default" in refused.stderr
    assert hashlib.sha256(joiner.file().read_bytes()).digest() == before
    assert cluster.nodes[0].http("/session", cluster.admin)[1]["hubs"] == ["default"]
    joiner.arguments = []
    assert joiner.start().call(token, "listSensors", hub="shed")[0]["sensorId"] == "shed"


def test_a_members_copies_are_never_taken_for_the_truth_and_never_thrown_away(one_server, tmp_path):
    cluster = one_server.start(1)
    (node,) = cluster.nodes
    node.call(cluster.admin, "reportReading", "a", 1)
    node.kill()

    for command in (["serve"], ["sensors"], ["token", "list"], ["backup", tmp_path / "stale.zip"]):
        assert "belongs to a cluster" in run_gateway(*command, "--data", node.data).stderr
    (tmp_path / "other").mkdir()
    with Cluster(require("nats-server"), tmp_path / "other", servers=1) as other:
        assert "another cluster" in serve_once(node, "--cluster", other.url).stderr

    node.start().stop()
    rescued = run_gateway(
        "query", "SELECT sensor_id FROM readings", "--json", "--data", node.data / "previous"
    )
    assert '"a"' in rescued.stdout, rescued.stderr


def test_a_wrong_password_is_named_and_not_shown(tmp_path):
    login = ["--user", "gateway", "--pass", "right"]
    with Cluster(require("nats-server"), tmp_path, servers=1, nats_arguments=login) as cluster:
        plain = cluster.url
        cluster.url = plain.replace("//", "//gateway:right@")
        (node,) = cluster.start(1).nodes
        assert "right" not in node.log + node.banner
        refused = run_gateway("token", "list", "--cluster", plain.replace("//", "//gateway:hunter2@"))
        assert "NATS refuses" in refused.stderr and "hunter2" not in refused.stderr


def test_a_single_node_never_imports_nats():
    check = "import sys, gateway.cli, gateway.server.process; sys.exit('nats' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
