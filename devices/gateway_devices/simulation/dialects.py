"""A device's readings as the MQTT messages that it would publish."""

import json

from gateway_devices.readings import Reading
from gateway_devices.simulation.roster import Device, Dialect


def presence_topic(device: Device) -> str:
    return f"{device.sensor_id}/availability"


def messages(device: Device, readings: list[Reading]) -> dict[str, str]:
    """Payloads by topic."""
    if device.dialect is Dialect.JSON:
        return {device.sensor_id: json.dumps({reading.metric: reading.value for reading in readings})}
    return {f"{device.sensor_id}/{reading.metric}": _scalar(reading) for reading in readings}


def _scalar(reading: Reading) -> str:
    if isinstance(reading.value, bool):
        return "ON" if reading.value else "OFF"
    return f"{reading.value} {reading.unit}" if reading.unit else str(reading.value)
