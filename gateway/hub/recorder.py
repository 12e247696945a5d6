"""The core of a hub: the one way by which readings get in, and the state that follows from them."""

import asyncio
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, ClassVar

from gateway.agents import Agent, get_current_agent, rpc
from gateway.errors import Forbidden, OverLimit
from gateway.hub import sensors
from gateway.hub.history import ageing
from gateway.hub.history import schema as history
from gateway.hub.history.janitor import Janitor
from gateway.hub.history.store import ReadingStore, Sender
from gateway.hub.readings import Reading
from gateway.hub.reports import Name, Report, ReportedValue, Time, Unit, to_reading
from gateway.hub.sensors import Impressions, Sensors
from gateway.storage import StorageError
from gateway.times import now_ms

SILENCE_CHECK_SECONDS = 2.0
BACKLOG_MS = 300_000

# Gets live readings, those of them that `on_readings` gets, and the time.
Observer = Callable[[Sequence[Reading], Sequence[Reading], int], None]


class Recorder(Agent):
    initial_state: ClassVar[Any] = {}
    schema = f"{history.SCHEMA}; {ageing.SCHEMA}; {sensors.SCHEMA}"

    def on_start(self) -> None:
        self._most_readings = self.limits.readings_per_message
        self._observers: list[Observer] = []
        if getattr(self.on_readings, "__func__", None) is not Recorder.on_readings:
            self._observers.append(self._call_on_readings)
        self._store = ReadingStore(self.database, self.limits, _current_sender)
        self._sensors = Sensors(
            self.database,
            self.keep("sensors", Impressions),
            self._store.load_newest(),
            now_ms(),
            self.live_state_notifier("sensors"),
            lambda: self.clock.time() - self.clock.monotonic(),
        )
        date = self.keep("retention_date", lambda: ageing.RetentionDate(self.database, self.clock.monotonic))
        self._janitor = Janitor(self.database, self._store, self.settings.retention, date)
        self.run_in_background(self._janitor.run, self._tidying_failed, keeps_awake=False)
        self.run_in_background(self._watch_for_silence, keeps_awake=False)

    def wake_after(self) -> float:
        # With nobody watching, presence can wait for the next waking.
        is_watched = any(map(self.is_connection_protocol_enabled, self.get_connections()))
        presence = self._sensors.seconds_to_next_change(now_ms()) if is_watched else math.inf
        return min(presence, self._janitor.seconds_to_next_round)

    def live_state(self) -> dict[str, Any]:
        return {"sensors": self._sensors.by_id}

    def on_readings(self, readings: Sequence[Reading], now: int) -> None:
        """Gets live readings that have become the latest of their series, in the commit that stores them.

        Those that are late, repeated, imported or part of a backlog are left out. A `ts` of None
        means `now`.
        """

    def on_sensor_deleted(self, sensor_id: str) -> None:
        """Runs in the commit that deletes it."""

    @rpc(access="report")
    def report_reading(
        self,
        sensor_id: Name,
        value: ReportedValue,
        metric: Name = "value",
        ts: Time | None = None,
        unit: Unit | None = None,
    ) -> dict[str, int]:
        """Store one reading. `ts` is in Unix milliseconds, and defaults to now."""
        now = now_ms()
        self._check_may_report(sensor_id)
        self._record([to_reading(sensor_id, value, metric, ts, unit, now)], now)
        return {"accepted": 1}

    @rpc(access="report")
    def report_readings(self, readings: list[Report]) -> dict[str, int]:
        """Store many readings: all of them, or none."""
        self._check_count(readings)
        for sensor_id in dict.fromkeys(report.sensor_id for report in readings):
            self._check_may_report(sensor_id)
        now = now_ms()
        self._record([report.to_reading(now) for report in readings], now)
        return {"accepted": len(readings)}

    def _check_may_report(self, sensor_id: str) -> None:
        if (grant := get_current_agent().grant) and not grant.covers(sensor_id):
            raise Forbidden(f"This token may not report for {sensor_id!r}")

    def _record(self, readings: Sequence[Reading], now: int) -> None:
        """Live readings, from calls and MQTT messages alike."""
        self._store.add(readings, now)
        fresh = self._sensors.heard(readings, now)
        if self._observers:
            fresh = _without_backlog(fresh, now)
            for observe in self._observers:
                observe(readings, fresh, now)

    def _call_on_readings(self, _: Sequence[Reading], fresh: Sequence[Reading], now: int) -> None:
        if fresh:
            self.on_readings(fresh, now)

    def _record_past(self, readings: Sequence[Reading]) -> None:
        """Readings from a file, each with its time. They change no presence and raise no alert."""
        self._check_count(readings)
        now = now_ms()
        self._store.add(readings, now)
        self._sensors.add_past(readings, now)

    def _check_count(self, readings: Sequence[object]) -> None:
        if len(readings) > self._most_readings:
            raise OverLimit(f"A message holds at most {self._most_readings} readings")

    async def _catch_up(self) -> None:
        """Let a read see everything that the state has shown, unless the disk is failing."""
        with suppress(StorageError):
            await self.database.flush()

    def _tidying_failed(self, error: Exception) -> None:
        self.log.error("tidying_failed", error=str(error))

    async def _watch_for_silence(self) -> None:
        while True:
            await asyncio.sleep(SILENCE_CHECK_SECONDS)
            self._sensors.check_silence(now_ms())


def _current_sender() -> Sender:
    _, connection, _, grant = get_current_agent()
    return Sender(grant.name if grant else None, connection.id if connection and connection.is_mqtt else None)


def _without_backlog(fresh: list[Reading], now: int) -> list[Reading]:
    """What a device buffered during an outage is history, all but the last of each series."""
    for reading in fresh:
        if reading.ts is not None:
            break
    else:
        return fresh
    last = {(reading.sensor_id, reading.metric): reading for reading in fresh}
    return [r for r in fresh if (r.ts or now) > now - BACKLOG_MS or last[r.sensor_id, r.metric] is r]
