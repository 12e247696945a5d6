"""The time of a row, from one cell or from a date and a time of day."""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import suppress
from datetime import datetime, time, timedelta, tzinfo

from gateway.errors import BadRequest, quoted
from gateway.hub.series.readings import DAY_MS, epoch_ms, rfc3339_ms
from gateway.importing import numbers
from gateway.importing.choices import Choices
from gateway.importing.dates import Dates, split_moment
from gateway.importing.zones import Zones
from gateway.times import now_ms

_RFC_3339 = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:\d\d)")
_ROUNDED = re.compile(r"\d(?:[.,]\d{1,8})?E\+?\d+", re.IGNORECASE)
# A number is a time only from the year 2000 on. A smaller one is more likely a count or an uptime.
_YEAR_2000_MS = 946_684_800_000
_SERIAL_DAYS = (36_526, 73_051)  # a spreadsheet's count of days, for 2000 and 2100
_SERIAL_ZERO = datetime(1899, 12, 30)


class Times:
    def __init__(
        self, choices: Choices, zone: tzinfo | None, survey: Callable[[], Iterable[tuple[int, str]]]
    ) -> None:
        self.dates = Dates(choices.date_order, lambda: _dates_in(survey()))
        self.zones = Zones(zone, choices.dst)
        self._latest = now_ms() + DAY_MS

    def read(self, text: str, clock: str | None, zone: str, series: Hashable) -> int:
        """Unix milliseconds. `clock` and `zone` are cells of their own columns."""
        if clock is not None:
            day, own_clock, clock_zone = _split_clock(clock)
            if day:  # the time column holds the date too
                return self.read(clock, None, zone, series)
            wall = datetime.combine(self._wall_time(text)[0], own_clock)
            return self._to_ms(wall, clock_zone or zone, series)
        if _RFC_3339.fullmatch(text) and (ts := rfc3339_ms(text)) is not None:
            return ts
        for number in numbers.meanings(text).values():
            if not _ROUNDED.fullmatch(text) and (ts := epoch_ms(number, _YEAR_2000_MS, self._latest)):
                return ts
        wall, own_zone = self._wall_time(text)
        return self._to_ms(wall, own_zone or zone, series)

    def _wall_time(self, text: str) -> tuple[datetime, str]:
        day_text, clock, zone = split_moment(text)
        if day := self.dates.read(day_text):
            return datetime.combine(day, clock or time()), zone
        if _ROUNDED.fullmatch(text):
            raise BadRequest(
                f"a spreadsheet has rounded the time {quoted(text)}: save it with all its digits"
            )
        for days in numbers.meanings(text).values():
            if _SERIAL_DAYS[0] <= days < _SERIAL_DAYS[1]:
                return _SERIAL_ZERO + _rounded_days(days), ""
        if not text:
            raise BadRequest("the time is missing")
        raise BadRequest(f"{quoted(text)} is not a date, such as 2026-01-31 12:00")

    def _to_ms(self, wall: datetime, zone: str, series: Hashable) -> int:
        if not 1969 <= wall.year < 3000:  # beyond which `datetime` may overflow
            raise BadRequest(f"the year {wall.year} is not between 1970 and now")
        return round(self.zones.timestamp(wall, zone, series) * 1_000_000) // 1000


def _split_clock(text: str) -> tuple[str, time, str]:
    day, clock, zone = split_moment(f"_ {text}" if re.match(r"\d\d?:", text) else text)
    if clock is not None:
        return day.strip("_"), clock, zone
    for number in numbers.meanings(text).values():
        if 0 <= number < 1:  # a spreadsheet's fraction of a day
            # Rounded up to midnight, it would land at the start of its date, a whole day early.
            return "", (_SERIAL_ZERO + min(_rounded_days(number), timedelta(seconds=86_399))).time(), ""
        if number >= _YEAR_2000_MS // 1000:
            return text, time(), ""
    raise BadRequest(f"{quoted(text)} is not a time of day, such as 12:00" if text else "the time is missing")


def _rounded_days(days: float) -> timedelta:
    """To the second, because few digits are saved, and 12:00:00 would come back as 11:59:59.997."""
    return timedelta(seconds=round(days * 86_400))


def _dates_in(cells: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    for row, cell in cells:
        with suppress(BadRequest):  # it is reported when its row is read
            yield row, split_moment(cell.strip())[0]
