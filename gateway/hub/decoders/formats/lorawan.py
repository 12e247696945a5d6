"""Uplinks from LoRaWAN servers: a decoded payload, and the gateways that heard it.

ChirpStack v4 sends them on `application/<id>/device/<EUI>/event/up`, and The Things Stack v3 on
`v3/<application>[@tenant]/devices/<id>/up`.
"""

from functools import partial

from gateway.hub.decoders.interface import Context, Reader, Topic, skip
from gateway.hub.decoders.objects import as_list, as_object, flatten, parse_object
from gateway.hub.decoders.results import Result, Sample, Skipped


def reader_for(topic: Topic) -> Reader | None:
    match topic.levels:
        case ["application", _, "device", eui, "event", kind]:
            return partial(_read_chirpstack, f"chirpstack/{eui}") if kind == "up" else skip
        case ["v3", application, "devices", device, "up"]:
            return partial(_read_things_stack, f"ttn/{application.partition('@')[0]}/{device}")
        case ["v3", _, "devices", _, _, *_]:
            return skip
    return None


def _read_chirpstack(sensor_id: str, payload: bytes, context: Context) -> list[Result]:
    event = parse_object(payload)
    return _uplink(sensor_id, event.get("data"), event.get("object"), event.get("rxInfo"), event.get("time"))


def _read_things_stack(sensor_id: str, payload: bytes, context: Context) -> list[Result]:
    event = parse_object(payload)
    up = as_object(event.get("uplink_message"))
    raw, decoded = up.get("frm_payload"), up.get("decoded_payload")
    return _uplink(sensor_id, raw, decoded, up.get("rx_metadata"), event.get("received_at"))


def _uplink(sensor_id: str, raw: object, decoded: object, receptions: object, time: object) -> list[Result]:
    sample = Sample(sensor_id, time=time)
    flatten(sample, "", decoded)
    heard = [entry for entry in as_list(receptions) if type(as_object(entry).get("rssi")) in (int, float)]
    if heard:
        best = max(heard, key=lambda entry: entry["rssi"])
        flatten(sample, "lora", {"rssi": best["rssi"], "snr": best.get("snr")})
    if raw and decoded is None:
        return [sample, Skipped("the device's payload was left out: the network server has not decoded it")]
    return [sample]
