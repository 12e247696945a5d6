"""An agent that is built from features."""

import sqlite3
from contextlib import closing

import pytest

from gateway import Agent, Feature, Migrations, SensorHub, rpc
from gateway.hub.ingest import Ingest
from gateway.storage.migrations import pending_script
from gateway.testing import eventually


class Log(Feature):
    schema = Migrations("log", ("CREATE TABLE log (line TEXT)", "ALTER TABLE log ADD COLUMN size INTEGER"))

    def __init__(self, agent: Agent):
        self._agent = agent

    def add(self, line: str):
        self._agent.sql("INSERT INTO log VALUES (?, ?)", line, len(line))

    def on_publish(self, message):
        self.add(message.topic)

    @rpc(access="read")
    def lines(self) -> list[str]:
        return [row["line"] for row in self._agent.sql("SELECT line FROM log")]


class Kettle(Feature):
    def __init__(self, agent: Agent, log: Log):
        self._agent = agent
        self._log = log

    def live_state(self):
        return {"boiling": bool(self._agent.list_schedules())}

    @rpc
    def boil(self, seconds: int) -> None:
        self._agent.schedule(seconds, self.finish, "tea")

    def finish(self, drink: str):
        self._log.add(drink)


class Kitchen(Agent, features=[Log, Kettle]):
    initial_state = {}  # noqa: RUF012


async def test_features_have_tables_methods_hooks_and_schedules_that_outlast_a_restart(start_gateway, clock):
    path = "/agents/kitchen/home"
    gateway = await start_gateway(Kitchen)
    await (await gateway.mqtt(path)).publish("door", "1")
    await (await gateway.client(path)).call("boil", 180)

    gateway = await start_gateway(Kitchen)
    client = await gateway.client(path)
    assert client.state == {"boiling": True}
    await gateway.hibernate()
    await gateway.pass_time(minutes=3)
    assert await client.call("lines") == ["door", "tea"]
    assert (await gateway.post("boil", ["soon"], path=path))[0] == 400


async def test_a_subclass_adds_features_and_overrides_their_methods(start_gateway):
    class Counts(Feature):
        def __init__(self, ingest: Ingest):
            self.count = 0
            ingest.observers.append(self._add)

        def _add(self, readings, fresh, now):
            self.count += len(readings)

    class Hub(SensorHub, features=[Counts]):
        def on_start(self):
            super().on_start()
            self._store = self._sensors = self._features = {}

        def on_readings(self, readings, now):
            if readings[0].metric == "c":
                self.report_reading("attic", readings[0].value + 273, "k")

        @rpc(access="read")
        def get_time(self) -> int:
            return -super().get_time()

    gateway = await start_gateway(Hub)
    await (await gateway.mqtt()).publish("attic/c", "20")
    await eventually(lambda: len(gateway.readings()) == 2)
    assert {row[1:3] for row in gateway.readings()} == {("c", 20), ("k", 293)}
    assert (await gateway.agent()).get_feature(Counts).count == 2
    assert await gateway.call("getTime") < 0


async def test_a_feature_schedules_itself_as_it_starts(start_gateway, clock):
    class Chime(Feature):
        def __init__(self, agent: Agent, log: Log):
            self._log = log
            agent.schedule_every(3600, self.strike)

        def strike(self):
            self._log.add("bong")

    class Hall(Agent, features=[Log, Chime]): ...

    gateway = await start_gateway(Hall)
    client = await gateway.client("/agents/hall/one")
    await gateway.pass_time(minutes=61)
    assert await client.call("lines") == ["bong"]


async def test_a_subclass_queues_its_readings_and_names_its_tables_freely(start_gateway):
    names = ("sensor_topics", "clock_offsets", "ignored_series", "allowed_series", "withheld_names")

    class Hub(SensorHub):
        schema = ";".join(f"CREATE TABLE IF NOT EXISTS {name} (own TEXT)" for name in names)

        def on_readings(self, readings, now):
            self.queue(self.forward, list(readings))

        def forward(self, readings: list[dict]):
            self.set_state({"last": readings})

    gateway = await start_gateway(Hub)
    await (await gateway.mqtt()).publish("attic/c", "20")
    hub = await gateway.agent()
    expected = {"sensor_id": "attic", "metric": "c", "value": 20, "unit": None, "ts": None, "serial": 0}
    assert await eventually(lambda: hub.state.get("last")) == [expected]
    assert [gateway.rows(f"SELECT own FROM {name}") for name in names] == [[]] * len(names)


def test_migrations_of_one_name_are_refused():
    with closing(sqlite3.connect(":memory:")) as file, pytest.raises(ValueError, match="named 'log'"):
        pending_script(file, (Log.schema, Migrations("log", ("CREATE TABLE other (a)",))))


class Twin(Feature):
    @rpc
    def lines(self) -> None: ...


class Slow(Feature):
    async def on_publish(self, message): ...


@pytest.mark.parametrize(
    ("features", "said"),
    [
        ([Kettle, Log], "log in Kettle.__init__ must be the agent, or a feature that Wrong lists before it"),
        ([Log, Log], "two features named Log"),
        ([Log, Twin], "Log and Twin both have a method lines"),
        ([Slow], "Slow.on_publish must be a plain def"),
        ([dict], "not a subclass of Feature"),
    ],
)
def test_a_mistake_is_named_as_the_class_is_defined(features, said):
    with pytest.raises(TypeError, match=said):

        class Wrong(Agent, features=features): ...
