import json

import pytest

from tests.faults.steps import connect


class Hub:
    """A gateway process, as its owner sees it."""

    def __init__(self, server):
        self.server = server
        self.admin = server.token()
        self._clients = []

    def call(self, method, *arguments, **named):
        return self.server.call(self.admin, method, *arguments, **named)

    async def device(self, *topics, name=None, **options):
        token = self.server.token("device", topics=topics, name=name)
        self._clients.append(client := await connect(self.server, token, **options))
        client.token = token

        async def report(topic, payload, **options):
            return await client.publish(
                topic, payload if isinstance(payload, str) else json.dumps(payload), **options
            )

        client.report = report
        return client

    def crash(self):
        self.server.kill()
        self.server.start()

    def sensor(self, sensor_id):
        return next(sensor for sensor in self.call("listSensors") if sensor["sensorId"] == sensor_id)

    def latest(self, sensor_id, metric):
        return self.sensor(sensor_id)["metrics"][metric]["value"]

    def history(self, sensor_id, metric, **options):
        return self.call("getHistory", series={"sensorId": sensor_id, "metric": metric}, **options)[0]

    def values(self, sensor_id, metric):
        return [point["value"] for point in self.history(sensor_id, metric, points=50_000)["points"]]

    def alert_events(self):
        return [event["event"] for event in reversed(self.call("getAlertHistory"))]

    def count(self, view="readings"):
        return self.server.rows(f"SELECT count(*) FROM {view}")[0][0]


@pytest.fixture
async def start_hub(serve):
    hubs = []

    def start(*arguments, **limits):
        env = {f"GATEWAY_LIMITS_{name.upper()}": str(limit) for name, limit in limits.items()}
        hubs.append(Hub(serve(*arguments, env=env)))
        return hubs[-1]

    yield start
    for client in (client for hub in hubs for client in hub._clients):
        await client.close()


@pytest.fixture
def hub(start_hub):
    return start_hub()
