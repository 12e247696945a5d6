"""A hub's rules, and which of them each reading concerns."""

import math
from collections.abc import Collection, Sequence

import msgspec
from msgspec import Struct

from gateway.agents import Agent
from gateway.errors import NotFound, OverLimit
from gateway.hub.alerts.alerts import Alerts
from gateway.hub.alerts.rules import Rule
from gateway.hub.alerts.watches import RULE_CHANGED, Hearing, SilenceWatch, ValueWatch, Watch
from gateway.hub.readings import Reading
from gateway.hub.recorder import Observer
from gateway.hub.sensors import Sensors

SCHEMA = "CREATE TABLE IF NOT EXISTS alert_rules (name TEXT PRIMARY KEY, json TEXT NOT NULL) WITHOUT ROWID"


class _Concerned(Struct):
    """The watches of one series. A number between `low` and `high` is news to none of its `values`."""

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
    def __init__(self, hub: Agent, sensors: Sensors, alerts: Alerts, observers: list[Observer]) -> None:
        """It joins the `observers` once it has a rule."""
        self._observers = observers
        self._hub = hub
        self._sensors = sensors
        self._alerts = alerts
        self._hearing = hub.keep("alerts", lambda: Hearing(hub.clock.monotonic(), {}))
        self._watches: dict[str, Watch] = {}
        self._by_series: dict[str, dict[str, _Concerned]] = {}  # by sensor and metric, as they are met
        for row in hub.sql("SELECT json FROM alert_rules"):
            self._add_watch(msgspec.json.decode(row["json"], type=Rule)).resume()

    @property
    def rules(self) -> list[Rule]:
        return [watch.rule for _, watch in sorted(self._watches.items())]

    @property
    def seconds_to_deadline(self) -> float:
        return min((watch.seconds_to_deadline for watch in self._watches.values()), default=math.inf)

    def get(self, name: str) -> Rule:
        if name not in self._watches:
            raise NotFound(f"There is no alert rule {name!r}")
        return self._watches[name].rule

    def see(self, readings: Sequence[Reading], fresh: Sequence[Reading], now: int) -> None:
        for reading in fresh:
            try:
                concerned = self._by_series[reading.sensor_id][reading.metric]
            except KeyError:
                concerned = self._look_up(reading)
            if isinstance(value := reading.value, str) or not concerned.low < value < concerned.high:
                concerned.see(reading)
            for silence in concerned.silences:
                silence.see(reading)
        if len(fresh) < len(readings):  # even a late or repeated reading is a sign of life
            for reading in readings:
                known = self._by_series.get(reading.sensor_id, {}).get(reading.metric)
                for silence in (known or self._look_up(reading)).silences:
                    silence.see(reading)

    def set(self, rule: Rule) -> None:
        watch, limit = self._watches.get(rule.name), self._hub.limits.alert_rules
        if watch is None and len(self._watches) >= limit:
            raise OverLimit(f"A hub has at most {limit} alert rules")
        json = msgspec.json.encode(rule).decode()
        self._hub.database.write("REPLACE INTO alert_rules VALUES (?, ?)", (rule.name, json), len(json))
        self._by_series.clear()

        if watch and (watch.rule.condition, watch.rule.metric) == (rule.condition, rule.metric):
            earlier = watch.rule
            for sensor_id in self._concerning(watch):
                if not rule.covers(sensor_id):
                    watch.drop(sensor_id, RULE_CHANGED)
            watch.rule = rule
            watch.judge(earlier)
            self._alerts.rule_changed(rule)
        else:
            if watch:
                self._end(watch, RULE_CHANGED)
            self._add_watch(rule).judge(None)

    def delete(self, name: str) -> bool:
        if (watch := self._watches.pop(name, None)) is None:
            return False
        self._hub.database.write("DELETE FROM alert_rules WHERE name = ?", (name,))
        self._by_series.clear()
        self._end(watch, "the rule was deleted")
        del self._alerts.by_rule[name]
        for mute in self._alerts.mutes.matching(rule=name):
            self._alerts.mutes.remove(mute)
        return True

    def forget_sensor(self, sensor_id: str) -> None:
        self._by_series.pop(sensor_id, None)
        for watch in self._watches.values():
            watch.drop(sensor_id, "the sensor was deleted")
        for mute in self._alerts.mutes.matching(sensor_id=sensor_id):
            self._alerts.mutes.remove(mute)

    def forget_metrics(self, sensor_id: str, metrics: Collection[str]) -> None:
        self._by_series.pop(sensor_id, None)
        for watch in self._watches.values():
            if watch.rule.metric in metrics:
                watch.drop(sensor_id, "the metric was deleted")

    def _add_watch(self, rule: Rule) -> Watch:
        parts = (rule, self._hub, self._sensors, self._alerts)
        watch = SilenceWatch(*parts, self._hearing) if rule.condition == "silent" else ValueWatch(*parts)
        self._watches[rule.name] = watch
        if self.see not in self._observers:
            self._observers.insert(0, self.see)  # ahead of a subclass's hook, which may raise
        return watch

    def _end(self, watch: Watch, reason: str) -> None:
        for sensor_id in self._concerning(watch):
            watch.drop(sensor_id, reason)
        self._hearing.by_rule.pop(watch.rule.name, None)

    def _concerning(self, watch: Watch) -> list[str]:
        return [*self._alerts.by_rule[watch.rule.name], *watch.covered()]

    def _look_up(self, reading: Reading) -> _Concerned:
        watches = [
            watch
            for watch in self._watches.values()
            if watch.rule.metric in (reading.metric, None) and watch.rule.covers(reading.sensor_id)
        ]
        concerned = _Concerned(
            [watch for watch in watches if isinstance(watch, ValueWatch)],
            [watch for watch in watches if isinstance(watch, SilenceWatch)],
        )
        self._by_series.setdefault(reading.sensor_id, {})[reading.metric] = concerned
        return concerned
