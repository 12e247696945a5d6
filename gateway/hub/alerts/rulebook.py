"""A hub's rules, and which of them each reading concerns.

Changing a rule may touch every sensor, so it takes many commits, and readings arrive in between. Changes
take turns. A rule is marked in the file until its change is complete, and a restart finishes the work.
"""

import asyncio
import math
from collections.abc import Collection, Sequence

import msgspec
from msgspec import Struct

from gateway.agents import Agent
from gateway.errors import NotFound, OverLimit
from gateway.hub.alerts.firing import FiringAlerts
from gateway.hub.alerts.rules import Rule
from gateway.hub.alerts.watches import RULE_CHANGED, LastHeard, SilenceWatch, ValueWatch, Watch
from gateway.hub.ingest import Observer
from gateway.hub.series.catalog import Catalog, Sensor, Series
from gateway.hub.series.readings import Reading
from gateway.pacing import paced

SCHEMA = "CREATE TABLE IF NOT EXISTS alert_rules (name TEXT PRIMARY KEY, json TEXT NOT NULL) WITHOUT ROWID"
ADD_IS_CHANGING = "ALTER TABLE alert_rules ADD COLUMN is_changing INTEGER NOT NULL DEFAULT 0"


class _SeriesWatches(Struct):
    """The watches of one series. A number between `low` and `high` changes none of its `values`."""

    values: list[ValueWatch]
    silences: list[SilenceWatch]
    low: float = 0
    high: float = 0

    def see(self, reading: Reading) -> None:
        self.low, self.high = -math.inf, math.inf
        for watch in self.values:
            watch.see(reading)
            low, high = watch.quiet_range(reading)
            self.low, self.high = max(self.low, low), min(self.high, high)


