"""A reading, and the rules that every reading obeys, however it arrived."""

import math
from datetime import UTC, datetime, timedelta, tzinfo

from msgspec import Struct

from gateway.hub.series.catalog import NO_SERIES, Series
from gateway.hub.series.catalog import Value as Value

MAX_NAME_CHARACTERS = 512
MAX_TEXT_BYTES = 255
MAX_UNIT_CHARACTERS = 32
DAY_MS = 86_400_000

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_UNIT_SPELLINGS = {"C": "°C", "Cel": "°C", "F": "°F"}


class Reading(Struct, gc=False, omit_defaults=True):
    sensor_id: str
    metric: str
    value: Value
    unit: str | None = None
    ts: int | None = None  # the sender's time in Unix milliseconds; None means the time of arrival
    serial: int = 0  # keeps it apart from identical ones in its millisecond
    is_repeat: bool = False  # of one that is stored
    as_sent: tuple[int | float, str] | None = None  # its value and unit, if they have been converted
    series: Series = NO_SERIES
    stored: float | None = None  # its number in the series' own unit, once `value` has been calibrated


def storable_number(number: int | float) -> int | float | None:
    """The number as it can be stored, or None for NaN and infinity."""
    if isinstance(number, float):
        return number if math.isfinite(number) else None
    if -(2**63) <= number < 2**64:
        return int(number)  # True and False become 1 and 0
    return float(number) if number.bit_length() < 1024 else None


def standard_unit(unit: str | None) -> str | None:
    return _UNIT_SPELLINGS.get(unit, unit) if unit else None


def epoch_ms(number: int | float, earliest: int, latest: int) -> int | None:
    """Read a number as seconds, ms, µs or ns: whichever lands between the two times."""
    if type(number) is int and earliest <= number <= latest:
        return number
    # Rounded at the microsecond first, because 1760000040.123 * 1000 falls just short of a whole number.
    for microseconds in (number * 1_000_000, number * 1000, number, number // 1000):
        if earliest * 1000 <= microseconds <= latest * 1000:
            return round(microseconds) // 1000
    return None


def rfc3339_ms(text: str, zone: tzinfo | None = None) -> int | None:
    """None unless the text is a date and time with a zone, or one is given."""
    try:
        moment = datetime.fromisoformat(text.upper())
    except ValueError:
        return None
    if zone and not moment.tzinfo:
        moment = moment.replace(tzinfo=zone)
    return (moment - _EPOCH) // _MILLISECOND if moment.tzinfo else None
