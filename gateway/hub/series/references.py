"""Names of series inside stored JSON, such as a tariff or a board."""

from typing import Any


def with_sensor_renamed(value: Any, old_id: str, new_id: str) -> Any:
    """A copy in which each `sensorId` that was the old one is the new one."""
    if isinstance(value, list):
        return [with_sensor_renamed(item, old_id, new_id) for item in value]
    if not isinstance(value, dict):
        return value
    renamed = {key: with_sensor_renamed(item, old_id, new_id) for key, item in value.items()}
    return renamed | {"sensorId": new_id} if value.get("sensorId") == old_id else renamed
