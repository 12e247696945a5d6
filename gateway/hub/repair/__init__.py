"""Putting history right.

deletions   deleting a range or a metric, and undoing that
renames     renaming a sensor, or merging it into another
placement   which of a sensor's metrics some readings can join
"""

from gateway.hub.repair.deletions import Deletions
from gateway.hub.repair.renames import Renames

__all__ = ["Deletions", "Renames"]
