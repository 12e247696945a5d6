"""Tasmota: `tele/<device>/SENSOR`, with `tele` or `stat` at any level."""

import re
from functools import lru_cache, partial

from gateway.hub.decoders.interface import Context, Reader, Topic, skip
from gateway.hub.decoders.kinds import by_name
from gateway.hub.decoders.plain import Plain, presence_reader
from gateway.hub.decoders.results import Result, Sample, parse_unit
from gateway.hub.series.readings import Reading

_WITH_READINGS = re.compile(r"SENSOR|STATE|POWER[0-9]*")
_UNIT_KEYS = {"Temperature": "TempUnit", "DewPoint": "TempUnit", "Pressure": "PressureUnit"}
_ENERGY_UNITS = {"Power": "W", "Voltage": "V", "Current": "A"}
_ENERGY_UNITS |= dict.fromkeys(("Total", "Today", "Yesterday"), "kWh")
# Names and hexadecimal, which are sometimes all digits.
_TEXT_KEYS = {"Color", "SSId", "BSSId", "Hostname", "Address", "UID", "Data", "Name"}

kind_of = by_name(
    counter=r"ENERGY\.(Total|TotalTariff|Today|(Import|Export)Active|ExportTariff)(\.\d+)?|COUNTER\.C\d+|UptimeSec",
    gauge=r"ENERGY\.(Period|Yesterday)(\.\d+)?",  # amounts of a time that is over
    state=r"(POWER|Switch)\d*",
)


def reader_for(topic: Topic) -> Reader | None:
    if topic.levels[:2] == ("tasmota", "discovery"):
        return skip
    *device, kind = topic.levels
    prefix = next((level for level in device if level in ("tele", "stat")), None)
    if prefix is None or not kind.isupper():
        return None
    device.remove(prefix)
    sensor_id = "/".join(["tasmota", *device])
    if kind == "LWT":
        return presence_reader(sensor_id)
    if not _WITH_READINGS.fullmatch(kind):
        return skip
    return partial(_read, Plain(sensor_id, kind, without=_TEXT_KEYS))


def _read(plain: Plain, payload: bytes, context: Context) -> list[Result]:
    results = plain.read(payload, context)
    for sample in results:
        if type(sample) is Sample:
            _add_units(sample.readings)
            sample.drop_text()
    return results


def _add_units(readings: list[Reading]) -> None:
    values = None
    for reading in readings:
        if reading.unit is None and type(reading.value) is not str:
            unit, unit_key = _unit(reading.metric)
            if unit_key:
                values = values or {reading.metric: reading.value for reading in readings}
                unit = parse_unit(values.get(unit_key))
            if unit:
                reading.unit = unit


@lru_cache(maxsize=4096)
def _unit(metric: str) -> tuple[str | None, str | None]:
    """A metric's fixed unit, or else the key under which the message gives it."""
    *_, group, name = ["", "", *(key for key in metric.split(".") if not key.isdigit())]
    if group == "ENERGY":
        return _ENERGY_UNITS.get(name), _UNIT_KEYS.get(name)
    return "%" if name == "Humidity" else None, _UNIT_KEYS.get(name)
