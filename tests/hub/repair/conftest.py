import pytest

from gateway.hub.history import History


class Owner:
    """What the owner of a hub in this process does and sees."""

    def __init__(self, start_gateway):
        self._start_gateway = start_gateway

    async def restart(self):
        self.gateway = await self._start_gateway()
        self.call = self.gateway.call

    async def store(self, sensor, pairs, unit=None, metric="value"):
        records = [
            {"sensorId": sensor, "metric": metric, "ts": t, "value": v, "unit": unit} for t, v in pairs
        ]
        await self.call("importReadings", records)

    async def history(self):
        return (await self.gateway.agent()).get_feature(History)

    async def seal(self, before):
        history = await self.history()
        ids = [series.id for sensor in history.catalog.sensors.values() for series in sensor.series.values()]
        await history.janitor.seal(ids, 0, before)
        await history.janitor.pack_sealed(ids, before)

    async def values(self, sensor, metric="value"):
        (answer,) = await self.call("getHistory", {"sensorId": sensor, "metric": metric}, 0, None, 10_000)
        return [point["value"] for point in answer["points"]]

    async def total(self, sensor, start, end, metric="value"):
        (answer,) = await self.call(
            "getStatistics", {"sensorId": sensor, "metric": metric}, start, end, "all"
        )
        return answer["points"][0]

    async def sensors(self):
        return {sensor["sensorId"]: sensor for sensor in await self.call("listSensors")}

    async def stored_rows(self):
        """Of hidden series too."""
        history = await self.history()
        await history.janitor.tidy()
        tables = "chunks", "points", "buckets", "sealed_chunks"
        agent = await self.gateway.agent()
        return sum(agent.sql(f"SELECT count(*) AS n FROM {table}")[0]["n"] for table in tables)


@pytest.fixture
async def owner(start_gateway):
    owner = Owner(start_gateway)
    await owner.restart()
    return owner
