"""Ranges of time in the words that people use, such as "last month"."""

import re
from contextlib import suppress
from datetime import date, time, timedelta
from typing import cast
from zoneinfo import ZoneInfo

from gateway.errors import BadRequest
from gateway.hub.history.layout import HOUR
from gateway.hub.statistics.calendar import Period, at, day_of, period_starts

_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_SYNONYMS = {"today": "this day", "yesterday": "last day"}
_RELATIVE = re.compile(r"(this|last|previous) (?:([1-9][0-9]{0,3}) ?)?(hour|day|week|month|year)s?")
_NUMERIC = re.compile(r"(2[0-9]{3})(?:-([0-9]{1,2})(?:-([0-9]{1,2}))?)?")
_NAMED_MONTH = re.compile(r"([a-z]{3,})(?: (2[0-9]{3}))?")
_EXAMPLES = "today, yesterday, this week, last month, last 7 days, March, 2026-03, 2026-03-14 or all time"


def parse_range(words: str, now: int, zone: ZoneInfo) -> tuple[int, int]:
    """Its start, and the first moment after it. "Last" means whole periods, before the current one."""
    text = " ".join(words.casefold().replace("_", " ").split())
    if text == "all time":
        return 0, now + 1
    with suppress(ValueError, OverflowError):  # no such date
        if match := _RELATIVE.fullmatch(_SYNONYMS.get(text, text)):
            which, count, period = match[1], int(match[2] or 1), cast(Period, match[3])
            if which != "this":
                return _whole_periods_before(now, count, period, zone)
            if count == 1:
                return _period_around(now, period, zone)
        elif found := _dated(text, day_of(now, zone)):
            day, period = found
            return _period_around(at(day, time(12), zone), period, zone)
    raise BadRequest(f"{words[:64]!r} is not a range of time: give one such as {_EXAMPLES}")


def _dated(text: str, today: date) -> tuple[date, Period] | None:
    """A month with no year is the latest that has begun."""
    if match := _NUMERIC.fullmatch(text):
        year, month, day = match.groups()
        return date(int(year), int(month or 1), int(day or 1)), "day" if day else "month" if month else "year"
    if match := _NAMED_MONTH.fullmatch(text):
        for number, name in enumerate(_MONTHS, 1):
            if name.startswith(match[1]):
                return date(int(match[2] or today.year - (number > today.month)), number, 1), "month"
    return None


def _period_around(ts: int, period: Period, zone: ZoneInfo) -> tuple[int, int]:
    start, end = period_starts(ts, ts + 1, period, zone, most=1)
    return start, end


def _whole_periods_before(now: int, count: int, period: Period, zone: ZoneInfo) -> tuple[int, int]:
    end, _ = _period_around(now, period, zone)
    if period == "hour":
        return end - count * HOUR, end
    day = day_of(end, zone)
    if period in ("day", "week"):
        first = day - timedelta(count * (7 if period == "week" else 1))
    else:
        year, month = divmod(day.year * 12 + day.month - 1 - count * (12 if period == "year" else 1), 12)
        first = date(year, month + 1, 1)
    return max(0, at(first, time(), zone)), end
