"""What a decoder makes of a message."""

from msgspec import Struct

from gateway.hub.readings import Reading


class Sample(Struct, gc=False):
    """Readings of one sensor at one time."""

    sensor_id: str
    readings: list[Reading]
    time: object = None  # as the device sent it; the hub decides whether to believe it


class Availability(Struct):
    sensor_id: str
    online: bool


Result = Sample | Availability


class Unreadable(Exception):
    """The message looks meant as readings, but gives none. The text says why."""
