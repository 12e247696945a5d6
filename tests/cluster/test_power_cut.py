"""NATS loses what it had not synced, which is done here by putting an earlier copy of its store back."""

import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from gateway.cluster.jetstream.connection import Unreachable
from gateway.cluster.jetstream.setup import set_up
from gateway.cluster.jetstream.streams import JetStream
from gateway.cluster.recovery.members import MemberList, check_nobody_is_awaited
from gateway.cluster.replication.versions import after_commit, commits_beyond, is_forgotten
from gateway.errors import Moved
from gateway.testing import wait_until
from tests.cluster.rig import PATIENCE
from tests.cluster.test_nats import claim, eventually_works
from tests.support.processes import run_gateway

pytestmark = pytest.mark.timeout(240)

AGENTS = ["--agents", str(Path(__file__).with_name("agents.py"))]


def note_stores(cluster):
    """What a power cut will leave."""
    for server in cluster.servers:
        server.process.send_signal(signal.SIGSTOP)
    for server in cluster.servers:
        shutil.copytree(server.folder / "jetstream", server.folder / "synced")
    for server in cluster.servers:
        server.process.send_signal(signal.SIGCONT)


def cut_power(cluster, *nodes, only=".", until=lambda: True):
    for each in [*cluster.servers, *nodes]:
        each.kill()
    wait_until(until)
    for server in cluster.servers:
        shutil.rmtree(server.folder / "jetstream" / only)
        (server.folder / "synced" / only).rename(server.folder / "jetstream" / only)
        server.start()


def report(cluster, node, *values, hub="default"):
    for value in values:
        record = {"sensorId": "a", "metric": "n", "value": value, "ts": 1_700_000_000_000 + value}
        cluster.call(node, "importReadings", [record], hub=hub)


def values(cluster, node, hub="default"):
    rows = cluster.call(node, "query", "SELECT value FROM readings ORDER BY 1", hub=hub)
    return [row["value"] for row in rows]


def make_token(cluster, name):
    return wait_until(
        lambda: cluster.command("token", "create", name, "--role", "viewer", "--replace").stdout.strip(),
        PATIENCE,
    )


def is_waiting(cluster, node):
    status, body = node.http("/agents/sensor-hub/default/rpc/listSensors", cluster.admin, [])
    assert status == 503, body
    return "waiting up to" in body["error"]


def successor(cluster):
    """A node that has only the stream to go by."""
    cluster.wait_for_recovery()  # a node that stops before then is rightly waited for
    for node in cluster.running:
        node.stop()
    return cluster.node(*AGENTS).start()


@pytest.mark.parametrize(
    ("nats", "owner_is"), [("one_server", "running"), ("one_server", "killed"), ("three_servers", "killed")]
)
def test_what_was_acknowledged_comes_back_with_no_client(request, nats, owner_is):
    cluster = request.getfixturevalue(nats).start(1, *AGENTS)
    (owner,), revoked = cluster.nodes, make_token(cluster, "revoked")
    report(cluster, owner, 1)
    assert owner.http("/agents/diary/gone/rpc/pid", cluster.admin, [])[0] == 200
    note_stores(cluster)
    report(cluster, owner, 2, 3)
    report(cluster, owner, 4, hub="new")
    assert owner.http("/agents/diary/gone/rpc/erase", cluster.admin, [])[0] == 200
    made = make_token(cluster, "made")
    assert cluster.command("token", "revoke", "revoked").returncode == 0
    wait_until(lambda: owner.http("/session", revoked)[0] == 401)

    if owner_is == "running":
        cut_power(cluster)
    else:
        cut_power(cluster, owner)
        with ThreadPoolExecutor() as threads:
            threads.submit(owner.start)
            wait_until(lambda: len(owner.events("node_joined")) == 2, PATIENCE)

    wait_until(lambda: len(owner.events("hub_restored")) == 2 and owner.events("hub_erased_again"), PATIENCE)
    wait_until(lambda: len(owner.events("token_restored")) == 2)
    report(cluster, owner, 5)
    new = successor(cluster)
    assert (values(cluster, new), values(cluster, new, "new")) == ([1, 2, 3, 5], [4])
    assert (new.http("/session", made)[0], new.http("/session", revoked)[0]) == (200, 401)
    assert cluster.hubs_of(new) == {"default", "new"}
    assert "Traceback" not in owner.log


def test_a_snapshot_that_is_lost_while_its_commits_are_not_is_made_again(one_server):
    cluster = one_server.start(1)
    note_stores(cluster)
    report(cluster, owner := cluster.nodes[0], 1)
    cut_power(cluster, only="$G/streams/OBJ_gateway-snapshots")
    wait_until(lambda: owner.events("hub_restored"))
    assert values(cluster, successor(cluster)) == [1]


@pytest.mark.parametrize("first_is", ["running", "restarted", "new", "a former owner"])
def test_a_node_that_is_up_first_waits_for_the_owner(one_server, first_is, tmp_path):
    cluster = one_server.start(2)
    report(cluster, cluster.nodes[0], 1)
    (first,) = cluster.others(owner := cluster.owner())
    note_stores(cluster)
    if first_is == "a former owner":
        first, owner = owner, first
        first.kill()
    report(cluster, owner, 2, 3)
    made = make_token(cluster, "made")  # which also has each node renew its lease
    if first_is == "running":
        cut_power(cluster, owner)
    else:
        cut_power(cluster, owner, first)
        (early := cluster.node() if first_is == "new" else first).start()

    early = first if first_is == "running" else early
    wait_until(lambda: "waiting up to" in str(early.http("/healthz")), PATIENCE)
    assert is_waiting(cluster, early)
    assert "waiting up to" in cluster.command("backup", tmp_path / "short.zip").stderr

    for node in {owner, first} - {early}:
        node.start()
    assert values(cluster, early) == [1, 2, 3]
    wait_until(lambda: early.http("/session", made)[0] == 200)
    assert not any(node.events("hub_diverged") for node in cluster.nodes)


