"""The owner's scale and offset for a series, and the unit that it is shown in."""

from gateway.hub.calibration.feature import Calibrations

__all__ = ["Calibrations"]
