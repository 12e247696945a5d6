"""The time at which the first gateway received a message, as it travels to another in a user property.

The value is `<Unix microseconds>;<checksum of the topic and payload>`. The checksum is there because a
reply often copies the properties of its request, and must not get its time.
"""

import re
import time
import zlib

from gateway.mqtt.messages import Message
from gateway.mqtt.properties import MAX_REPEATS, Properties, Property

NAME = "sensorhub-time"
REQUEST = (NAME, "send")  # in the CONNECT of a bridge that wants the times of its deliveries

_VALUE = re.compile(r"([0-9]{1,18});([0-9a-f]{8})")
_CLOCK_STEP_US = 2_000_000


class Stamps:
    """Strictly increasing times, so that each also identifies its message."""

    def __init__(self) -> None:
        self._last = 0

    def next(self) -> int:
        now = time.time_ns() // 1000
        # A clock that was set back is followed, or one wrong date would spoil every later time.
        self._last = self._last + 1 if 0 <= self._last - now < _CLOCK_STEP_US else now
        return self._last


def with_time(message: Message) -> Properties:
    """The message's properties, and its time if it has one."""
    pairs = message.properties.get(Property.USER_PROPERTY, ())
    if message.sent_at_us is None or len(pairs) >= MAX_REPEATS:
        return message.properties
    value = f"{message.sent_at_us};{_checksum(message)}"
    return {**message.properties, Property.USER_PROPERTY: [*pairs, (NAME, value)]}


def take_time(message: Message) -> None:
    """Move a received message's time out of its properties, so that subscribers do not see it."""
    pairs = message.properties.get(Property.USER_PROPERTY, ())
    if not (values := [value for name, value in pairs if name == NAME]):
        return
    if (found := _VALUE.fullmatch(values[-1])) and found[2] == _checksum(message):
        message.sent_at_us = int(found[1])
    message.properties = {k: v for k, v in message.properties.items() if k != Property.USER_PROPERTY}
    if others := [pair for pair in pairs if pair[0] != NAME]:
        message.properties = {**message.properties, Property.USER_PROPERTY: others}


def _checksum(message: Message) -> str:
    return f"{zlib.crc32(message.payload, zlib.crc32(message.topic.encode())):08x}"
