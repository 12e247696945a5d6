"""ChirpStack v4: `application/<id>/device/<EUI>/event/up`."""

from functools import partial

from gateway.hub.decoders.formats.lorawan import uplink
from gateway.hub.decoders.interface import Context, Reader, Topic, skip
from gateway.hub.decoders.objects import parse_object
from gateway.hub.decoders.results import Result


def reader_for(topic: Topic) -> Reader | None:
    match topic.levels:
        case ["application", _, "device", eui, "event", kind]:
            return partial(_read, f"chirpstack/{eui}") if kind == "up" else skip
    return None


def _read(sensor_id: str, payload: bytes, context: Context) -> list[Result]:
    event = parse_object(payload)
    return uplink(sensor_id, event.get("data"), event.get("object"), event.get("rxInfo"), event.get("time"))
