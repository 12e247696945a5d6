"""`getReport`: statistics asked for in words, and answered with local dates, everyday units and totals."""

import asyncio
import re
from contextlib import suppress
from datetime import datetime
from typing import Annotated, NamedTuple
from zoneinfo import ZoneInfo

from msgspec import Meta, Struct

from gateway.agents import Feature, rpc
from gateway.errors import BadRequest
from gateway.hub.history import History
from gateway.hub.history.feature import MAX_POINTS
from gateway.hub.history.reads.selection import SeriesChoice
from gateway.hub.series.catalog import Kind
from gateway.hub.series.reports import Time, parse_range_end
from gateway.hub.series.tags import Tags
from gateway.hub.statistics.calendar import Period, find_zone, period_starts
from gateway.hub.statistics.feature import SeriesStatistics, Statistics
from gateway.hub.statistics.points import PeriodPoint
from gateway.hub.statistics.ranges import parse_range
from gateway.hub.statistics.search import search_series
from gateway.times import now_ms

Words = Annotated[str, Meta(max_length=1_000)]

_KILOWATTS = {"mW": 1e-6, "W": 1e-3, "kW": 1, "MW": 1e3}
_FLOW = re.compile(r"(m[³3]|L|l|gal|ft³|mm|in|kg|BTU)/(h|min|s)")
_IN_AN_HOUR = {"h": 1, "min": 60, "s": 3600}
_DATE_FORMATS = {"day": "%Y-%m-%d", "week": "%Y-%m-%d", "month": "%Y-%m", "year": "%Y"}


class ReportRow(Struct, rename="camel", omit_defaults=True):
    period: str  # its local start, or "total"
    coverage: float
    amount: float | None = None  # in the series' `amount_unit`
    cost: float | None = None
    unpriced: float | None = None  # the part of `amount` for which no price is known
    min: float | None = None
    average: float | None = None
    max: float | None = None
    minutes_below: float | None = None
    minutes_above: float | None = None
    hours: dict[str, float] | None = None  # by state


class SeriesReport(Struct, rename="camel", omit_defaults=True, kw_only=True):
    sensor_id: str
    label: str | None = None
    metric: str
    kind: Kind
    unit: str | None = None
    amount_unit: str | None = None
    currency: str | None = None
    start: str
    end: str
    timezone: str
    total: ReportRow
    periods: list[ReportRow] = []


class _Amount(NamedTuple):
    unit: str | None
    factor: float  # from an increase or an integral


