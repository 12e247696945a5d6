"""The mark on a message that a bridge sends out, by which its hub knows it if it ever comes back."""

import hashlib
import secrets

from msgspec.structs import replace

from gateway.mqtt.messages import Message
from gateway.mqtt.properties import MAX_REPEATS, Property

_NAME = "sensorhub-via"


class Marks:
    def __init__(self) -> None:
        # Not stored: gateways that were set up from copies of one disk must not share it.
        self._key = secrets.token_bytes(16)

    def marked(self, message: Message) -> Message:
        pairs = [*message.properties.get(Property.USER_PROPERTY, ())]
        if len(pairs) < MAX_REPEATS:  # or another gateway would hang up, and so block the bridge
            pairs.append((_NAME, self._mark(message)))
        return replace(message, properties={**message.properties, Property.USER_PROPERTY: pairs})

    def is_marked(self, message: Message) -> bool:
        marks = [value for name, value in message.properties.get(Property.USER_PROPERTY, ()) if name == _NAME]
        return bool(marks) and self._mark(message) in marks

    def _mark(self, message: Message) -> str:
        """Of this message alone, because a reply often copies the properties of its request."""
        content = message.topic.encode() + b"\0" + message.payload
        return hashlib.blake2b(content, key=self._key, digest_size=8).hexdigest()
