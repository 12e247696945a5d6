"""The ways in which devices say that they are there, or gone."""

from gateway.hub.decoders.interface import Context, Reader
from gateway.hub.decoders.objects import parse_object
from gateway.hub.decoders.results import Availability, Result
from gateway.hub.decoders.values import clean_text, parse_value

PRESENCE_WORDS = {"online": True, "offline": False}
PRESENCE_KEYS = ("state", "status")


def parse_presence(payload: bytes) -> bool | None:
    """The payload of a topic that is known to be for presence. None if it says neither."""
    state: object = clean_text(payload)
    if str(state).startswith("{"):
        document = parse_object(payload)
        state = next((document[key] for key in PRESENCE_KEYS if key in document), None)
    value = parse_value(state)
    if isinstance(value, str):
        return PRESENCE_WORDS.get(value.lower())
    return None if value is None else bool(value)


def presence_reader(sensor_id: str) -> Reader:
    def read(payload: bytes, context: Context) -> list[Result]:
        online = parse_presence(payload)
        return [] if online is None else [Availability(sensor_id, online)]

    return read
