"""From a number as it is stored to the number that everybody sees."""

import math
import sys

from msgspec import Struct

DIGITS = 12  # so that 1.1 kW is 1100 W, and not 1100.0000000000002
MAX_DECIMALS = 22  # a float holds the powers of ten up to this one exactly
LARGEST = sys.float_info.max


class Linear(Struct, frozen=True):
    """A number times `scale`, plus `offset`."""

    scale: float = 1
    offset: float = 0

    def __call__(self, number: float) -> float:
        scaled = number * self.scale
        result, size = scaled + self.offset, max(abs(scaled), abs(self.offset))
        if not 0 < size < LARGEST:
            return max(-LARGEST, min(result, LARGEST))
        decimals = DIGITS - 1 - math.floor(math.log10(size))
        return round(result * 10.0**decimals) / 10.0**decimals if 0 <= decimals <= MAX_DECIMALS else result

    def then(self, other: "Linear") -> "Linear":
        return Linear(self.scale * other.scale, self.offset * other.scale + other.offset)

    @property
    def inverse(self) -> "Linear":
        return Linear(1 / self.scale, -self.offset / self.scale)


UNCHANGED = Linear()


class Calibration(Struct, frozen=True):
    """What the owner has set for a series."""

    correction: Linear = UNCHANGED  # in the unit that it is measured in
    unit: str | None = None  # that it is then converted to
    conversion: Linear = UNCHANGED

    @property
    def transform(self) -> Linear | None:
        """Both in one. None if they change no number."""
        both = self.correction.then(self.conversion)
        return None if both == UNCHANGED else both


UNCALIBRATED = Calibration()
