"""Sparkplug B: protobuf on `spBv1.0/<group>/<type>/<node>[/<device>]`.

A birth gives each metric's name, type and unit, and perhaps an alias. Later data may carry only the alias.
"""

from functools import partial
from typing import Any

from gateway.hub.decoders.formats.sparkplug_payload import Metric, parse_metrics
from gateway.hub.decoders.interface import Context, Reader, Topic, skip
from gateway.hub.decoders.results import Availability, Fact, Result, Sample, Skipped, check_name, parse_unit

_SIGNED_BITS = {1: 8, 2: 16, 3: 32, 4: 64}  # by data type
_NOT_MEASUREMENTS = ("Node Control/", "Device Control/", "Properties/")


def reader_for(topic: Topic) -> Reader | None:
    match topic.levels:
        case ["spBv1.0", group, kind, *path] if len(path) in (1, 2):
            sensor_id = "/".join(["sparkplug", group, *path])
            if kind in ("NBIRTH", "DBIRTH"):
                return partial(_read_birth, sensor_id)
            if kind in ("NDATA", "DDATA"):
                return partial(_read_data, sensor_id)
            if kind in ("NDEATH", "DDEATH"):
                return partial(_read_death, sensor_id, kind == "NDEATH")
    return skip if topic.levels[0] == "spBv1.0" else None


def _birth_key(sensor_id: str) -> str:
    return f"sparkplug birth {sensor_id}"


def _read_birth(sensor_id: str, payload: bytes, context: Context) -> list[Result]:
    if not payload:
        return [Fact(_birth_key(sensor_id), None)]
    metrics = parse_metrics(payload)
    birth: dict[str, Any] = {"names": {}, "details": {}}
    for metric in metrics:
        if _is_measurement(metric.name):
            check_name(metric.name, "a metric's name")
            birth["details"][metric.name] = [metric.datatype, parse_unit(metric.unit)]
        if metric.alias is not None:
            birth["names"][str(metric.alias)] = metric.name if _is_measurement(metric.name) else ""
    samples = _samples(sensor_id, metrics, birth)
    return [Fact(_birth_key(sensor_id), birth), *samples, Availability(sensor_id, True)]


def _read_data(sensor_id: str, payload: bytes, context: Context) -> list[Result]:
    birth = context.facts.get(_birth_key(sensor_id)) or {"names": {}, "details": {}}
    return _samples(sensor_id, parse_metrics(payload), birth)


def _read_death(sensor_id: str, is_node: bool, payload: bytes, context: Context) -> list[Result]:
    return [Availability(sensor_id, False, with_children=is_node)]


def _is_measurement(name: str) -> bool:
    return name not in ("", "bdSeq") and not name.startswith(_NOT_MEASUREMENTS)


def _samples(sensor_id: str, metrics: list[Metric], birth: dict[str, Any]) -> list[Result]:
    by_time: dict[int | None, Sample] = {}
    skipped: list[Result] = []
    for metric in metrics:
        name = metric.name or birth["names"].get(str(metric.alias))
        if name is None:
            skipped.append(Skipped(f"alias {metric.alias} was left out: no birth has named it"))
            continue
        if not _is_measurement(name):
            continue
        datatype, unit = birth["details"].get(name, (0, None))
        if metric.is_compound:
            check_name(name, "a metric's name")
            skipped.append(Skipped(f"{name!r} was left out: it is bytes, an array, a data set or a template"))
            continue
        value = metric.value
        if isinstance(value, int) and (bits := _SIGNED_BITS.get(metric.datatype or datatype)):
            half = 1 << (bits - 1)
            value = (value + half) % (2 * half) - half
        if metric.time not in by_time:
            by_time[metric.time] = Sample(sensor_id, time=metric.time)
        by_time[metric.time].add(name.replace("/", "."), value, metric.unit or unit)
    return [*by_time.values(), *skipped]
