"""The Things Stack v3: `v3/<application>[@tenant]/devices/<id>/up`."""

from functools import partial

from gateway.hub.decoders.formats.lorawan import uplink
from gateway.hub.decoders.interface import Context, Reader, Topic, skip
from gateway.hub.decoders.objects import as_object, parse_object
from gateway.hub.decoders.results import Result


def reader_for(topic: Topic) -> Reader | None:
    match topic.levels:
        case ["v3", application, "devices", device, "up"]:
            return partial(_read, f"ttn/{application.partition('@')[0]}/{device}")
        case ["v3", _, "devices", _, _, *_]:
            return skip
    return None


def _read(sensor_id: str, payload: bytes, context: Context) -> list[Result]:
    event = parse_object(payload)
    up = as_object(event.get("uplink_message"))
    raw, decoded = up.get("frm_payload"), up.get("decoded_payload")
    return uplink(sensor_id, raw, decoded, up.get("rx_metadata"), event.get("received_at"))
