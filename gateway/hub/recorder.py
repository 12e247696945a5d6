"""The core of a hub: the one way by which readings get in, and the state that follows from them."""

import asyncio
import math
import sqlite3
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import Any, ClassVar

from gateway.agents import Agent, Message, get_current_agent, rpc
from gateway.errors import Forbidden, OverLimit
from gateway.hub import sensors
from gateway.hub.history import ageing
from gateway.hub.history import schema as history
from gateway.hub.history.janitor import Janitor
from gateway.hub.history.masking import mask_settled_texts
from gateway.hub.history.store import ReadingStore
from gateway.hub.history.unconverted import convert_old_readings, find_unconverted
from gateway.hub.ingest import clock_offsets, ignored, ownership
from gateway.hub.ingest.admission import Admission, Refusal, Sender, Shares
from gateway.hub.ingest.repeats import Repeats
from gateway.hub.ingest.runaways import Runaways
from gateway.hub.readings import Reading
from gateway.hub.reports import Name, Report, ReportedValue, Time, Unit, to_reading
from gateway.hub.sensors import Impressions, Sensors
from gateway.storage import Schema, StorageError
from gateway.times import now_ms

SILENCE_CHECK_SECONDS = 2.0
BACKLOG_MS = 300_000

# Gets live readings, those of them that `on_readings` gets, and the time.
Observer = Callable[[Sequence[Reading], Sequence[Reading], int], None]


class Recorder(Agent):
    initial_state: ClassVar[Any] = {}
    schema: ClassVar[Schema] = tuple(
        part.SCHEMA for part in (history, ageing, sensors, clock_offsets, ignored, ownership)
    )
    _last_date_in = staticmethod(ageing.newest_reading)

    def on_start(self) -> None:
        self._most_readings = self.limits.readings_per_message
        self._observers: list[Observer] = []
        if getattr(self.on_readings, "__func__", None) is not Recorder.on_readings:
            self._observers.append(self._call_on_readings)
        self._store = ReadingStore(self.database)
        newest = self._store.load_newest()
        self._sensors = Sensors(
            self.database,
            self.keep("sensors", Impressions),
            newest,
            now_ms(),
            self.live_state_notifier("sensors"),
            lambda: self.clock.time() - self.clock.monotonic(),
        )
        self._start_ingest(newest)
        self._janitor = Janitor(self.database, self._store, self.settings.retention, self._instance.date)
        if waiting := find_unconverted(self.database):
            self.run_in_background(self._convert_units, waiting)
        else:
            self._start_janitor()
        self.run_in_background(self._watch_for_silence, keeps_awake=False)

    def _start_ingest(self, newest: list[Reading]) -> None:
        database, latest_of = self.database, self._sensors.latest_of
        self._ownership = self.keep("ownership", lambda: ownership.Ownership(database))
        self._offsets = self.keep("clock_offsets", lambda: clock_offsets.ClockOffsets(database, latest_of))
        self._ignored = ignored.IgnoredSeries(database)
        self._runaways = self.keep("runaways", lambda: Runaways(latest_of, self.log))
        shares: Shares = self.keep("series_shares", Counter)
        self._admission = Admission(self._store, self.limits, self._ignored, self._runaways, shares)
        self._repeats = self.keep("repeats", lambda: Repeats(latest_of, newest))

    def _start_janitor(self) -> None:
        self.run_in_background(self._janitor.run, self._tidying_failed, keeps_awake=False)

    async def _convert_units(self, waiting: list[int]) -> None:
        """Before retention takes any reading, which would leave its rollups in mixed units for good."""
        try:
            await convert_old_readings(waiting, self.database, self._store, self._record_past)
        except (StorageError, sqlite3.Error) as error:
            self.log.error("converting_units_failed", error=str(error))
        self._start_janitor()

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
        return self._report([to_reading(sensor_id, value, metric, ts, unit, now)], now)

    @rpc(access="report")
    def report_readings(self, readings: list[Report]) -> dict[str, int]:
        """Store many readings: all of them, or none."""
        self._check_count(readings)
        now = now_ms()
        return self._report([report.to_reading(now) for report in readings], now)

    def _report(self, readings: list[Reading], now: int) -> dict[str, int]:
        grant, sensor_ids = get_current_agent().grant, dict.fromkeys(r.sensor_id for r in readings)
        is_confined = grant is not None and "#" not in grant.topics
        for sensor_id in sensor_ids if is_confined else ():
            if grant and not (grant.covers(sensor_id) and self._ownership.may_write(sensor_id, grant)):
                raise Forbidden(f"This token may not report for {sensor_id!r}")
        accepted, _ = self._ingest(readings, now)
        for sensor_id in sensor_ids if is_confined else ():
            if sensor_id in self._sensors.by_id:
                self._ownership.claim(sensor_id, sensor_id, grant)
        return {"accepted": accepted}

    def _ingest(
        self, readings: list[Reading], now: int, message: Message | None = None
    ) -> tuple[int, list[Refusal]]:
        """Live readings of a message, or else of a call, which is refused whole if any has no room.

        Gives how many were taken, and those that had no room.
        """
        refused: list[Refusal] = []
        if not self._store.fits(readings):
            readings, refused = self._admission.admit(
                readings, _sender(message), now, all_or_none=not message
            )
        # A program can mean a time in the future, as for a price. A device has a wrong clock.
        timed_sensors = self._offsets.correct(readings, now, allows_future=not message)
        if timed_sensors:
            self._repeats.mark(readings, message)
        self._record(readings, now)
        for sensor_id in timed_sensors:
            self._sensors.set_clock_off(sensor_id, self._offsets.is_off(sensor_id))
        return len(readings), refused

    def _record(self, readings: Sequence[Reading], now: int) -> None:
        """The last stages of `_ingest`, which are all that untimed readings of known series need."""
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
        now = now_ms()
        if not self._store.fits(readings):
            readings, _ = self._admission.admit(readings, None, now, all_or_none=True)
        self._store.add(readings, now)
        self._sensors.add_past(readings, now)

    def _delete_series(self, sensor_id: str, metrics: Collection[str]) -> None:
        """With its last series, the sensor goes too."""
        self._store.delete(sensor_id, metrics)
        self._repeats.forget(sensor_id, metrics)
        self._admission.renew_shares()
        self._janitor.wake()
        if self._store.metrics_of(sensor_id):
            self._sensors.delete_metrics(sensor_id, metrics)
            return
        self._sensors.delete(sensor_id)
        self._ownership.forget(sensor_id)
        self._offsets.forget(sensor_id)
        self.on_sensor_deleted(sensor_id)

    async def _mask_secrets(self) -> None:
        """Those that are left once their series are deleted. Each feature that copies values adds its own."""
        self._store.settle()
        await self.database.flush()
        await mask_settled_texts(self.database)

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


def _sender(message: Message | None) -> Sender:
    if message:
        return Sender(message.owner, message.client_id, is_bridge=message.owner == "$bridge")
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
