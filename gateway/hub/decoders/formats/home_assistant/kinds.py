"""Whether an entity is a gauge, a counter or a state."""

from typing import Any

from gateway.hub.series.catalog import Kind

_STATE_PLATFORMS = (
    *("binary_sensor", "switch", "select", "lock", "light", "fan", "siren", "humidifier", "text"),
    *("alarm_control_panel", "device_tracker"),
)
_METERED = ("energy", "reactive_energy", "gas", "water")
# These may be a level or a running total, so their values must tell.
_UNCLEAR = (
    *(*_METERED, "volume", "precipitation", "duration", "distance", "data_size", "monetary", "weight"),
    *("date", "timestamp", None, ""),
)


def series_kind(entity: dict[str, Any], unit: str | None) -> Kind | None:
    platform, device_class = entity.get("platform"), entity.get("device_class")
    if platform in _STATE_PLATFORMS or device_class == "enum":
        return "state"
    if platform != "sensor":
        return "gauge" if platform == "number" else None
    match entity.get("state_class"):
        case "total" | "total_increasing":
            return "counter"
        case "measurement" | "measurement_angle":
            return None if device_class in _METERED else "gauge"  # older firmware says this of its totals
    if device_class in _METERED and not unit:
        return "counter"
    return None if device_class in _UNCLEAR else "gauge"
