"""The data types that packets are made of (MQTT 5.0, section 1.5)."""

import re

from gateway.mqtt.codec.reasons import MqttError, Reason, malformed

# Control characters, halves of a surrogate pair, and Unicode's non-characters.
_DISALLOWED = re.compile(
    "[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufdd0-\ufdef"
    + "".join(chr(plane << 16 | last) for plane in range(17) for last in (0xFFFE, 0xFFFF))
    + "]"
)


def check_deliverable(text: str, what: str, reason: Reason) -> None:
    """A subscriber may hang up on these characters (section 1.5.4), and Mosquitto's library does."""
    if not text.isprintable() and (found := _DISALLOWED.search(text)):
        raise MqttError(reason, f"{what} holds U+{ord(found[0]):04X}, which MQTT disallows")


def decode_text(data: bytes) -> str:
    try:
        text = data.decode()
    except UnicodeDecodeError:  # [MQTT-1.5.4-1]
        raise malformed("a string is not valid UTF-8") from None
    if "\0" in text:  # [MQTT-1.5.4-2]
        raise malformed("a string holds a null character")
    return text


class Reader:
    """Takes fields from the front of one packet's body."""

    __slots__ = ("_data", "_position")

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._position = 0

    @property
    def at_end(self) -> bool:
        return self._position >= len(self._data)

    def take(self, count: int) -> bytes:
        start, self._position = self._position, self._position + count
        if self._position > len(self._data):
            raise malformed("the packet ends in the middle of a field")
        return self._data[start : self._position]

    def rest(self) -> bytes:
        return self.take(len(self._data) - self._position)

    def byte(self) -> int:
        return self.take(1)[0]

    def two_bytes(self) -> int:
        return int.from_bytes(self.take(2))

    def four_bytes(self) -> int:
        return int.from_bytes(self.take(4))

    def varint(self) -> int:
        value = 0
        for shift in (0, 7, 14, 21):
            byte = self.byte()
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value
        raise malformed("a length is longer than four bytes")

    def binary(self) -> bytes:
        return self.take(self.two_bytes())

    def text(self) -> str:
        return decode_text(self.binary())

    def text_pair(self) -> tuple[str, str]:
        return self.text(), self.text()


def byte(value: int) -> bytes:
    return value.to_bytes(1)


def two_bytes(value: int) -> bytes:
    return value.to_bytes(2)


def four_bytes(value: int) -> bytes:
    return value.to_bytes(4)


def varint(value: int) -> bytes:
    if value < 0x80:
        return value.to_bytes()
    return (value & 0x7F | 0x80).to_bytes() + varint(value >> 7)


def binary(value: bytes) -> bytes:
    return len(value).to_bytes(2) + value


def text(value: str) -> bytes:
    encoded = value.encode()
    return len(encoded).to_bytes(2) + encoded


def text_pair(value: tuple[str, str]) -> bytes:
    return text(value[0]) + text(value[1])
