"""Rules on a total or a change, which are judged from history.

Reading history takes far longer than taking a reading in. So a watch keeps a few numbers about the readings
since its last check, enough to tell how soon the threshold could be crossed, and checks again only then.
Those numbers decide when to look, and never what is true.
"""

import math
from abc import abstractmethod

from msgspec import Struct

from gateway.agents import Agent
from gateway.agents.tasks import Timetable
from gateway.hub.alerts.checks import Checks
from gateway.hub.alerts.firing import FiringAlerts
from gateway.hub.alerts.measures import Measure, Measures
from gateway.hub.alerts.rules import Rule
from gateway.hub.alerts.watches import ThresholdWatch
from gateway.hub.ingest.pipeline import BACKLOG_MS
from gateway.hub.series.catalog import Catalog, Series
from gateway.hub.series.readings import Reading, Value
from gateway.logs import Throttle
from gateway.times import now_ms

SHORTEST_GAP_MS = 1_000  # between two checks of one series for one rule
LONGEST_GAP_MS = 300_000  # while readings come, as they can change what earlier ones mean
_COST_GAP_MS = 30_000  # while a gauge's last value runs up a cost
_CHECKS_PER_WINDOW = 20  # while a change may be ageing out of it
_RETRY_MS = 30_000
_TIMER_SLACK_SECONDS = 0.001
_HOUR_MS = 3_600_000


class Peak(Struct):
    ts: int
    value: float
    climb: float  # from the least value before it, since the check


class Outlook(Struct):
    """The last check of a series, and its readings since. Numbers are negated for a rule on falls."""

    checked_at: int
    limit: float  # the rule's threshold, in the series' unit
    first: float  # the latest value at the check
    last: float
    least: float
    most: float
    since: int  # the earliest time that those readings can count from
    measure: Measure | None = None  # None until the check has ended
    due: float = math.inf
    gap: int = SHORTEST_GAP_MS  # it grows while an expected crossing fails to come
    has_readings: bool = False
    has_changed: bool = True  # the amount, from the check before
    is_doubtful: bool = False  # something has happened that these numbers do not tell of
    has_fallen: bool = False
    is_text: bool = False  # the latest value at the check
    is_met: bool = False  # it is firing, or being held
    period_start: int = 0
    period_end: float = math.inf
    peak: Peak | None = None  # the reading that may have changed the most
    depth: int = 0  # as in the publisher

    def most_change(self, peak: Peak) -> float:
        return max(peak.climb, (self.measure.amount if self.measure else 0) + peak.value - self.first)


