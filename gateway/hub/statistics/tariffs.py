"""What a unit of energy, water or anything else costs, over time."""

import math
from collections.abc import Callable, Iterator
from datetime import date, time, timedelta
from itertools import pairwise
from typing import Annotated, Literal, get_args
from zoneinfo import ZoneInfo

from msgspec import Meta, Struct
from msgspec.structs import replace

from gateway.errors import BadRequest
from gateway.hub.history.arrays import Array, np
from gateway.hub.history.reads.charts import SeriesName
from gateway.hub.history.timelines.steps import Steps
from gateway.hub.series.catalog import Kind
from gateway.hub.series.reports import Unit
from gateway.hub.series.units import conversion, unit_of_integral
from gateway.hub.statistics.calendar import at, day_of

Weekday = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
Price = Annotated[float, Meta(ge=-1e12, le=1e12)]
TimeOfDay = Annotated[str, Meta(pattern=r"^(([01]?[0-9]|2[0-3]):[0-5][0-9]|24:00)$")]

_WEEKDAYS: tuple[Weekday, ...] = get_args(Weekday)
_DAY_MINUTES = 24 * 60


class PriceWindow(Struct, forbid_unknown_fields=True):
    """Another price at some times. One that ends before it starts runs past the midnight of its days."""

    price: Price
    start: TimeOfDay = "00:00"
    end: TimeOfDay = "24:00"
    days: Annotated[tuple[Weekday, ...], Meta(min_length=1, max_length=7)] = _WEEKDAYS

    def covers(self, weekday: int, minute: int) -> bool:
        start, end = _minutes(self.start), _minutes(self.end)
        if minute >= start:
            return _WEEKDAYS[weekday] in self.days and (minute < end or end <= start)
        return _WEEKDAYS[weekday - 1] in self.days and minute < end <= start


class Rate(Struct, forbid_unknown_fields=True, omit_defaults=True):
    """The price of the first window that covers a time, or else `price`, plus `series` times `scale`."""

    since: date | None = None  # in the hub's time zone
    price: Price = 0
    windows: Annotated[tuple[PriceWindow, ...], Meta(max_length=48)] = ()
    series: SeriesName | None = None
    scale: Price = 1


class Tariff(Struct, forbid_unknown_fields=True, omit_defaults=True):
    rates: Annotated[tuple[Rate, ...], Meta(min_length=1, max_length=200)]
    currency: Annotated[str, Meta(max_length=16)] = ""
    per: Unit | None = None  # by default kWh for energy and power, and otherwise the series' own unit

    def __post_init__(self) -> None:
        if len({rate.since for rate in self.rates}) < len(self.rates):
            raise ValueError("two rates apply since the same date")

    def pinned_to(self, unit: str | None, kind: Kind) -> "Tariff":
        """The same prices, with `per` spelt out where it would follow the series' unit."""
        amount = _amount(unit, kind)
        return self if self.per or conversion(amount, "kWh") else replace(self, per=amount)

    def units_in_one(self, unit: str | None, kind: Kind) -> float:
        """How many priced units make one of a counter, or one unit-hour of a gauge."""
        if kind == "state":
            raise BadRequest("A tariff needs a counter, or a gauge such as power. This series is a state.")
        amount = _amount(unit, kind)
        convert = conversion(amount, self.per or "kWh") if amount else None
        if not convert and amount and self.per:
            raise BadRequest(f"The series counts {amount}, which cannot be priced per {self.per}")
        return convert(1) if convert else 1

    def prices(
        self, start: int, end: int, zone: ZoneInfo, read: Callable[[SeriesName, Array], Steps]
    ) -> Steps:
        """`read` gives a price series between two times."""
        rates = sorted(self.rates, key=lambda rate: rate.since or date.min)
        starts = [max(start, at(rate.since, time(), zone)) if rate.since else start for rate in rates]
        parts = [Steps.of_times(*np.empty((2, 0), np.int64))]
        for rate, (first, last) in zip(rates, pairwise([*starts, end]), strict=True):
            if first >= (last := min(last, end)):
                continue
            times, prices = map(np.array, zip(*_changes(rate, first, last, zone), strict=True))
            edges = np.array([first, last])
            fixed = Steps(times, np.append(times[1:], last), prices.astype(float)).known().cut_at(edges)
            if rate.series:
                varying = read(rate.series, edges)
                fixed = fixed.cut_at(edges, varying.edges)
                fixed = fixed._replace(value=fixed.value + varying.at(fixed.start) * rate.scale).known()
            parts.append(fixed)
        return Steps(*map(np.concatenate, zip(*parts, strict=True)))


def _amount(unit: str | None, kind: Kind) -> str | None:
    """The unit of an increase or an integral."""
    return unit if kind == "counter" else unit_of_integral(unit)


def _changes(rate: Rate, start: int, end: int, zone: ZoneInfo) -> Iterator[tuple[int, float]]:
    """Times, and the price from each."""
    if not rate.windows:
        yield start, rate.price
        return
    minutes = sorted({0, *(_minutes(text) % _DAY_MINUTES for w in rate.windows for text in (w.start, w.end))})
    week = [
        [
            (minute, next((w.price for w in rate.windows if w.covers(day, minute)), rate.price))
            for minute in minutes
        ]
        for day in range(7)
    ]
    day, latest, price_before = day_of(start, zone), -math.inf, None
    while latest < end:
        for minute, price in week[day.weekday()]:
            # A time that the clocks skip reads as one after the change.
            latest = ts = int(max(at(day, time(*divmod(minute, 60)), zone), latest))
            if price != price_before:
                yield min(ts, end), (price_before := price)
        day += timedelta(1)


def _minutes(time_of_day: str) -> int:
    hours, minutes = time_of_day.split(":")
    return int(hours) * 60 + int(minutes)
