import random

import msgspec

from tests.agents.examples import ROOM, Counter


class Mirror:
    """A client that keeps a copy of the state from patches."""

    def __init__(self, client, state):
        self.client, self.state, self.whole_frames = client, state, 0

    @classmethod
    async def of(cls, gateway, *path):
        client = await gateway.web(*path, patches="true")
        return cls(client, await client.greeting())

    async def step(self):
        frame = await self.client.receive()
        if frame["type"] == "cf_agent_state":
            self.state, self.whole_frames = frame["state"], self.whole_frames + 1
        for change in frame.get("changes", ()):
            *parents, last = change["path"]
            place = self.state
            for key in parents:
                place = place[key]
            if "value" in change:
                place[last] = change["value"]
            else:
                place.pop(last, None)
        return frame

    async def catch_up(self, agent):
        while self.state != msgspec.to_builtins(agent.state):
            await self.step()


async def test_a_patch_holds_only_the_sensor_that_changed(gateway):
    await gateway.call("reportReadings", [{"sensorId": name, "value": 1} for name in "abc"])
    mirror = await Mirror.of(gateway)
    await gateway.call("reportReading", "b", 2)
    (change,) = (await mirror.step())["changes"]
    assert change["path"] == ["sensors", "b"] and change["value"]["metrics"]["value"]["value"] == 2


async def test_patches_add_up_to_the_state_whatever_happens(gateway):
    hub, mirror, chance = await gateway.agent(), await Mirror.of(gateway), random.Random(5)
    device, writer = await gateway.mqtt(), await gateway.web(protocol="false")
    await gateway.call("setAlertRule", name="High", sensor="#", condition="above", threshold=5)
    for step in range(1, 151):
        name, number = chance.choice("abc"), chance.randrange(10)
        await chance.choice(
            [
                lambda name, number: device.publish(name, str(number)),
                lambda name, number: device.publish(name, f'{{"ts": 5, "value": {number}}}'),
                lambda name, number: device.publish(f"{name}/availability", "offline"),
                lambda name, number: gateway.post("setLabel", [name, str(number)]),
                lambda name, number: gateway.post("setUnit", [name, "value", str(number)]),
                lambda name, number: gateway.post("deleteSensor", [name]),
                lambda name, number: gateway.post("acknowledgeAlert", ["High"]),
                lambda name, number: gateway.post(
                    "importReadings",
                    [[{"sensorId": name, "metric": "old", "value": number, "ts": 10**12 + number}]],
                ),
                lambda name, number: writer.send(type="cf_agent_state", state={name: number, "kept": None}),
            ]
        )(name, number)
        if step % 5 == 0:
            await writer.everything_so_far()
            await mirror.catch_up(hub)
    assert mirror.whole_frames == 0


async def test_a_client_that_falls_behind_gets_the_whole_state_again(start_gateway):
    gateway = await start_gateway(Counter)
    counter, mirror = await gateway.agent("counter", "room"), await Mirror.of(gateway, ROOM)
    transport = mirror.client.socket._response.connection.transport
    transport.pause_reading()
    for count in range(100):
        counter.set_state(counter.state | {f"key{count}": True, "padding": str(count) * 200_000})
        await counter.database.flush()
    transport.resume_reading()
    await mirror.catch_up(counter)
    assert mirror.whole_frames

    counter.set_state(["no longer an object"])
    await mirror.catch_up(counter)
