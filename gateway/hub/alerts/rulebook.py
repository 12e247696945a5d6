"""A hub's rules, and which of them each reading concerns."""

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

SCHEMA = "CREATE TABLE IF NOT EXISTS alert_rules (name TEXT PRIMARY KEY, json TEXT NOT NULL) WITHOUT ROWID"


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
        for row in hub.sql("SELECT json FROM alert_rules"):
            self._add_watch(msgspec.json.decode(row["json"], type=Rule)).resume()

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

    def set(self, rule: Rule) -> None:
        watch, limit = self._watches.get(rule.name), self._hub.limits.alert_rules
        if watch is None and len(self._watches) >= limit:
            raise OverLimit(f"A hub has at most {limit} alert rules")
        json = msgspec.json.encode(rule).decode()
        self._hub.database.write("REPLACE INTO alert_rules VALUES (?, ?)", (rule.name, json), len(json))
        self.release_series()

        if watch and (watch.rule.condition, watch.rule.metric) == (rule.condition, rule.metric):
            earlier = watch.rule
            for sensor_id in self._sensors_of(watch):
                if not rule.covers(sensor_id):
                    watch.drop(sensor_id, RULE_CHANGED)
            watch.rule = rule
            watch.evaluate(earlier)
            self._alerts.rule_changed(rule)
        else:
            if watch:
                self._end(watch, RULE_CHANGED)
            self._add_watch(rule).evaluate(None)

    def delete(self, name: str) -> bool:
        if (watch := self._watches.pop(name, None)) is None:
            return False
        self._hub.database.write("DELETE FROM alert_rules WHERE name = ?", (name,))
        self.release_series()
        self._end(watch, "the rule was deleted")
        del self._alerts.by_rule[name]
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

    def _end(self, watch: Watch, reason: str) -> None:
        for sensor_id in self._sensors_of(watch):
            watch.drop(sensor_id, reason)
        self._last_heard.by_rule.pop(watch.rule.name, None)

    def _sensors_of(self, watch: Watch) -> list[str]:
        return [*self._alerts.by_rule[watch.rule.name], *watch.covered()]

    def _look_up(self, series: Series) -> _SeriesWatches:
        watches = [
            watch
            for watch in self._watches.values()
            if watch.rule.metric in (series.metric, None) and watch.rule.covers(series.sensor.id)
        ]
        watchers = series.watchers = _SeriesWatches(
            [watch for watch in watches if isinstance(watch, ValueWatch)],
            [watch for watch in watches if isinstance(watch, SilenceWatch)],
        )
        self._looked_up.add(series)
        return watchers
