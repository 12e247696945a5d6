"""The series that a person means, who may know only what a sensor is called."""

import difflib
import re
from collections.abc import Iterable
from itertools import islice

from gateway.errors import NotFound, OverLimit
from gateway.hub.history.reads.selection import MAX_SERIES
from gateway.hub.series.catalog import Catalog, Sensor, Series
from gateway.hub.series.patterns import SeriesPattern
from gateway.hub.series.tags import Tags, describe_tags
from gateway.pacing import paced

_NAMES_COMPARED = 1_000  # for a suggestion
_NAMES_SHOWN = 20


async def search_series(catalog: Catalog, name: str | None, metric: str | None, tags: Tags) -> list[Series]:
    """In order of id and metric. What is not given selects everything."""
    sensors = await _named(catalog, name) if name else list(catalog.sensors.values())
    if tags:
        tagged = catalog.tagged.find(tags)
        if not (having := [sensor for sensor in sensors if sensor.id in tagged]):
            known = (f"{k}={v}" for sensor in sensors[:_NAMES_COMPARED] for k, v in sensor.tags.items())
            raise NotFound(f"No such sensor has {describe_tags(tags)}. The tags are: {_listed(known)}")
        sensors = having
    found: list[Series] = []
    async for sensor in paced(sensors):
        found += _with_metric(sensor, metric)
        if len(found) > MAX_SERIES:
            raise OverLimit(f"A report has at most {MAX_SERIES} series: name a sensor, a metric or a tag")
    if found:
        return sorted(found, key=lambda series: (series.sensor.id, series.metric))
    if not metric:
        raise NotFound(
            f"There are no readings yet from {_listed(s.id for s in sensors) if sensors else 'any sensor'}"
        )
    metrics = _listed(each for sensor in sensors[:_NAMES_COMPARED] for each in sensor.series)
    raise NotFound(f"No such sensor has the metric {metric!r}. The metrics are: {metrics}")


async def _named(catalog: Catalog, name: str) -> list[Sensor]:
    """The closest kind of match wins, so that "Plug 1" does not bring "Plug 1 spare" with it."""
    if sensor := catalog.sensors.get(name):
        return [sensor]
    pattern, words = SeriesPattern(name), _words(name)
    is_pattern = bool(re.search(r"[#+*?\[]", name))
    whole: list[Sensor] = []
    partial: list[Sensor] = []
    async for sensor in paced(list(catalog.sensors.values())):
        label = sensor.state.get("label", "")
        if is_pattern:
            if label == name or pattern.matches_sensor(sensor.id):
                whole.append(sensor)
        elif words and _joined(name) in (_joined(label), _joined(sensor.id)):
            whole.append(sensor)
        elif words and set(words) <= set(_words(f"{label} {sensor.id}")):
            partial.append(sensor)
    if whole or partial:
        return whole or partial
    raise NotFound(f"No sensor is called {name!r}. {_suggestion(catalog, name)}")


def _with_metric(sensor: Sensor, metric: str | None) -> list[Series]:
    if metric in sensor.series:
        return [sensor.series[metric]]
    return [s for s in sensor.series.values() if not metric or s.metric.casefold() == metric.casefold()]


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold().removeprefix("the "))


def _joined(text: str) -> str:
    """The same for "Heat pump" and "heatpump", but not for "plug 1-1" and "plug 11"."""
    return re.sub(r"(?<!\d) | (?!\d)", "", " ".join(_words(text)))


def _suggestion(catalog: Catalog, name: str) -> str:
    sensors = list(islice(catalog.sensors.values(), _NAMES_COMPARED))
    ids = {
        spelling.casefold(): sensor.id
        for sensor in sensors
        for spelling in (sensor.id, sensor.id.rpartition("/")[2], sensor.state.get("label", ""))
    }
    if close := difflib.get_close_matches(name.casefold()[:64], ids, n=1):
        return f"Did you mean {ids[close[0]]!r}?"
    return f"The sensors are: {_listed(sensor.id for sensor in sensors)}"


def _listed(names: Iterable[str]) -> str:
    distinct = sorted(set(names))
    return ", ".join(distinct[:_NAMES_SHOWN] + ["…"] * (len(distinct) > _NAMES_SHOWN)) or "none"