class Rulebook:
    def __init__(self, hub: Agent, catalog: Catalog, alerts: FiringAlerts, observers: list[Observer]) -> None:
        """It joins the `observers` once it has a rule."""
        self._observers = observers
        self._hub = hub
        self._catalog = catalog
        self._alerts = alerts
        self._last_heard = hub.keep("alerts", lambda: LastHeard(hub.clock.monotonic(), {}))
        self._watches: dict[str, Watch] = {}
        self._looked_up: set[Series] = set()
        self._lock = asyncio.Lock()
        rows = hub.sql("SELECT * FROM alert_rules")
        for row in rows:
            self._add_watch(msgspec.json.decode(row["json"], type=Rule))
        if rows:
            hub.run_in_background(self._resume, {row["name"] for row in rows if row["is_changing"]})

    @property
    def rules(self) -> list[Rule]:
        return [watch.rule for _, watch in sorted(self._watches.items())]

    @property
    def seconds_to_deadline(self) -> float:
        return min((watch.deadlines.seconds_left for watch in self._watches.values()), default=math.inf)

    def get(self, name: str) -> Rule:
        if name not in self._watches:
            raise NotFound(f"There is no alert rule {name!r}")
        return self._watches[name].rule

    def see(self, readings: Sequence[Reading], fresh: Sequence[Reading], now: int) -> None:
        for reading in fresh:
            watchers: _SeriesWatches = reading.series.watchers or self._look_up(reading.series)
            if isinstance(value := reading.value, str) or not watchers.low < value < watchers.high:
                watchers.see(reading)
            for silence in watchers.silences:
                silence.see(reading)
        if len(fresh) < len(readings):  # even a late or repeated reading is a sign of life
            for reading in readings:
                for silence in (reading.series.watchers or self._look_up(reading.series)).silences:
                    silence.see(reading)

    def release_series(self) -> None:
        """Each is looked up anew at its next reading."""
        for series in self._looked_up:
            series.watchers = None
        self._looked_up.clear()

    async def set(self, rule: Rule) -> None:
        async with self._lock:
            watch, limit = self._watches.get(rule.name), self._hub.limits.alert_rules
            if watch is None and len(self._watches) >= limit:
                raise OverLimit(f"A hub has at most {limit} alert rules")
            if watch and (watch.rule.condition, watch.rule.metric) != (rule.condition, rule.metric):
                await self._end(watch, RULE_CHANGED)
                watch = None
            self._store(rule, is_changing=True)
            watch = watch or self._add_watch(rule)
            earlier, watch.rule = watch.rule, rule
            await self._apply(watch, earlier)

    async def delete(self, name: str) -> bool:
        async with self._lock:
            if name not in self._watches:
                return False
            await self._end(self._watches[name], "the rule was deleted")
            self._hub.database.write("DELETE FROM alert_rules WHERE name = ?", (name,))
            del self._watches[name], self._alerts.by_rule[name]
            for mute in self._alerts.mutes.matching(rule=name):
                self._alerts.mutes.remove(mute)
            return True

    def forget(self, sensor: Sensor, deleted: Collection[Series]) -> None:
        self._looked_up.difference_update(deleted)
        metrics = {series.metric for series in deleted}
        for watch in self._watches.values():
            if not sensor.series:
                watch.drop(sensor.id, "the sensor was deleted")
            elif watch.rule.metric in metrics:
                watch.drop(sensor.id, "the metric was deleted")
        if not sensor.series:
            for mute in self._alerts.mutes.matching(sensor_id=sensor.id):
                self._alerts.mutes.remove(mute)

    def _add_watch(self, rule: Rule) -> Watch:
        parts = (rule, self._hub, self._catalog, self._alerts)
        watch = SilenceWatch(*parts, self._last_heard) if rule.condition == "silent" else ValueWatch(*parts)
        self._watches[rule.name] = watch
        if self.see not in self._observers:
            self._observers.insert(0, self.see)  # ahead of a subclass's hook, which may raise
        return watch

    async def _resume(self, changing: Collection[str]) -> None:
        async with self._lock:
            for name, watch in self._watches.items():
                await watch.resume()
                if name in changing:
                    await self._apply(watch, watch.rule)

    async def _apply(self, watch: Watch, earlier: Rule) -> None:
        await self._drop_uncovered(watch, RULE_CHANGED, earlier)
        async for sensor_id in watch.covered():
            watch.evaluate(sensor_id, earlier)
            self._release_sensor(sensor_id)
        await self._alerts.rule_changed(watch.rule)
        self._store(watch.rule, is_changing=False)

    async def _end(self, watch: Watch, reason: str) -> None:
        self._store(watch.rule, is_changing=True)
        watch.is_ending = True
        await self._drop_uncovered(watch, reason, watch.rule)
        self._last_heard.by_rule.pop(watch.rule.name, None)

    async def _drop_uncovered(self, watch: Watch, reason: str, earlier: Rule) -> None:
        self.release_series()
        async for sensor_id in paced(watch.tracked(), self._hub.database.catch_up):
            if not watch.applies_to(sensor_id):
                watch.drop(sensor_id, reason, earlier)

    def _release_sensor(self, sensor_id: str) -> None:
        """A reading that came during a change has left a quiet range that may no longer hold."""
        for series in self._catalog.sensors[sensor_id].series.values():
            series.watchers = None

    def _store(self, rule: Rule, *, is_changing: bool) -> None:
        json = msgspec.json.encode(rule).decode()
        row = (rule.name, json, is_changing)
        self._hub.database.write("REPLACE INTO alert_rules VALUES (?, ?, ?)", row, len(json))

    def _look_up(self, series: Series) -> _SeriesWatches:
        watches = [
            watch
            for watch in self._watches.values()
            if watch.rule.metric in (series.metric, None) and watch.applies_to(series.sensor.id)
        ]
        watchers = series.watchers = _SeriesWatches(
            [watch for watch in watches if isinstance(watch, ValueWatch)],
            [watch for watch in watches if isinstance(watch, SilenceWatch)],
        )
        self._looked_up.add(series)
        return watchers
