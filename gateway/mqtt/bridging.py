"""The two user properties that bridges add to a message: its original time, and a tag to detect loops.

`sensorhub-time` is `<Unix microseconds>;<checksum>`: when the first gateway received the message.
`sensorhub-via` is a keyed hash, by which the hub that sent a message recognises it if it comes back.
Both depend on the topic and payload, because a reply often copies the properties of its request.
"""

import hashlib
import re
import secrets
import time
import zlib

from msgspec.structs import replace

from gateway.mqtt.codec.packets import Message
from gateway.mqtt.codec.properties import MAX_REPEATS, Properties, Property

_TIME = "sensorhub-time"
REQUEST_TIMES = (_TIME, "send")  # in the CONNECT of a bridge that wants the times of its deliveries

_LOOP_TAG = "sensorhub-via"
_VALUE = re.compile(r"([0-9]{1,18});([0-9a-f]{8})")
_CLOCK_STEP_US = 2_000_000


class Timestamps:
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
    return {**message.properties, Property.USER_PROPERTY: [*pairs, (_TIME, value)]}


def take_time(message: Message) -> None:
    """Move a received message's time out of its properties, so that subscribers do not see it."""
    pairs = message.properties.get(Property.USER_PROPERTY, ())
    if not (values := [value for name, value in pairs if name == _TIME]):
        return
    if (found := _VALUE.fullmatch(values[-1])) and found[2] == _checksum(message):
        message.sent_at_us = int(found[1])
    message.properties = {k: v for k, v in message.properties.items() if k != Property.USER_PROPERTY}
    if others := [pair for pair in pairs if pair[0] != _TIME]:
        message.properties = {**message.properties, Property.USER_PROPERTY: others}


def _checksum(message: Message) -> str:
    return f"{zlib.crc32(message.payload, zlib.crc32(message.topic.encode())):08x}"


class LoopDetector:
    def __init__(self) -> None:
        # Not stored: gateways that were set up from copies of one disk must not share it.
        self._key = secrets.token_bytes(16)

    def tagged(self, message: Message) -> Message:
        pairs = [*message.properties.get(Property.USER_PROPERTY, ())]
        if len(pairs) < MAX_REPEATS:  # or another gateway would hang up, and so block the bridge
            pairs.append((_LOOP_TAG, self._tag(message)))
        return replace(message, properties={**message.properties, Property.USER_PROPERTY: pairs})

    def has_own_tag(self, message: Message) -> bool:
        pairs = message.properties.get(Property.USER_PROPERTY, ())
        tags = [value for name, value in pairs if name == _LOOP_TAG]
        return bool(tags) and self._tag(message) in tags

    def _tag(self, message: Message) -> str:
        content = message.topic.encode() + b"\0" + message.payload
        return hashlib.blake2b(content, key=self._key, digest_size=8).hexdigest()
