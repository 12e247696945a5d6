"""A reading as it stands in a file, and travels to `importReadings`."""

from msgspec import Struct

from gateway.errors import BadRequest
from gateway.hub.series.readings import (
    DAY_MS,
    MAX_NAME_CHARACTERS,
    MAX_TEXT_BYTES,
    MAX_UNIT_CHARACTERS,
    Reading,
    Value,
    standard_unit,
    storable_number,
)

_MAX_REPEAT = 2**31


class Record(Struct, rename="camel", forbid_unknown_fields=True, omit_defaults=True, gc=False):
    sensor_id: str
    metric: str
    value: Value
    ts: int  # always Unix milliseconds, so that history can reach back to 1970
    unit: str | None = None
    repeat: int = 0  # how many readings before this one have its series, time and value

    def check(self, now: int) -> None:
        """The command calls this too, to refuse a file before any of it is stored."""
        if not (0 < len(self.sensor_id) <= MAX_NAME_CHARACTERS):
            raise BadRequest(f"a sensor id has 1 to {MAX_NAME_CHARACTERS} characters")
        if not (0 < len(self.metric) <= MAX_NAME_CHARACTERS):
            raise BadRequest(f"a metric has 1 to {MAX_NAME_CHARACTERS} characters")
        if self.unit and len(self.unit) > MAX_UNIT_CHARACTERS:
            raise BadRequest(f"a unit has at most {MAX_UNIT_CHARACTERS} characters")
        if not 0 <= self.ts <= now + DAY_MS:
            raise BadRequest(f"the time is {'before 1970' if self.ts < 0 else 'over a day in the future'}")
        if not 0 <= self.repeat < _MAX_REPEAT:
            raise BadRequest("repeat counts up from 0")
        if isinstance(self.value, str):
            if len(self.value.encode()) > MAX_TEXT_BYTES:
                raise BadRequest(f"a text value has at most {MAX_TEXT_BYTES} bytes")
        elif storable_number(self.value) is None:
            raise BadRequest("the value is not a finite number")

    def to_reading(self, now: int) -> Reading:
        self.check(now)
        if isinstance(self.value, str):
            return Reading(self.sensor_id, self.metric, self.value, None, self.ts, self.repeat)
        number = storable_number(self.value)
        assert number is not None
        return Reading(self.sensor_id, self.metric, number, standard_unit(self.unit), self.ts, self.repeat)


class Imported(Struct, rename="camel"):
    """What became of some records."""

    new: int = 0
    known: int = 0
    expired: int = 0  # retention has left only rollups of their time, which must not count one twice
