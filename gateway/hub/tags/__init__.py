"""Organising sensors.

feature   each sensor's tags: the owner's, over those from discovery
"""

from gateway.hub.tags.feature import SensorTags

__all__ = ["SensorTags"]
