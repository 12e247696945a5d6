"""A node whose disk is failing or full, or has damaged a copy."""

import asyncio
import os
import resource

import psutil
import pytest

from gateway.testing import wait_until
from gateway.testing.process import GATEWAY
from tests.cluster.test_failover import AGENTS, DIARY, dial, losing_nothing
from tests.cluster.test_power_cut import report, successor, values
from tests.faults.steps import SLEEPY, problems
from tests.support.programs import require

pytestmark = pytest.mark.timeout(240)


def limit_files(node, size):
    """Writes past this fail, as on a full disk. Its log is shorter."""
    resource.prlimit(node.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


async def test_a_failing_node_hands_its_hubs_over_and_takes_none_until_it_is_well(one_server):
    cluster = one_server.start(2)
    async with losing_nothing(cluster) as fleet:
        (well,) = cluster.others(failing := cluster.owner())
        limit_files(failing, 40_000)
        await asyncio.to_thread(cluster.owner, among=[well])
        await fleet.goes_on()
    assert "cannot write to disk" in problems(failing)
    for hub in "abc":
        report(cluster, failing, 1, hub=hub)
    assert cluster.hubs_of(well) == {"default", *"abc"}

    limit_files(failing, resource.RLIM_INFINITY)
    wait_until(lambda: not problems(failing))
    report(cluster, well, 1, hub="d")
    assert cluster.owner("d") is failing
    assert not failing.events("hub_diverged") and "Traceback" not in failing.log


@pytest.mark.parametrize("fault", ["error=EIO", "delay_enter=200s"])
async def test_a_node_whose_syncs_fail_or_hang_hands_its_hubs_over(one_server, tmp_path, fault):
    """Only calls on a file named `failing` are affected, so renaming the hub's log starts the fault."""
    cluster, failing, calls = one_server.start(0), tmp_path / "failing", "fsync,fdatasync"
    strace = [require("strace"), "-f", "--seccomp-bpf", "-o", os.devnull, "-P", str(failing)]
    strace += ["-e", f"trace={calls}", "-e", f"inject={calls}:{fault}"]
    old = cluster.node(command=[*strace, *GATEWAY], env={"GATEWAY_LIMITS_HUNG_COMMIT_SECONDS": "5"}).start()
    (traced,) = psutil.Process(old.process.pid).children()
    try:
        report(cluster, old, 1)
        device, well = await dial(old, cluster.admin), cluster.node().start()
        old.file().with_suffix(".db-wal").rename(failing)
        await device.send_publish("a/n", "2", qos=1)

        assert cluster.owner(among=[well]) and old.events("node_disk_failing")
        assert await device.receive() is None  # closed, with no acknowledgement
        report(cluster, old, 3)
        assert values(cluster, well) == [1, 3]
    finally:
        traced.kill()


async def test_with_no_node_to_take_them_a_failing_one_serves_reads_until_one_comes(one_server):
    cluster = one_server.start(1)
    report(cluster, node := cluster.nodes[0], 1)
    device = await dial(node, cluster.admin)
    limit_files(node, 40_000)
    await device.send_publish("a/n", "2", qos=1)
    wait_until(lambda: node.events("node_disk_failing"))
    assert values(cluster, node) == [1]
    assert await device.until_pong() == []

    new = cluster.node().start()
    report(cluster, node, 3)
    assert cluster.owner(among=[new]) and values(cluster, new) == [1, 3]


def test_a_hub_goes_on_from_a_node_that_cannot_store_its_copy(one_server):
    cluster = one_server.start(1)
    report(cluster, old := cluster.nodes[0], 1)
    failing = cluster.node().start()
    limit_files(failing, 40_000)
    old.stop()
    wait_until(lambda: failing.events("node_disk_failing"))
    assert values(cluster, old.start()) == [1]


def spoil(file, start):
    with file.open("r+b") as opened:
        opened.seek(start)
        opened.write(b"\xff" * (file.stat().st_size - start))


@pytest.mark.parametrize("state", ["awake", "asleep", "stopped"])
def test_a_damaged_copy_is_rebuilt_from_the_stream(one_server, state):
    cluster = one_server.start(1, env=SLEEPY if state == "asleep" else {})
    report(cluster, node := cluster.nodes[0], 1, 2)
    if state == "asleep":
        wait_until(lambda: not node.http("/status", cluster.admin)[1]["awake"])
    elif state == "stopped":
        node.stop()
    spoil(node.file(), 4096 if state != "awake" else 0)
    if state == "awake":
        spoil(node.file().with_suffix(".db-wal"), 32)
    elif state == "stopped":
        node.start()

    assert values(cluster, node) == [1, 2]
    report(cluster, node, 3)
    wait_until(lambda: not problems(node))
    assert values(cluster, successor(cluster)) == [1, 2, 3]


def test_damage_that_nothing_has_read_stays_out_of_a_snapshot(one_server):
    cluster = one_server.start(1, *AGENTS)
    (node,) = cluster.nodes

    def run(node, statement):
        def attempt():
            status, body = node.http(f"{DIARY}/runSql", cluster.admin, [statement])
            return status == 200 and body

        return wait_until(attempt)["result"]

    run(node, "CREATE TABLE old AS SELECT 'intact' AS word")
    (table,) = run(node, "SELECT rootpage FROM sqlite_master WHERE name = 'old'")
    run(node, "CREATE TABLE busy (id INTEGER PRIMARY KEY, data)")
    for number in range(40):
        run(node, "REPLACE INTO busy VALUES (1, randomblob(1000000))")
        if number == 8:  # the log has been moved into the file
            with node.file("mine", "diary").open("r+b") as file:
                file.seek((table["rootpage"] - 1) * 4096)
                file.write(b"\xff" * 4096)
    assert run(successor(cluster), "SELECT word FROM old") == [{"word": "intact"}]