class MeasuredWatch(ThresholdWatch):
    def __init__(
        self,
        rule: Rule,
        hub: Agent,
        catalog: Catalog,
        alerts: FiringAlerts,
        measures: Measures,
        checks: Checks,
        outlooks: dict[str, Outlook],
    ) -> None:
        """The `outlooks` are by sensor, and outlast sleep."""
        super().__init__(rule, hub, catalog, alerts)
        self._measures = measures
        self._checks = checks
        self._outlooks = outlooks
        self._throttle = Throttle()
        self._next_checks = Timetable(hub.clock, lambda: now_ms() / 1000, self._ask_for_check)

    @abstractmethod
    def _number(self, value: Value) -> float | None:
        """What the outlook notes of it, if anything."""

    @abstractmethod
    async def _measure(self, series: Series, outlook: Outlook, earlier: Outlook | None) -> list[Measure]:
        """In order of time. The last is as of now."""

    @abstractmethod
    def _could_change_at(self, outlook: Outlook, measure: Measure) -> float:
        """The earliest time at which a check could have another result."""

    @property
    def seconds_left(self) -> float:
        return min(super().seconds_left, self._next_checks.seconds_left)

    def tracked(self) -> list[str]:
        return [*super().tracked(), *self._outlooks]

    def see(self, reading: Reading) -> None:
        sensor_id, latest = reading.sensor_id, reading.series.latest
        if (outlook := self._outlooks.get(sensor_id)) is None or latest is None:
            self._ask_for_check(sensor_id)
            return
        if (value := self._number(reading.value)) is not None:
            self._note(outlook, reading.ts or latest["ts"], value)
        outlook.gap, outlook.has_readings = SHORTEST_GAP_MS, True
        outlook.depth = self._alerts.publisher.depth
        self._plan(sensor_id, outlook)

    def see_late(self, reading: Reading) -> None:
        if not reading.is_repeat:
            self.doubt(reading.sensor_id)

    def doubt(self, sensor_id: str) -> None:
        if outlook := self._outlooks.get(sensor_id):
            outlook.is_doubtful, outlook.gap = True, SHORTEST_GAP_MS
            outlook.checked_at = min(outlook.checked_at, now_ms())  # the clock may have been set back
            self._plan(sensor_id, outlook)
        else:
            self._ask_for_check(sensor_id)

    async def resume(self) -> None:
        await super().resume()
        async for sensor_id in self.covered():
            if (outlook := self._outlooks.get(sensor_id)) and outlook.measure:
                outlook.due = math.inf
                self._plan(sensor_id, outlook)
            else:
                self._ask_for_check(sensor_id)

    def evaluate(self, sensor_id: str, earlier: Rule) -> None:
        if earlier.threshold != self.rule.threshold:  # the time held applied to that
            self._end_hold(sensor_id)
        elif hold := self._holds.get(sensor_id):
            self._hold(sensor_id, hold)
        self._outlooks.pop(sensor_id, None)
        self._ask_for_check(sensor_id)

    def _note(self, outlook: Outlook, ts: int, value: float) -> None:
        outlook.has_fallen |= value < outlook.last
        outlook.is_doubtful |= outlook.is_text  # so there is no number to go by
        outlook.last, outlook.since = value, min(outlook.since, ts)
        outlook.least, outlook.most = min(outlook.least, value), max(outlook.most, value)

    def _ask_for_check(self, sensor_id: str) -> None:
        self._checks.add(self._check, sensor_id)

    async def _check(self, sensor_id: str) -> None:
        series = self._catalog.find(sensor_id, self.rule.metric or "")
        if not (series and series.latest and self.applies_to(sensor_id)):
            return
        if self._waits_for_edit(series):
            return
        earlier, now, value = self._outlooks.get(sensor_id), now_ms(), self._number(series.latest["value"])
        first = value or 0
        outlook = Outlook(
            now, self._rule_for(sensor_id).limit, first, first, first, first, since=now, is_text=value is None
        )
        self._outlooks[sensor_id] = outlook
        self._next_checks.discard(sensor_id)
        try:
            measures = await self._measure(series, outlook, earlier)
        except Exception as error:  # the other series must still be checked, and this one again
            if self._outlooks.get(sensor_id) is outlook:
                self._failed(sensor_id, error)
            return
        if self._outlooks.get(sensor_id) is not outlook or not self.applies_to(sensor_id):
            return  # whatever changed meanwhile has asked for another check
        if self._waits_for_edit(series):
            return
        self._judge_measures(series, measures, outlook, earlier.depth if earlier else 0)
        outlook.measure = measures[-1]
        outlook.is_met = sensor_id in self._firing or sensor_id in self._holds
        if earlier and earlier.measure == outlook.measure:
            outlook.has_changed = False
            if not (outlook.is_met or earlier.has_readings or outlook.has_readings or outlook.is_doubtful):
                outlook.gap = min(earlier.gap * 2, LONGEST_GAP_MS)
        self._plan(sensor_id, outlook)

    def _waits_for_edit(self, series: Series) -> bool:
        """Half of a merged history would resolve an alert wrongly. The edit's end asks for a check."""
        if is_waiting := self._measures.is_being_edited(series):
            self._outlooks.pop(series.sensor.id, None)
        return is_waiting

    def _failed(self, sensor_id: str, error: Exception) -> None:
        if self._throttle.allows(self.rule.name):
            self._hub.log.warning(
                "alert_not_judged", rule=self.rule.name, sensor=sensor_id, reason=str(error)
            )
        self._next_checks.set(sensor_id, (now_ms() + _RETRY_MS) / 1000)

    def _judge_measures(self, series: Series, measures: list[Measure], outlook: Outlook, depth: int) -> None:
        sensor_id = series.sensor.id
        self._alerts.publisher.depth = depth
        try:
            for measure in measures:
                self._judge(reading := Reading(sensor_id, series.metric, measure.amount, measure.unit))
            if (hold := self._holds.get(sensor_id)) and self._seconds_to_hold(hold) > _TIMER_SLACK_SECONDS:
                self._hold(sensor_id, hold)
            elif hold:
                self._end_hold(sensor_id)
                self._alerts.fire(self._rule_for(sensor_id), sensor_id, reading, hold.depth)
        finally:
            self._alerts.publisher.depth = 0

    def _plan(self, sensor_id: str, outlook: Outlook) -> None:
        if (measure := outlook.measure) is None:
            return
        has_fallen = outlook.has_fallen and measure.kind == "counter"
        due = 0 if outlook.is_doubtful or has_fallen else self._could_change_at(outlook, measure)
        if outlook.has_readings:
            due = min(due, outlook.checked_at + LONGEST_GAP_MS)
        due = min(max(due, outlook.checked_at + outlook.gap), outlook.period_end)
        if due < outlook.due:
            outlook.due = due
            if due <= now_ms():
                self._ask_for_check(sensor_id)
            else:
                self._next_checks.set(sensor_id, due / 1000)

    def _deadline_passed(self, sensor_id: str) -> None:
        self._ask_for_check(sensor_id)

    def _forget(self, sensor_id: str) -> None:
        super()._forget(sensor_id)
        self._outlooks.pop(sensor_id, None)
        self._next_checks.discard(sensor_id)


