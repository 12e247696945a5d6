"""Which of a sensor's metrics some readings can join."""

from collections.abc import Container

from gateway.hub.history.edits.moves import Units
from gateway.hub.series.catalog import Sensor
from gateway.hub.series.readings import MAX_NAME_CHARACTERS


def metric_for(metric: str, units: Units, sensor: Sensor | None, taken: Container[str] = ()) -> str:
    """Its own name, unless that measures something else there. Then its unit is added, as for a message."""
    name, tries = metric, 0
    while sensor and (
        (tries and name in taken)
        or (name in sensor.series and units.conversion_to(Units.of(sensor.series[name])) is None)
    ):
        tries += 1
        suffix = f" ({units.measured})" + f" {tries}" * (tries > 1)
        name = metric[: MAX_NAME_CHARACTERS - len(suffix)] + suffix
    return name
