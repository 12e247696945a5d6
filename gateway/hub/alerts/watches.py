"""One rule at work: when each of its alerts fires, and when it resolves.

Deadlines are on the monotonic clock, so that setting the date makes no sensor look silent.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from typing import NamedTuple

from gateway.agents import Agent
from gateway.agents.tasks import Timetable
from gateway.hub.alerts.firing import FiringAlerts
from gateway.hub.alerts.rules import Rule
from gateway.hub.series.catalog import Catalog
from gateway.hub.series.readings import Reading
from gateway.hub.series.units import linear_conversion
from gateway.pacing import paced
from gateway.times import now_ms

SCHEMA = """
CREATE TABLE IF NOT EXISTS alert_holds (
    rule TEXT, sensor_id TEXT, since INTEGER NOT NULL, depth INTEGER NOT NULL, PRIMARY KEY (rule, sensor_id)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS alert_silences (
    rule TEXT, sensor_id TEXT, seconds REAL NOT NULL, PRIMARY KEY (rule, sensor_id)
) WITHOUT ROWID
"""

RULE_CHANGED = "the rule was changed"
SILENCE_STEP_SECONDS = 3600  # a long silence is stored this often, or frequent restarts would hide it
_REST_SECONDS = 0.004  # about as long as a turn of deadlines takes


class Hold(NamedTuple):
    """A condition that is met, but not yet for long enough."""

    since: int  # in milliseconds, by the instance's unmoved date
    depth: int


class LastHeard(NamedTuple):
    """Since when the hub has listened, and when each rule last heard each sensor. It outlasts sleep."""

    started: float
    by_rule: dict[str, dict[str, float]]


class Watch(ABC):
    def __init__(self, rule: Rule, hub: Agent, catalog: Catalog, alerts: FiringAlerts) -> None:
        self.rule = rule
        self.is_ending = False
        self._hub = hub
        self._catalog = catalog
        self._alerts = alerts
        self._firing = alerts.by_rule[rule.name]
        self._now = hub.clock.monotonic
        self.deadlines = Timetable(hub.clock, self._now, self._on_due, _REST_SECONDS)

    @abstractmethod
    def see(self, reading: Reading) -> None:
        """Runs for every reading that the rule covers, so the usual case must be quick."""

    @abstractmethod
    async def resume(self) -> None:
        """Carry on after a restart or sleep."""

    @abstractmethod
    def evaluate(self, sensor_id: str, earlier: Rule) -> None:
        """Apply the rule, which may differ from the `earlier` one, to what is known of a sensor."""

    @abstractmethod
    def tracked(self) -> list[str]:
        """The sensors that it has an alert or a deadline for. One may be named twice."""

    @abstractmethod
    def _deadline_passed(self, sensor_id: str) -> None: ...

    @abstractmethod
    def _forget(self, sensor_id: str) -> None: ...

    @abstractmethod
    def _carry_over(self, old_id: str, new_id: str) -> None:
        """What it knew of a sensor that has been renamed, or merged into another."""

    @property
    def seconds_left(self) -> float:
        return self.deadlines.seconds_left

    def see_late(self, reading: Reading) -> None:  # noqa: B027
        """One that is late, repeated or part of a backlog."""

    def applies_to(self, sensor_id: str) -> bool:
        sensor = self._catalog.sensors.get(sensor_id)
        return not self.is_ending and sensor is not None and self.rule.selects(sensor)

    def can_judge(self, sensor_id: str) -> bool:
        metric = self.rule.metric
        return self.applies_to(sensor_id) and (
            metric is None or metric in self._catalog.states[sensor_id]["metrics"]
        )

    def follow(self, sensor_id: str, reason: str) -> None:
        """The sensor has changed, so the rule may now cover it, or no longer."""
        if self.can_judge(sensor_id):
            self.evaluate(sensor_id, self.rule)
        else:
            self.drop(sensor_id, reason)

    def rename(self, old_id: str, new_id: str) -> None:
        if self.applies_to(new_id):
            if old_id in self._firing and new_id not in self._firing:
                self._alerts.move(self.rule.name, old_id, new_id)
            self._carry_over(old_id, new_id)
        self.drop(old_id, f"the sensor is now {new_id}")

    def drop(self, sensor_id: str, reason: str, fired_by: Rule | None = None) -> None:
        self._forget(sensor_id)
        if sensor_id in self._firing:
            self._alerts.resolve(fired_by or self.rule, sensor_id, reason)

    async def covered(self) -> AsyncIterator[str]:
        async for sensor_id in paced(list(self._catalog.states), self._hub.database.catch_up):
            if self.can_judge(sensor_id):
                yield sensor_id

    def _on_due(self, sensor_id: str) -> None:
        if self.applies_to(sensor_id):  # or the rule is being changed, and it is about to be dropped
            self._deadline_passed(sensor_id)


class ThresholdWatch(Watch):
    """Fires once a value has met the rule for long enough."""

    def __init__(self, rule: Rule, hub: Agent, catalog: Catalog, alerts: FiringAlerts) -> None:
        super().__init__(rule, hub, catalog, alerts)
        rows = hub.sql("SELECT * FROM alert_holds WHERE rule = ?", rule.name)
        self._holds = {row["sensor_id"]: Hold(row["since"], row["depth"]) for row in rows}

    def tracked(self) -> list[str]:
        return [*self._firing, *self._holds]

    async def resume(self) -> None:
        async for sensor_id in paced(list(self._holds)):
            if hold := self._holds.get(sensor_id):
                self._hold(sensor_id, hold)

    def _rule_for(self, sensor_id: str) -> Rule:
        """In the unit that this sensor's series is shown in."""
        rule = self.rule
        series = self._catalog.find(sensor_id, rule.metric or "") if rule.unit else None
        if rule.unit and series and (unit := series.shown_unit) and unit != rule.unit:
            conversion = linear_conversion(rule.unit, unit)
            return rule.converted(conversion) if conversion else rule
        return rule

    def _judge(self, reading: Reading) -> None:
        sensor_id, rule = reading.sensor_id, self._rule_for(reading.sensor_id)
        if sensor_id in self._firing:
            if rule.is_cleared_by(reading.value):
                self._alerts.resolve(rule, sensor_id, reading)
        elif rule.is_met_by(reading.value):
            if sensor_id not in self._holds:
                self._begin(reading)
        elif sensor_id in self._holds:
            self._end_hold(sensor_id)

    def _begin(self, reading: Reading) -> None:
        depth = self._alerts.publisher.depth
        if self.rule.hold_seconds:
            self._store_hold(reading.sensor_id, Hold(int(self._hub.steady_date.unmoved() * 1000), depth))
        else:
            self._alerts.fire(self._rule_for(reading.sensor_id), reading.sensor_id, reading, depth)

    def _store_hold(self, sensor_id: str, hold: Hold) -> None:
        self._hold(sensor_id, hold)
        row = (self.rule.name, sensor_id, *hold)
        self._hub.database.write("REPLACE INTO alert_holds VALUES (?, ?, ?, ?)", row)

    def _hold(self, sensor_id: str, hold: Hold) -> None:
        self._holds[sensor_id] = hold
        self.deadlines.set(sensor_id, self._now() + self._seconds_to_hold(hold))

    def _seconds_to_hold(self, hold: Hold) -> float:
        return self.rule.hold_seconds - max(self._hub.steady_date.unmoved() - hold.since / 1000, 0)

    def _end_hold(self, sensor_id: str) -> None:
        if self._holds.pop(sensor_id, None):
            self.deadlines.discard(sensor_id)
            key = (self.rule.name, sensor_id)
            self._hub.database.write("DELETE FROM alert_holds WHERE rule = ? AND sensor_id = ?", key)

    def _forget(self, sensor_id: str) -> None:
        self._end_hold(sensor_id)

    def _carry_over(self, old_id: str, new_id: str) -> None:
        if new_id in self._firing:
            self._end_hold(new_id)
        elif (hold := self._holds.get(old_id)) and new_id not in self._holds:
            self._store_hold(new_id, hold)


class ValueWatch(ThresholdWatch):
    """Above, below or equals."""

    def see(self, reading: Reading) -> None:
        self._judge(reading)

    def quiet_range(self, seen: Reading) -> tuple[float, float]:
        """The numbers strictly between these two would change nothing, after the reading just `seen`."""
        rule = self._rule_for(seen.sensor_id)
        threshold, value, sensor_id = rule.threshold, seen.value, seen.sensor_id
        if sensor_id in self._holds or isinstance(value, str) or not isinstance(threshold, int | float):
            return 0, 0
        if value == threshold or rule.is_met_by(value) != (sensor_id in self._firing):
            return 0, 0
        return (threshold, math.inf) if value > threshold else (-math.inf, threshold)

    def evaluate(self, sensor_id: str, earlier: Rule) -> None:
        reading = self._latest(sensor_id)
        assert reading
        if earlier.threshold != self.rule.threshold:  # the time held and the hysteresis applied to that
            self._forget(sensor_id)
            if not self._rule_for(sensor_id).is_met_by(reading.value):
                self.drop(sensor_id, RULE_CHANGED)
        elif hold := self._holds.get(sensor_id):
            self._hold(sensor_id, hold)
        self.see(reading)

    def _deadline_passed(self, sensor_id: str) -> None:
        depth, rule = self._holds[sensor_id].depth, self._rule_for(sensor_id)
        self._forget(sensor_id)
        if (reading := self._latest(sensor_id)) and rule.is_met_by(reading.value):
            self._alerts.fire(rule, sensor_id, reading, depth)

    def _latest(self, sensor_id: str) -> Reading | None:
        """None if retention has taken the whole series."""
        sensor, metric = self._catalog.states.get(sensor_id), self.rule.metric or ""
        latest = sensor["metrics"].get(metric) if sensor else None
        return Reading(sensor_id, metric, latest["value"], latest["unit"]) if latest else None


class SilenceWatch(Watch):
    """A reading only notes the time. The deadline is left where it is, and moved on when it passes."""

    def __init__(
        self, rule: Rule, hub: Agent, catalog: Catalog, alerts: FiringAlerts, last_heard: LastHeard
    ) -> None:
        super().__init__(rule, hub, catalog, alerts)
        self._started = last_heard.started
        self._heard = last_heard.by_rule.setdefault(rule.name, {})
        rows = hub.sql("SELECT * FROM alert_silences WHERE rule = ?", rule.name)
        self._stored: dict[str, float] = {row["sensor_id"]: row["seconds"] for row in rows}

    def tracked(self) -> list[str]:
        return [*self._firing, *self._heard]

    def can_judge(self, sensor_id: str) -> bool:
        """A sensor that is only declared might have any metric."""
        if not self.applies_to(sensor_id):
            return False
        presence = self._catalog.sensors[sensor_id].presence
        return presence.expected_since is not None or (presence.is_live and super().can_judge(sensor_id))

    def see_late(self, reading: Reading) -> None:
        self.see(reading)  # it is a sign of life all the same

    def _carry_over(self, old_id: str, new_id: str) -> None:
        """Of two that are merged, the one that was heard last counts."""
        if not self.can_judge(new_id):
            return
        times = (self._heard.get(each, -math.inf) for each in (old_id, new_id))
        self._heard[new_id] = heard = max(self._now() - self._age(new_id), *times)
        if new_id in self._stored:
            self._delete_stored(new_id)
        if old_id in self._stored and heard <= self._started:
            self._heard[new_id] = self._heard.get(old_id, self._started - self._stored[old_id])
            self._store_silence(new_id, self._stored[old_id])
        if new_id in self._firing and self._now() - heard < self.rule.hold_seconds:
            self._alerts.resolve(self.rule, new_id, "it was merged with a sensor that reports")

    def see(self, reading: Reading) -> None:
        sensor_id = reading.sensor_id
        has_deadline = sensor_id in self._heard
        self._heard[sensor_id] = self._now()
        if sensor_id in self._stored:
            self._delete_stored(sensor_id)
        if sensor_id in self._firing:
            self._alerts.resolve(self.rule, sensor_id, reading)
        elif has_deadline:
            return
        self._set_deadline(sensor_id)

    async def resume(self) -> None:
        async for sensor_id in self.covered():
            if sensor_id not in self._firing:
                self._heard.setdefault(sensor_id, self._started - self._stored.get(sensor_id, 0))
                self._set_deadline(sensor_id)

    def evaluate(self, sensor_id: str, earlier: Rule) -> None:
        heard = self._heard.setdefault(sensor_id, self._now() - self._age(sensor_id))
        is_longer = self.rule.hold_seconds > earlier.hold_seconds
        if is_longer and sensor_id in self._firing and self._now() - heard < self.rule.hold_seconds:
            self._alerts.resolve(self.rule, sensor_id, RULE_CHANGED)
        if sensor_id not in self._firing:
            self._deadline_passed(sensor_id)

    def _deadline_passed(self, sensor_id: str) -> None:
        since, now = self._silent_since(sensor_id), self._now()
        if since + self.rule.hold_seconds > now:
            if self._next_step(sensor_id) <= now:
                self._heard[sensor_id] = since
                self._store_silence(sensor_id, now - since)
            self._set_deadline(sensor_id)
            return
        self.deadlines.discard(sensor_id)
        self._alerts.fire(self.rule, sensor_id, None, 0)
        if sensor_id not in self._firing:  # the rule has as many alerts as it may
            self.deadlines.set(sensor_id, self._now() + self.rule.hold_seconds)

    def _forget(self, sensor_id: str) -> None:
        self._heard.pop(sensor_id, None)
        self.deadlines.discard(sensor_id)
        if sensor_id in self._stored:
            self._delete_stored(sensor_id)

    def _silent_since(self, sensor_id: str) -> float:
        """Time in which the gateway was not running does not count as silence."""
        heard = self._heard[sensor_id]
        return heard if sensor_id in self._stored else max(heard, self._started)

    def _next_step(self, sensor_id: str) -> float:
        return self._silent_since(sensor_id) + self._stored.get(sensor_id, 0) + SILENCE_STEP_SECONDS

    def _set_deadline(self, sensor_id: str) -> None:
        due = self._silent_since(sensor_id) + self.rule.hold_seconds
        self.deadlines.set(sensor_id, min(due, self._next_step(sensor_id)))

    def _store_silence(self, sensor_id: str, seconds: float) -> None:
        self._stored[sensor_id] = seconds
        row = (self.rule.name, sensor_id, seconds)
        self._hub.database.write("REPLACE INTO alert_silences VALUES (?, ?, ?)", row)

    def _delete_stored(self, sensor_id: str) -> None:
        del self._stored[sensor_id]
        key = (self.rule.name, sensor_id)
        self._hub.database.write("DELETE FROM alert_silences WHERE rule = ? AND sensor_id = ?", key)

    def _age(self, sensor_id: str) -> float:
        """Seconds since its last reading. The sensor's own clock is trusted only for differences."""
        if (declared_at := self._catalog.sensors[sensor_id].presence.expected_since) is not None:
            return max(now_ms() - declared_at, 0) / 1000
        sensor = self._catalog.states[sensor_id]
        age = now_ms() - sensor["lastSeen"]
        if self.rule.metric:
            newest = max(latest["ts"] for latest in sensor["metrics"].values())
            age += newest - sensor["metrics"][self.rule.metric]["ts"]
        return max(age, 0) / 1000
