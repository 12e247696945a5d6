"""Shelly Gen1: `shellies/<id>/<path>`, where the path is the metric."""

import re
from functools import partial

from gateway.hub.decoders.interface import Reader, Topic, skip
from gateway.hub.decoders.kinds import by_name
from gateway.hub.decoders.plain import Plain, presence_reader

_RELAY_ENERGY = re.compile(r"relay\.[0-9]+\.energy")

kind_of = by_name(
    counter=r"(relay|roller|light|white|color)\.(\d+\.)?energy|emeter\.\d+\.total(_returned)?|.*\.event_cnt",
    gauge=r"emeter\.\d+\.(returned_)?energy",  # of the last minute
    state=r"(relay|input|light|roller)\.\d+|sensor\.(state|motion|flood|vibration)",
)


def reader_for(topic: Topic) -> Reader | None:
    match topic.levels:
        case ["shellies", "announce"] | ["shellies", _, "announce" | "info"]:
            return skip
        case ["shellies", device, *path] if path:
            sensor_id, metric = f"shellies/{device}", ".".join(path)
            if topic.is_presence:
                return presence_reader(sensor_id)
            return partial(Plain(sensor_id, metric, prefix=metric).read_with_units, _unit)
    return None


def _unit(metric: str) -> str | None:
    if _RELAY_ENERGY.fullmatch(metric):
        return "Wmin"
    return "W" if metric.rpartition(".")[2] == "power" else None
