"""SensorHub, the agent that stores readings. It uses only what any other agent may use."""

from gateway.hub.hooks import LatestReading
from gateway.hub.sensor_hub import SensorHub

__all__ = ["LatestReading", "SensorHub"]
