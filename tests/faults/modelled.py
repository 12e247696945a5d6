"""Devices that repeat themselves, report late and have wrong clocks, and a model of what to show."""

import asyncio
import itertools
import json
import time
from collections import Counter

from gateway.times import now_ms

MODELLED_HUB = "modelled"
HOUR_MS = 3_600_000
SECONDS_TO_NOTICE_A_CLOCK = 3


class Device:
    """Its alert fires while its value is above 0."""

    def __init__(self, number, chance):
        self.name = f"{type(self).__name__.lower()}-{number}"
        self.values = []  # of its acknowledged messages
        self._chance = chance
        self._latest = None
        self._unanswered = None
        self._packet_ids = itertools.cycle(range(1, 65536))

    async def live(self, mqtt, web, counts):
        """Until the gateway is killed."""
        self._mqtt, self._counts = mqtt, counts
        self._connected = time.monotonic()
        await web.result("setAlertRule", self.name, "+", "above", 0)
        if self._unanswered:
            await self._send(*self._unanswered, dup=True)
        while True:
            if self._latest is not None and self._is_known():
                await self._check(web)
            await asyncio.sleep(self._chance.uniform(0.05, 0.3))
            await self._act()

    def has_history(self, stored):
        extra = Counter(stored) - Counter(self.values)
        unanswered = Counter([self._unanswered[1]] if self._unanswered else [])
        return not Counter(self.values) - Counter(stored) and not extra - unanswered

    def _is_known(self):
        return True

    async def _report(self, ts, value, *, is_late=False):
        await self._send(ts, value, is_late, packet_id := next(self._packet_ids))
        if self._chance.random() < 0.2:
            await self._publish(ts, value, packet_id, dup=self._chance.random() < 0.5)
            self._counts["duplicates"] += 1

    async def _send(self, ts, value, is_late, packet_id, dup=False):
        self._unanswered = ts, value, is_late, packet_id
        await self._publish(ts, value, packet_id, dup)
        self._unanswered = None
        self.values.append(value)
        if not is_late:
            self._latest = value

    async def _publish(self, ts, value, packet_id, dup):
        payload = json.dumps({"ts": ts, "value": value})
        assert await self._mqtt.publish(self.name, payload, packet_id=packet_id, dup=dup)

    async def _check(self, web):
        (sensor,) = await web.result("listSensors", self.name)
        alerts = await web.result("listAlerts")
        is_firing = any(alert["rule"] == alert["sensorId"] == self.name for alert in alerts)
        shown, expected = (sensor["metrics"]["value"]["value"], is_firing), (self._latest, self._latest > 0)
        assert shown == expected, f"{self.name} shows {shown}, and should show {expected}"
        self._counts["checks against the model"] += 1


class Door(Device):
    """It counts whole seconds, and opens and shuts several times in each."""

    async def _act(self):
        await self._report(int(time.time()), 1 - (self._latest or 0))


class Thermometer(Device):
    """No two of its values are equal."""

    _clock_error = 0
    _clock_set = None  # when, until the gateway must have noticed
    _last_report = 0

    def _is_known(self):
        """A wrong clock shows only in reports that come some time apart, to one run of the gateway."""
        since = self._clock_set and max(self._clock_set, self._connected)
        if since and self._last_report - since > SECONDS_TO_NOTICE_A_CLOCK:
            self._clock_set = None
        return self._clock_set is None

    async def _act(self):
        luck, value = self._chance.random(), self._chance.choice([-1, 1]) * (len(self.values) + 1)
        if luck < 0.15 and self._is_known():
            ts = now_ms() + self._clock_error - self._chance.randrange(120_000, HOUR_MS // 2)
            await self._report(ts, value, is_late=True)
            self._counts["late readings"] += 1
            return
        if luck < 0.18 and self._is_known():
            self._clock_error = self._chance.choice([0, -HOUR_MS, 2 * HOUR_MS, -30 * HOUR_MS])
            self._clock_set = time.monotonic()
            self._counts["clocks set"] += 1
        await self._report(now_ms() + self._clock_error, value)
        self._last_report = time.monotonic()