class Reports(Feature):
    def __init__(self, history: History, statistics: Statistics) -> None:
        self._catalog = history.catalog
        self._statistics = statistics

    @rpc(access="read", tool=True)
    async def get_report(
        self,
        sensor: Words | None = None,
        during: Words | None = None,
        period: Period = "all",
        metric: Words | None = None,
        tags: Tags | None = None,
        start: Time | None = None,
        end: Time | None = None,
        timezone: Words | None = None,
        low: float | None = None,
        high: float | None = None,
    ) -> list[SeriesReport]:
        """What a sensor used or cost, its average, or how long it was on. Needs no other call first.

        "What did the heat pump use last month, and what did it cost?" is {"sensor": "heat pump", "during":
        "last month"}. `sensor` is an id, a label, words from them, or a pattern such as house/#. Every metric
        is given, unless `metric` names one. `tags`, such as {"room": "Kitchen"}, also selects sensors.
        `during` is today, yesterday, this or last week, month or year, last 7 days, March, 2026-03,
        2026-03-14, 2026 or all time. The default is this month. Or give `start` and `end` (not included).

        Each series has a `total`, and with a `period` such as day also `periods`. `amount` is what was used,
        in `amountUnit`. A meter and the power beside it measure the same thing: prefer the counter, and do
        not add them. `cost` is in `currency`, and is missing if the owner has set no tariff. A gauge has
        `min`, `average` and `max` in `unit`, and `minutesBelow` `low` and `minutesAbove` `high`. A state has
        `hours` in each value, where 1 is on. `coverage` under 1 means that part of the time is not known.
        """
        zone = find_zone(timezone) if timezone else self._statistics.zone
        first, last = _range(during, start, end, zone)
        found = await search_series(self._catalog, sensor, metric, tags or {})
        names = [SeriesChoice(series.sensor.id, series.metric) for series in found]
        labels = [series.sensor.state.get("label") for series in found]

        async def by(period: Period) -> list[SeriesStatistics]:
            return await self._statistics.get_statistics(names, first, last, period, timezone, low, high)

        totals = await by("all")
        if low is not None or high is not None:
            _check_comparable(totals)
        parts = totals if period == "all" else await by(period)

        def one(total: SeriesStatistics, part: SeriesStatistics, label: str | None) -> SeriesReport:
            amount = _amount(total)
            since = first or next((point.ts for point in total.points), last)
            report = SeriesReport(
                sensor_id=total.sensor_id,
                label=label,
                metric=total.metric,
                kind=total.kind,
                unit=total.unit,
                amount_unit=amount and amount.unit,
                currency=total.currency,
                start=_local(since, zone),
                end=_local(last, zone),
                timezone=str(zone),
                total=_row("total", next(iter(total.points), None), amount),
            )
            if period != "all":
                points = {point.ts: point for point in part.points}
                starts = period_starts(since, last, period, zone, MAX_POINTS // len(names))[:-1]
                report.periods = [_row(_local(ts, zone, period), points.get(ts), amount) for ts in starts]
            return report

        return await asyncio.to_thread(lambda: list(map(one, totals, parts, labels)))


def _range(during: str | None, start: Time | None, end: Time | None, zone: ZoneInfo) -> tuple[int, int]:
    """It stops at now, or the time still to come would count as not covered."""
    now = now_ms()
    if start is None and end is None:
        first, last = parse_range(during or "this month", now, zone)
    elif during:
        raise BadRequest("Give either a range in words, or a start and an end")
    else:
        first = _time(start or 0, now, zone)
        last = now if end is None else _time(end, now, zone)
    if first >= now:
        raise BadRequest(f"That range has not begun: it is now {_local(now, zone)}")
    if first >= last:
        raise BadRequest(f"The start, {_local(first, zone)}, must be before the end, {_local(last, zone)}")
    return first, min(last, now)


def _time(time: Time, now: int, zone: ZoneInfo) -> int:
    """Words, such as yesterday, stand for the start of that range."""
    if isinstance(time, str):
        with suppress(BadRequest):
            return parse_range(time, now, zone)[0]
    return parse_range_end(time, zone)


def _check_comparable(totals: list[SeriesStatistics]) -> None:
    """Limits for a temperature must not be applied to the humidity beside it."""
    metrics = {each.unit: each.metric for each in totals if each.kind == "gauge"}
    if not metrics:
        raise BadRequest("low and high need a gauge, such as a temperature")
    if len(metrics) > 1:
        choices = ", ".join(f"{metric} ({unit or 'no unit'})" for unit, metric in list(metrics.items())[:10])
        raise BadRequest(f"low and high need series of one unit. Name one sensor's metric: {choices}")


def _amount(series: SeriesStatistics) -> _Amount | None:
    """None where a sum means nothing, as for a temperature."""
    unit = series.unit or ""
    if series.kind != "gauge":
        return _Amount(series.unit, 1) if series.kind == "counter" else None
    if unit in _KILOWATTS:
        return _Amount("kWh", _KILOWATTS[unit])
    if flow := _FLOW.fullmatch(unit):
        return _Amount(flow[1], _IN_AN_HOUR[flow[2]])
    return _Amount(f"{unit}·h" if unit else "h", 1) if series.currency else None


def _row(period: str, point: PeriodPoint | None, amount: _Amount | None) -> ReportRow:
    if point is None:
        return ReportRow(period, coverage=0)
    row = ReportRow(
        period,
        coverage=int(point.coverage * 10_000 + 1e-6) / 10_000,  # down, so that 1 means all of it
        cost=_scaled(point.cost),
        min=point.min,
        average=_scaled(point.average),
        max=point.max,
        minutes_below=_scaled(point.below, 1 / 60),
        minutes_above=_scaled(point.above, 1 / 60),
    )
    if amount:
        row.amount = _scaled(point.integral if point.increase is None else point.increase, amount.factor)
        row.unpriced = _scaled(point.unpriced, amount.factor)
    if point.durations:
        row.hours = {state: _scaled(seconds, 1 / 3600) or 0 for state, seconds in point.durations.items()}
    return row


def _scaled(figure: float | None, factor: float = 1) -> float | None:
    """To four decimals, or more for a figure that is too small for those."""
    if figure is None:
        return None
    scaled = figure * factor
    return round(scaled, 4) if abs(scaled) >= 1 else float(f"{scaled:.4g}")


def _local(ts: int, zone: ZoneInfo, period: Period = "hour") -> str:
    """A time of day has its offset, because an hour comes twice when the clocks go back."""
    local = datetime.fromtimestamp(ts // 1000, zone)
    return (
        local.strftime(_DATE_FORMATS[period]) if period in _DATE_FORMATS else local.isoformat(" ", "minutes")
    )
