"""numpy, imported at its first use, because every command imports this package and few need it."""

import importlib
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias

from gateway.hub.series.calibration import DIGITS, LARGEST, MAX_DECIMALS, Linear

if TYPE_CHECKING:
    import numpy as np
else:

    class _Numpy:
        def __getattr__(self, name: str) -> Any:
            setattr(self, name, value := getattr(importlib.import_module("numpy"), name))
            return value

    np = _Numpy()

__all__ = ["Array", "Runs", "np", "transformed"]

Array: TypeAlias = "np.ndarray[Any, Any]"


def transformed(numbers: Array, by: Linear) -> Array:
    """Just what `by` gives for each. NaN stays."""
    with np.errstate(all="ignore"):
        scaled = numbers * by.scale
        result = np.clip(scaled + by.offset, -LARGEST, LARGEST)
        decimals = DIGITS - 1 - np.floor(np.log10(np.maximum(abs(scaled), abs(by.offset))))
        power = 10.0**decimals
        return np.where(
            (decimals >= 0) & (decimals <= MAX_DECIMALS), np.rint(result * power) / power + 0, result
        )


class Runs:
    """An array cut into consecutive runs, none of them empty. One numpy call then serves all of them."""

    def __init__(self, counts: Array) -> None:
        self.counts = counts
        self.ends = counts.cumsum()
        self.starts = self.ends - counts

    @cached_property
    def positions(self) -> Array:
        """Of each element in its run."""
        return np.arange(self.counts.sum()) - self.spread(self.starts)

    @classmethod
    def of_equal(cls, *keys: Array) -> "Runs":
        """A new run starts wherever one of the keys changes."""
        return cls.split_after(np.logical_or.reduce([key[1:] != key[:-1] for key in keys]))

    @classmethod
    def split_after(cls, is_end: Array) -> "Runs":
        """It has an item for each element but the last."""
        return cls(np.diff(np.flatnonzero(is_end) + 1, prepend=0, append=len(is_end) + 1))

    def split(self, longest: int) -> "Runs":
        """Into as few pieces as will do, of about equal length."""
        pieces = Runs(-(-self.counts // longest))
        length, extra = (pieces.spread(part) for part in np.divmod(self.counts, pieces.counts))
        return Runs(length + (pieces.positions < extra))

    def spread(self, per_run: Array) -> Array:
        return np.asarray(per_run).repeat(self.counts)

    def sum(self, values: Array) -> Array:
        return np.add.reduceat(values, self.starts, dtype=np.result_type(values, np.int64))

    def min(self, values: Array) -> Array:
        """It passes over NaN, as does `max`."""
        return np.fmin.reduceat(values, self.starts)

    def max(self, values: Array) -> Array:
        return np.fmax.reduceat(values, self.starts)

    def last_where(self, condition: Array) -> Array:
        """An index into the array, or -1."""
        found = np.concatenate(([-1], condition.nonzero()[0]))
        last = found[found.searchsorted(self.ends) - 1]
        return np.where(last >= self.starts, last, -1)

    def slices(self) -> list[slice]:
        return list(map(slice, self.starts.tolist(), self.ends.tolist()))
