"""Three gateways and three NATS servers, under load, and what can happen to them."""

import asyncio
import itertools
import signal
import sqlite3
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path

import pytest

from gateway.testing import MqttClient, eventually, packets, wait_until
from tests.cluster.rig import PATIENCE

pytestmark = pytest.mark.timeout(240)

AGENTS = ["--agents", str(Path(__file__).with_name("agents.py"))]
DIARY = "/agents/diary/mine/rpc"
WINDOW = 20


async def dial(node, token, client_id="", version=4, **options):
    client = await MqttClient.over_tcp(node.mqtt_port, version)
    return await client.connect(client_id, password=token, **options)


class Fleet:
    """Devices that publish numbers, many at a time, each to whichever node will have it."""

    def __init__(self, cluster):
        self.acknowledged = set()
        self._cluster = cluster
        self._numbers = itertools.count()

    async def device(self, first):
        for node in itertools.islice(itertools.cycle(self._cluster.nodes), first, None):
            with suppress(OSError, TimeoutError, AssertionError):
                async with asyncio.timeout(2):  # the node may be paused
                    client = await dial(node, self._cluster.admin)
                await self._publish(client, f"d{first}/n")
            await asyncio.sleep(0.05)

    async def _publish(self, client, topic):
        try:
            while True:
                numbers = list(itertools.islice(self._numbers, WINDOW))
                for packet_id, number in enumerate(numbers, 1):
                    await client.send_publish(topic, str(number), qos=1, packet_id=packet_id)
                for _ in numbers:
                    self.acknowledged.add(numbers[(await client.expect(packets.PUBACK)).packet_id - 1])
                await asyncio.sleep(0.02)
        finally:
            await client.close()

    async def goes_on(self):
        before = len(self.acknowledged)
        await eventually(lambda: len(self.acknowledged) > before + 10 * WINDOW, PATIENCE)


@asynccontextmanager
async def losing_nothing(cluster):
    fleet = Fleet(cluster)
    devices = [asyncio.create_task(fleet.device(number)) for number in range(6)]
    try:
        await fleet.goes_on()
        yield fleet
        await fleet.goes_on()
    finally:
        for device in devices:
            device.cancel()
    owner = cluster.owner()
    cluster.call(owner, "getTime")
    assert owner.rows("PRAGMA integrity_check") == [("ok",)]
    assert fleet.acknowledged - {value for *_, value in owner.readings()} == set()


async def test_an_owner_dies_with_its_disk_twice(three_servers):
    cluster = three_servers.start(3)
    assert {s["config"]["num_replicas"] for s in cluster.servers[0].streams().values()} == {3}
    async with losing_nothing(cluster) as fleet:
        cluster.destroy(first := cluster.owner())
        await fleet.goes_on()
        await asyncio.to_thread(first.start)
        cluster.destroy(cluster.owner())


async def test_a_paused_owner_acknowledges_nothing_once_it_resumes(three_servers):
    cluster = three_servers.start(3)
    async with losing_nothing(cluster) as fleet:
        old = cluster.owner()
        # A reading, and a command, which changes nothing on disk and must be fenced all the same.
        direct = {topic: await dial(old, cluster.admin) for topic in ("late/n", "lamp/set")}
        old.process.send_signal(signal.SIGSTOP)
        new = await asyncio.to_thread(cluster.owner, among=cluster.others(old))
        await asyncio.to_thread(cluster.call, new, "reportReading", "taken", -1)
        await fleet.goes_on()
        for topic, client in direct.items():
            await client.send_publish(topic, "-2", qos=1)
        old.process.send_signal(signal.SIGCONT)

        assert [await client.receive() for client in direct.values()] == [None, None]
        await eventually(lambda: not cluster.hubs_of(old) and old.http("/healthz")[0] == 200)
        assert (await (await dial(old, cluster.admin)).publish("after/n", "-3")).kind == packets.PUBACK
    assert sorted(value for *_, value in new.readings() if value < 0) == [-3, -1]


async def test_the_nats_leader_dies_and_then_the_owner(three_servers):
    cluster = three_servers.start(3)
    async with losing_nothing(cluster) as fleet:
        leader = cluster.leader()
        leader.kill()
        await fleet.goes_on()
        cluster.destroy(await asyncio.to_thread(cluster.owner))
        await fleet.goes_on()
        leader.start()


async def test_sigterm_hands_over_without_waiting_for_the_lease(one_server):
    cluster = one_server.start(2)
    async with losing_nothing(cluster):
        old = cluster.owner()
        (new,) = cluster.others(old)
        assert await asyncio.to_thread(old.stop) == 0
        assert list(new.http("/status", cluster.admin)[1]["nodes"].values()) == [1]


def test_a_longer_lease_outlasts_a_pause_that_the_usual_one_does_not(one_server):
    cluster = one_server.start(1)
    patient = cluster.node(env={"GATEWAY_LIMITS_LEASE_SECONDS": "60"}).start()
    usual, paused = cluster.nodes[0], cluster.node().start()

    def is_alive_to(node):
        return paused.events("node_joined")[0]["node"] in node.http("/status", cluster.admin)[1]["nodes"]

    wait_until(lambda: is_alive_to(usual) and is_alive_to(patient))
    paused.process.send_signal(signal.SIGSTOP)
    wait_until(lambda: not is_alive_to(usual))
    usual.kill()  # a new node takes 2 s to find both dead, which is well past the usual lease
    late = cluster.node().start()
    wait_until(lambda: len(late.http("/status", cluster.admin)[1]["nodes"]) == 2)
    assert is_alive_to(patient)