def test_a_node_that_lost_every_server_waits_for_the_owner_though_the_leases_are_whole(one_server):
    """Each stream loses its own end, so the leases need not show that commits have gone."""
    cluster = one_server.start(2)
    report(cluster, cluster.nodes[0], 1)
    (other,) = cluster.others(owner := cluster.owner())
    note_stores(cluster)
    report(cluster, owner, 2)
    cut_power(cluster, owner, only="$G/streams/gateway-commits", until=lambda: other.events("nats_down"))

    wait_until(lambda: "waiting up to" in str(other.http("/healthz")), PATIENCE)
    owner.start()
    assert values(cluster, other) == [1, 2]


def test_an_owner_that_returns_too_late_overwrites_nothing_and_its_readings_are_merged(one_server):
    cluster = one_server.start(1)
    report(cluster, late := cluster.nodes[0], 1)
    note_stores(cluster)
    report(cluster, late, 2, 3, 4, 5, 6)
    cut_power(cluster, late)
    other = cluster.node(env={"GATEWAY_LIMITS_MISSING_NODE_SECONDS": "3"}).start()
    report(cluster, other, 7)
    assert other.events("node_never_returned")

    late.start()
    wait_until(lambda: late.events("diverged_readings_merged"))
    assert values(cluster, other) == [1, 2, 3, 4, 5, 6, 7]
    (diverged,) = late.events("hub_diverged")
    late.stop()
    late.start().stop()
    kept = run_gateway(
        "query", "SELECT max(value) AS last FROM readings", "--json", "--data", diverged["kept_in"]
    )
    assert '"last":6' in kept.stdout.replace(" ", ""), kept.stderr


def test_a_folder_from_an_old_disk_image_replaces_nothing(one_server, tmp_path):
    cluster = one_server.start(1)
    (node,), revoked = cluster.nodes, make_token(cluster, "revoked")
    report(cluster, node, 1)
    node.kill()
    shutil.copytree(node.data, tmp_path / "image")
    report(cluster, node.start(), 2)
    cluster.command("token", "revoke", "revoked")
    cluster.destroy(node)
    (tmp_path / "image").rename(node.data)

    assert values(cluster, node.start()) == [1, 2]
    assert node.http("/session", revoked)[0] == 401
    assert not node.events("hub_diverged") + node.events("token_restored")


def test_a_sequence_number_that_is_given_out_again_does_not_pass_the_fence(one_server):
    with closing(JetStream(one_server.url)) as nats:
        eventually_works(lambda: set_up(nats))
        note_stores(one_server)
        stale, server_id = claim(nats), nats.server_id
        cut_power(one_server)
        wait_until(lambda: nats.server_id not in ("", server_id))
        assert eventually_works(lambda: claim(nats)).sequence == stale.sequence
        with pytest.raises(Moved):
            stale.append(None)


def test_a_node_that_nats_has_forgotten_is_awaited_until_it_has_put_everything_back(one_server):
    with closing(JetStream(one_server.url)) as nats:
        eventually_works(lambda: set_up(nats))
        forgotten = MemberList(nats, "folder", "node", wait_seconds=300)
        forgotten.raise_alarm()
        forgotten.update(lambda node: False, nats.server_id)
        forgotten.leave()
        with pytest.raises(Unreachable, match="waiting up to"):
            check_nobody_is_awaited(nats, 300)
        forgotten.answered = forgotten.me.alarm
        forgotten.leave()
        check_nobody_is_awaited(nats, 300)


@pytest.mark.parametrize("same_server", [True, False])
def test_a_node_that_starts_while_another_looks_for_running_ones_is_not_awaited(one_server, same_server):
    with closing(JetStream(one_server.url)) as nats:
        eventually_works(lambda: set_up(nats))
        first, second = (MemberList(nats, name, name, wait_seconds=300) for name in "ab")
        MemberList(nats, "stopped", "stopped", 300).update(lambda node: False, "an earlier server")

        def any_node_answers():
            was_running = bool(first.me.server)
            first.update(lambda node: True, nats.server_id if same_server else "another server")
            return was_running and not same_server

        second.raise_alarm_if_all_restarted(any_node_answers, has_copies=False)
        check_nobody_is_awaited(nats, 300)


def test_versions_tell_a_longer_history_from_a_different_one():
    def after(writers):
        version = ()
        for writer in writers:
            version = after_commit(version, writer)
        return version

    def beyond_each_other(one, other):
        return commits_beyond(after(one), after(other)), commits_beyond(after(other), after(one))

    assert beyond_each_other("aab", "aab") == (0, 0)
    assert beyond_each_other("aabbc", "a") == (4, 0)
    assert beyond_each_other("aaaaa", "aab") == (3, 1)
    assert beyond_each_other("aa", "") == (2, 0)
    assert is_forgotten(after("aa"), after("aabcdefghi")) and not is_forgotten(after("aa"), after("bbbb"))
