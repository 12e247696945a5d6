"""OpenMQTTGateway and Theengs: Bluetooth advertisements on `…/BTtoMQTT/<MAC>`."""

from functools import partial

from gateway.hub.decoders.interface import Context, Reader, Topic, skip
from gateway.hub.decoders.objects import parse_object, read_object
from gateway.hub.decoders.results import Result

_UNITS = {"tempc": "°C", "tempf": "°F", "hum": "%", "batt": "%"}
_SKIPPED_KEYS = {
    *("mac_type", "adv_type", "distance", "txpower"),  # of the radio
    *("cidc", "acts", "cont", "track", "prmac", "encr"),  # of how it was decoded
    # Names and hexadecimal, which are sometimes all digits.
    *("name", "model", "model_id", "mac", "uuid", "mfid"),
    *("manufacturerdata", "servicedata", "servicedatauuid"),
}


def reader_for(topic: Topic) -> Reader | None:
    match topic.levels:
        case [*_, "BTtoMQTT"] | [*_, "BTtoMQTT", "undecoded"]:  # the gateway's settings, and raw data
            return skip
        case [*_, "BTtoMQTT", _] if not topic.is_presence:
            return partial(_read, topic)
    return None


def _read(topic: Topic, payload: bytes, context: Context) -> list[Result]:
    # Any token has some topic that ends like this, so the topic gives no right to the shared name.
    sensor_id = context.confine(f"ble/{topic.last}", otherwise=topic.path)
    sample = read_object(sensor_id, parse_object(payload), without=_SKIPPED_KEYS)
    sample.drop_text()
    sample.fill_units(_UNITS.get)
    # Phones change their address all day, and each would become a sensor.
    return [sample] if any(reading.metric != "rssi" for reading in sample.readings) else []