async def test_while_nats_is_unreachable_nothing_is_acknowledged(one_server):
    cluster = one_server.start(2)
    async with losing_nothing(cluster):
        owner, (server,) = cluster.owner(), cluster.servers
        device = await dial(owner, cluster.admin)
        server.kill()
        await device.send_publish("lamp/set", "on", qos=1)
        for node in cluster.nodes:
            await eventually(lambda node=node: "NATS is unreachable" in str(node.http("/healthz")))
        status, body = owner.http("/agents/sensor-hub/default/rpc/reportReading", cluster.admin, ["a", -1])
        assert status == 503 and body["error"].startswith("NATS is unreachable")
        assert owner.call(cluster.admin, "listSensors")
        await asyncio.sleep(5)  # longer than a lease
        assert await device.until_pong() == []

        server.start()
        await device.expect(packets.PUBACK)
        await eventually(lambda: all(node.http("/healthz")[0] == 200 for node in cluster.nodes))
        assert cluster.owner() is owner


async def test_everything_survives_and_goes_on_with_no_client(one_server):
    cluster = one_server.start(1, *AGENTS)
    (old,), admin = cluster.nodes, cluster.admin
    subscriber = await dial(old, admin, "sleeper", clean=False)
    await subscriber.subscribe("news/#", qos=1)
    await subscriber.send(packets.disconnect())
    await subscriber.receive()
    await (await dial(old, admin)).publish("news/today", "rain", retain=True)
    old.call(admin, "reportReading", "freezer", -5)
    old.call(admin, "setAlertRule", name="warm", sensor="freezer", condition="above", threshold=-10)
    for statement in (
        "CREATE TABLE dice (roll DEFAULT (random()), at DEFAULT CURRENT_TIMESTAMP, filler)",
        "INSERT INTO dice (filler) VALUES (randomblob(3000000)), (NULL)",
    ):
        assert old.http(f"{DIARY}/runSql", admin, [statement])[0] == 200
    read_dice = ["SELECT roll, at, hex(substr(filler, 2999990)) AS end FROM dice"]
    dice = old.http(f"{DIARY}/runSql", admin, read_dice)
    new = cluster.node(*AGENTS).start()
    old.call(admin, "setAlertRule", name="quiet", sensor="freezer", condition="silent", holdSeconds=3)
    old.http(f"{DIARY}/countIn", admin, [3])

    cluster.destroy(old)

    def stored(query, **where):
        return new.file(**where).exists() and new.rows(query, **where)

    await eventually(lambda: stored("SELECT count(*) FROM alerts_firing") == [(2,)], PATIENCE)
    await eventually(
        lambda: stored("SELECT json FROM agent_state", agent="diary", hub="mine") == [('{"count":1}',)]
    )
    assert new.http(f"{DIARY}/runSql", admin, read_dice) == dice
    subscriber = await dial(new, admin, "sleeper", clean=False)
    assert subscriber.connack.session_present
    assert (await subscriber.expect(packets.PUBLISH)).payload == b"rain"
    newcomer = await dial(new, admin)
    await newcomer.subscribe("news/today")
    assert (await newcomer.expect(packets.PUBLISH)).retain


def test_snapshots_keep_the_stream_short_and_a_sleeping_hub_goes_on(one_server):
    cluster = one_server.start(1, *AGENTS, env={"GATEWAY_LIMITS_IDLE_SECONDS": "0.05"})
    (old,), (server,) = cluster.nodes, cluster.servers

    def run(node, statement):
        status, body = node.http(f"{DIARY}/runSql", cluster.admin, [statement])
        assert status == 200, body
        return body["result"]

    run(old, "CREATE TABLE blobs (id INTEGER PRIMARY KEY, data)")
    for number in range(80):
        run(old, f"REPLACE INTO blobs VALUES ({number % 3}, randomblob(1000000))")
        if number % 20 == 0:
            run(old, "DELETE FROM blobs")
            run(old, "PRAGMA incremental_vacuum")
            wait_until(lambda: not old.http("/status", cluster.admin)[1]["awake"])
    digest = "SELECT id, length(data), hex(substr(data, 500000, 8)) FROM blobs"
    before = run(old, digest)
    wait_until(lambda: not old.http("/status", cluster.admin)[1]["awake"])
    with closing(sqlite3.connect(old.file("mine", "diary"))) as intruder, intruder:
        intruder.execute("DELETE FROM blobs")
    wait_until(lambda: old.http(f"{DIARY}/runSql", cluster.admin, [digest])[0] == 200)
    assert run(old, digest) == before
    wait_until(lambda: server.streams()["gateway-commits"]["state"]["bytes"] < 40_000_000)
    wait_until(lambda: server.streams()["OBJ_gateway-snapshots"]["state"]["bytes"] < 8_000_000)

    new = cluster.node(*AGENTS).start()
    old.stop()
    assert run(new, digest) == before
    assert run(new, "PRAGMA integrity_check") == [{"integrity_check": "ok"}]
