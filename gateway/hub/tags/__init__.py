"""Organising sensors.

feature        each sensor's tags: the owner's, over those from discovery
bulk           changing many sensors in one call
declarations   sensors that the owner names before they first report
"""

from gateway.hub.tags.bulk import BulkEdits
from gateway.hub.tags.declarations import Declarations
from gateway.hub.tags.feature import SensorTags

__all__ = ["BulkEdits", "Declarations", "SensorTags"]
