"""What the LoRaWAN servers have in common: a decoded payload, and the gateways that heard it."""

from gateway.hub.decoders.objects import as_list, as_object, flatten
from gateway.hub.decoders.results import Result, Sample, Skipped


def uplink(sensor_id: str, raw: object, decoded: object, receptions: object, time: object) -> list[Result]:
    sample = Sample(sensor_id, time=time)
    flatten(sample, "", decoded)
    heard = [entry for entry in as_list(receptions) if type(as_object(entry).get("rssi")) in (int, float)]
    if heard:
        best = max(heard, key=lambda entry: entry["rssi"])
        flatten(sample, "lora", {"rssi": best["rssi"], "snr": best.get("snr")})
    if raw and decoded is None:
        return [sample, Skipped("the device's payload was left out: the network server has not decoded it")]
    return [sample]
