"""What a rule on a total or a change compares with its threshold. The statistics' own code works it out."""

from typing import NamedTuple

from gateway.errors import BadRequest
from gateway.hub.alerts.rules import Rule
from gateway.hub.history import History
from gateway.hub.history.arrays import np
from gateway.hub.history.reads.selection import SeriesChoice
from gateway.hub.history.timelines import Timeline
from gateway.hub.series.catalog import Kind, Series
from gateway.hub.series.units import unit_of_integral
from gateway.hub.statistics import Statistics
from gateway.hub.statistics.calendar import period_starts
from gateway.hub.statistics.points import PeriodPoint, summarise

_DIGITS = 12  # the rest is the rounding of a difference


class Measure(NamedTuple):
    amount: float
    unit: str | None
    kind: Kind
    problem: str | None = None  # why the series has no such amount


class Measures:
    def __init__(self, history: History, statistics: Statistics) -> None:
        self._history = history
        self._statistics = statistics
        self.is_being_edited = history.editor.is_changing

    def period_at(self, rule: Rule, now: int) -> tuple[int, int]:
        """Its start and its end."""
        assert rule.period
        start, end = period_starts(now, now + 1, rule.period, self._statistics.zone, most=1)
        return start, end

    async def check_suits(self, rule: Rule, now: int) -> None:
        """A rule for one series that could never fire is refused."""
        series = self._history.catalog.find(rule.sensor, rule.metric or "")
        if series and rule.period and (problem := (await self.total(rule, series, now, now + 1)).problem):
            raise BadRequest(f"The metric {rule.metric!r} of {rule.sensor!r} {problem}")

    async def total(self, rule: Rule, series: Series, start: int, end: int) -> Measure:
        name = SeriesChoice(series.sensor.id, series.metric)
        (found,) = await self._statistics.get_statistics(name, start, end, "all")
        point, kind = found.points[0] if found.points else PeriodPoint(start, 0), found.kind
        if rule.condition == "duration":
            seconds = sum(length for state, length in (point.durations or {}).items() if rule.counts(state))
            problem = f"is a {kind}, and only a state has a time in each value. Its kind can be changed."
            return Measure(seconds, "s", kind, None if kind == "state" else problem)
        if kind == "state":
            return Measure(0, None, kind, "is a state, which has a duration, but no total or cost")
        if rule.condition == "cost":
            if not (tariff := self._history.settings.get(series, "tariff")):
                return Measure(0, None, kind, "has no tariff yet, and so no cost")
            return Measure(point.cost or 0, tariff.get("currency"), kind)
        if kind == "counter":
            return Measure(point.increase or 0, found.unit, kind)
        return Measure(point.integral or 0, unit_of_integral(found.unit), kind)

    async def changes(self, rule: Rule, series: Series, ends: list[tuple[int, float]]) -> list[Measure]:
        """How far it had risen or fallen, as the rule asks, at each of these times and values."""

        def measure(timelines: list[Timeline]) -> list[Measure]:
            (timeline,) = timelines
            amounts = (_change(timeline, rule, *end) for end in ends)
            return [Measure(amount, timeline.subject.unit, timeline.kind) for amount in amounts]

        return await self._history.read_timelines([series], measure)


def _change(timeline: Timeline, rule: Rule, ts: int, value: float) -> float:
    assert rule.within_seconds
    start = ts - round(rule.within_seconds * 1000)
    edges = np.array([start, ts + 1])
    if timeline.kind == "counter":  # it only ever grows: a fall is a reset or a glitch
        points = summarise(timeline, edges.tolist(), edges, None) if rule.direction > 0 else []
        return sum(point.increase or 0 for point in points)

    _, segments = timeline.numbers(edges)
    segments = segments[~np.isnan(segments.max) & (segments.start <= ts)]
    before, within = segments[segments.end < start], segments[segments.end >= start]
    earlier = [value, *within.min.tolist(), *within.max.tolist()]
    if before and within and within.start[0] > start:
        # Of a step that began before the window, only the window's share is sure to have been that fast.
        times, values = (before.end[-1], within.start[0]), (before.last[-1], within.first[0])
        earlier += [between] if np.isfinite(between := float(np.interp(start, times, values))) else []
    farthest = min(earlier) if rule.direction > 0 else max(earlier)
    return float(f"{abs(value - farthest):.{_DIGITS}g}")
