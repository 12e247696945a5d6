"""Judging whether a series is a gauge, a counter or a state, where neither its owner nor its device says."""

import re

from gateway.hub.history.arrays import np
from gateway.hub.history.timelines.segments import Segments
from gateway.hub.series.catalog import Kind

HOURS_OF_EVIDENCE = 200

_RISES_TO_BE_SURE = 24  # longer than any day warms up
_AMOUNT = re.compile(
    r"[kMGm]?(Wh|VAh|varh|VArh|J|Ah)|Wmin|Ws|m³|m3|ft³|[mk]?[Ll]|gal|CCF|therm|[kMGT]i?B|B|pulses"
)
_COUNTS = re.compile(r"energy|kwh|total|count|pulses|consum|rain|meter|import|export|deliver|uptime|today")
_CHOOSES = re.compile(r"(state|status|mode|tariff)$")


def judge(metric: str, unit: str | None, hours: Segments) -> Kind:
    """From its latest hours."""
    name, is_text = metric.lower(), np.isnan(hours.max)
    if is_text.sum() * 2 > len(hours):
        return "state"
    hours = hours[~is_text]
    ends = np.stack([hours.first, hours.last], axis=1).ravel()
    ends = ends[~np.isnan(ends)]
    seen = np.concatenate([ends, hours.min, hours.max])
    is_amount = bool(_AMOUNT.fullmatch(unit or ""))
    if not unit and len(seen) and not _COUNTS.search(name):
        is_choice = _CHOOSES.search(name) and (seen == np.rint(seen)).all()
        if is_choice or np.isin(seen, (0, 1)).all():
            return "state"

    # A tank's level has a counter's unit, but sinks. A fall to next to nothing may be a reset.
    steps = np.diff(ends)
    rises, sinks = (steps > 0).sum(), ((steps < 0) & (ends[1:] > ends[:-1] / 4)).sum()
    if is_amount or (_COUNTS.search(name) and unit in (None, "mm", "in", "s", "min", "h")):
        return "counter" if sinks <= 1 + rises / 4 else "gauge"
    falls = hours.falls.sum() + (hours.first[1:] < hours.last[:-1]).sum()
    only_grows = rises >= _RISES_TO_BE_SURE and not sinks and falls <= rises / 10
    return "counter" if only_grows and not unit else "gauge"
