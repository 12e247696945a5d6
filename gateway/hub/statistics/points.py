"""A series' figures for each period."""

import math
from typing import NamedTuple

from msgspec import Struct

from gateway.hub.history.arrays import Array, np
from gateway.hub.history.layout import HOUR
from gateway.hub.history.timelines import Timeline
from gateway.hub.history.timelines.holding import sides
from gateway.hub.history.timelines.steps import Periods, Steps
from gateway.hub.series.readings import Value

_DIGITS = 12  # the rest is the rounding of sums


class PeriodPoint(Struct, omit_defaults=True):
    """One period. Which figures it has depends on the series' kind."""

    ts: int  # its start
    coverage: float  # the share of it that the figures stand for
    min: float | None = None
    max: float | None = None
    average: float | None = None  # weighted by time
    integral: float | None = None  # in unit-hours
    below: float | None = None  # seconds under `low`
    above: float | None = None  # seconds over `high`
    increase: float | None = None
    cost: float | None = None
    unpriced: float | None = None  # the part of `increase` or `integral` for which no price is known
    durations: dict[str, float] | None = None  # seconds by value


class Pricing(NamedTuple):
    prices: Steps
    units_in_one: float


def summarise(
    timeline: Timeline,
    starts: list[int],
    edges: Array,
    pricing: Pricing | None,
    low: float | None = None,
    high: float | None = None,
) -> list[PeriodPoint]:
    """The `edges` are the periods' `starts`, unless the range cuts the first or the last short."""
    cuts = pricing.prices.edges if pricing else None
    figures: dict[str, Array] = {}
    with np.errstate(all="ignore"):
        if timeline.kind == "state":
            steps, states = timeline.states(edges)
            periods = Periods(edges, steps)
            figures["durations"] = _durations(periods, steps, states)
        elif timeline.kind == "counter":
            steps = timeline.growth(edges, cuts)
            periods = Periods(edges, steps)
            amounts = steps.value * periods.lengths
            figures["increase"] = periods.sum(amounts)
        else:
            levels = np.array([-math.inf if low is None else low, math.inf if high is None else high])
            steps, figures = gauge_figures(timeline, edges, cuts, None if low is high is None else levels)
            periods = Periods(edges, steps)
            amounts = steps.value * (periods.lengths / HOUR)
            figures["integral"] = periods.sum(amounts)
            for name, level, side in (("below", low, -1), ("above", high, 1)):
                if level is not None:
                    figures[name] = periods.sum(periods.lengths * (sides(steps.value, levels) == side)) / 1000
        if pricing and timeline.kind != "state":
            figures |= _costs(periods, amounts, pricing.prices.at(steps.start) * pricing.units_in_one)

    figures["coverage"] = periods.covered / np.diff(starts)
    known = np.flatnonzero((periods.covered > 0) | ~np.isnan(figures.get("min", np.nan)))
    columns = [[_tidy(name, figure) for figure in array[known].tolist()] for name, array in figures.items()]
    return [
        PeriodPoint(starts[index], **dict(zip(figures, row, strict=True)))
        for index, *row in zip(known.tolist(), *columns, strict=True)
    ]


def gauge_figures(
    timeline: Timeline, edges: Array, cuts: "Array | None", levels: "Array | None"
) -> tuple[Steps, dict[str, Array]]:
    steps, segments = timeline.numbers(edges, cuts, levels)
    periods = Periods(edges, steps)
    segments = segments[(segments.start >= edges[0]) & (segments.start < edges[-1])]
    index = np.concatenate([periods.index, np.searchsorted(edges, segments.start, "right") - 1])
    least, most = np.full((2, periods.count), np.nan)
    np.fmin.at(least, index, np.concatenate([steps.value, segments.min]))
    np.fmax.at(most, index, np.concatenate([steps.value, segments.max]))
    averages = np.where(periods.covered > 0, periods.averages(), least / 2 + most / 2)
    return steps, {"min": least, "max": most, "average": np.clip(averages, least, most)}


def _costs(periods: Periods, amounts: Array, prices: Array) -> dict[str, Array]:
    is_priced = ~np.isnan(prices)
    cost, unpriced = periods.sum(np.where(is_priced, amounts * prices, 0)), periods.sum(amounts * ~is_priced)
    return {
        "cost": np.where(periods.sum(is_priced), cost, np.nan),
        "unpriced": np.where(unpriced, unpriced, np.nan),
    }


def _durations(periods: Periods, steps: Steps, states: list[Value]) -> Array:
    names = [
        str(int(s)) if isinstance(s, float) and s.is_integer() and abs(s) < 1e21 else str(s) for s in states
    ]
    pairs, index = np.unique(periods.index * len(states) + steps.value.astype(np.int64), return_inverse=True)
    durations: list[dict[str, float]] = [{} for _ in range(periods.count)]
    for pair, milliseconds in zip(pairs.tolist(), np.bincount(index, periods.lengths).tolist(), strict=True):
        period, state = divmod(pair, len(states))
        durations[period][names[state]] = durations[period].get(names[state], 0) + milliseconds / 1000
    return np.array(durations, object)


def _tidy(name: str, figure: object) -> object:
    if not isinstance(figure, float):
        return figure
    if not math.isfinite(figure):
        return None
    return figure if name in ("min", "max") else float(f"{figure:.{_DIGITS}g}")