class TotalWatch(MeasuredWatch):
    """A total, a cost or a duration, in the current period."""

    def _number(self, value: Value) -> float | None:
        if self.rule.condition == "duration":
            return self.rule.counts(value)
        return None if isinstance(value, str) else value

    async def _measure(self, series: Series, outlook: Outlook, earlier: Outlook | None) -> list[Measure]:
        now = outlook.checked_at
        outlook.period_start, outlook.period_end = start, end = self._measures.period_at(self.rule, now)
        until = min(max(now, series.newest_ts) + 1, end)  # a device's clock may be a little ahead
        return [await self._measures.total(self.rule, series, start, until)]

    def _judge_measures(self, series: Series, measures: list[Measure], outlook: Outlook, depth: int) -> None:
        sensor_id, start = series.sensor.id, outlook.period_start
        if (firing := self._firing.get(sensor_id)) and firing.alert["firedAt"] < start:
            self._alerts.resolve(self.rule, sensor_id, f"a new {self.rule.period} has begun")
        hold = self._holds.get(sensor_id)
        if hold and hold.since + round(self._hub.steady_date.shift * 1000) < start:
            self._end_hold(sensor_id)
        super()._judge_measures(series, measures, outlook, depth)

    def _could_change_at(self, outlook: Outlook, measure: Measure) -> float:
        checked_at, room = outlook.checked_at, outlook.limit - measure.amount
        if self.rule.condition == "cost" and not measure.problem:
            # Any reading may be the one, and a series of prices changes with no reading of this one.
            if room >= 0 and outlook.has_readings:
                return 0
            is_running = room >= 0 and measure.kind == "gauge" and outlook.last
            return checked_at + (_COST_GAP_MS if is_running else LONGEST_GAP_MS)
        if self.rule.condition == "cost":
            return math.inf
        if self.rule.condition == "duration":
            return outlook.since + room * 1000 if room >= 0 and outlook.most else math.inf
        if measure.kind == "counter":
            return 0 if 0 <= room < outlook.most - outlook.first else math.inf
        # A value counts for as long as it holds, which turns out shorter if the sensor has gone.
        due = checked_at + LONGEST_GAP_MS if outlook.has_changed else math.inf
        pace = outlook.most if room >= 0 else outlook.least
        return min(due, outlook.since + room / pace * _HOUR_MS) if pace and room / pace >= 0 else due


class ChangeWatch(MeasuredWatch):
    """A rise or a fall within some time."""

    def _number(self, value: Value) -> float | None:
        return None if isinstance(value, str) else value * self.rule.direction

    def _note(self, outlook: Outlook, ts: int, value: float) -> None:
        super()._note(outlook, ts, value)
        peak = Peak(ts, value, value - outlook.least)
        if not outlook.peak or outlook.most_change(peak) >= outlook.most_change(outlook.peak):
            outlook.peak = peak

    async def _measure(self, series: Series, outlook: Outlook, earlier: Outlook | None) -> list[Measure]:
        """A spike that came and went since the last check counts too."""
        rule, now, latest = self.rule, outlook.checked_at, series.latest
        assert latest
        ends = [(max(now, latest["ts"]), outlook.first * rule.direction)]
        peak = earlier.peak if earlier and not earlier.is_text else None
        most = earlier.most_change(peak) if earlier and peak else 0
        if peak and most > outlook.limit and peak.ts > now - BACKLOG_MS:
            ends.insert(0, (peak.ts, peak.value * rule.direction))
        *spikes, current = await self._measures.changes(rule, series, ends)
        if outlook.is_text:
            current = current._replace(amount=0)
        # History cannot tell which readings of the peak's own millisecond came after it.
        spikes = [spike._replace(amount=min(spike.amount, most)) for spike in spikes]
        return [*(spike for spike in spikes if spike.amount > max(outlook.limit, current.amount)), current]

    def _could_change_at(self, outlook: Outlook, measure: Measure) -> float:
        if outlook.is_met:
            window_ms = (self.rule.within_seconds or 0) * 1000
            step = min(window_ms / _CHECKS_PER_WINDOW, LONGEST_GAP_MS)
            return 0 if outlook.has_readings else outlook.checked_at + step
        return 0 if outlook.peak and outlook.most_change(outlook.peak) > outlook.limit else math.inf
