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
    with_children: bool = False  # also every sensor whose id continues this one after a slash


class Fact(Struct):
    """Something to remember for later messages, and across restarts. Any JSON; None forgets it."""

    key: str
    value: object


Result = Sample | Availability | Fact


class Unreadable(Exception):
    """The message looks meant as readings, but gives none. The text says why."""
