"""Periods in a time zone, where a day may have 23 or 25 hours, and an hour may start at a quarter past."""

import difflib
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from functools import cache
from itertools import count
from typing import Literal
from zoneinfo import ZoneInfo, available_timezones

from gateway.errors import BadRequest, OverLimit

Period = Literal["hour", "day", "week", "month", "year", "all"]
Minutes = Literal[1, 5, 15]

_HOUR_SECONDS = 3600


def find_zone(name: str) -> ZoneInfo:
    """In any letter case."""
    if known := _zones().get(name.strip().casefold().replace(" ", "_")):
        return ZoneInfo(known)
    by_city = {key.rpartition("/")[2]: zone for key, zone in _zones().items()} | _zones()
    close = difflib.get_close_matches(name.casefold()[:64], by_city, n=1)
    example = by_city[close[0]] if close else "Europe/Paris"
    raise BadRequest(f"{name[:64]!r} is not a time zone: give a name such as {example}")


def period_starts(start: int, end: int, period: Period, zone: ZoneInfo, most: int) -> list[int]:
    """From that of the period that holds `start`, to that of the first that lies wholly after `end`."""
    if period == "all":
        return [start, end]
    starts: list[int] = []
    for ts in (
        _hours(start, zone)
        if period == "hour"
        else (at(day, time(), zone) for day in _days(start, period, zone))
    ):
        if ts <= start:
            starts.clear()
        if ts not in starts[-1:]:  # a zone can skip a whole day
            starts.append(ts)
        if ts >= end:
            break
        if len(starts) > most:
            raise _too_many(most)
    return starts


def minute_starts(start: int, end: int, minutes: Minutes, most: int) -> list[int]:
    """The same for parts of an hour. They need no zone, since zones differ by whole quarters of an hour."""
    length = minutes * 60_000
    starts = range(start // length * length, end + length, length)
    if len(starts) > most + 1:
        raise _too_many(most)
    return list(starts)


def at(day: date, time_of_day: time, zone: ZoneInfo) -> int:
    """Of a time that comes twice, the first."""
    return int(datetime.combine(day, time_of_day, zone).timestamp()) * 1000


def day_of(ts: int, zone: ZoneInfo) -> date:
    return datetime.fromtimestamp(ts // 1000, zone).date()


def _too_many(most: int) -> OverLimit:
    return OverLimit(f"That is over {most:,} points for each series: ask for less, or by longer periods")


def _hours(start: int, zone: ZoneInfo) -> Iterator[int]:
    second = start // 1000 - 2 * _HOUR_SECONDS
    while True:
        local = datetime.fromtimestamp(second, zone)
        second += _HOUR_SECONDS - local.minute * 60 - local.second
        yield second * 1000


def _days(start: int, period: Period, zone: ZoneInfo) -> Iterator[date]:
    day = day_of(start, zone)
    for n in count():
        if period == "day":
            yield day + timedelta(n)
        elif period == "week":
            yield day + timedelta(7 * n - day.weekday())
        elif period == "month":
            years, month = divmod(day.month - 1 + n, 12)
            yield date(day.year + years, month + 1, 1)
        else:
            yield date(day.year + n, 1, 1)


@cache
def _zones() -> dict[str, str]:
    return {name.casefold(): name for name in available_timezones()}
