"""A run of integers as a line, and each one's distance above that line.

A distance is written as one character, so UTF-8 is the variable-length code: below 127 it takes one byte,
and below 2,047 two. `low` has the lowest 15 bits of each, and is NULL if all lie on the line. `high` has
as many more runs of characters as larger distances need. Each character is its digit plus 1, as SQL's
text ends at a 0, and 15 bits stay clear of the surrogates.
"""

from collections.abc import Sequence
from typing import NamedTuple

from gateway.hub.history.arrays import Array, Runs, np

_DIGIT_BITS = 15
_DIGITS = 4  # so any two of a run must be less than 2**60 apart
_SLOPE_BITS = 8  # after its binary point
_STEEPEST_RISE = 2**45


class Packed(NamedTuple):
    """Each has an item for each run."""

    base: Sequence[int]
    slope: Sequence[int]
    low: Sequence[str | None]
    high: Sequence[str | None]


def pack(numbers: Array, runs: Runs) -> Packed:
    rise = numbers[runs.ends - 1] - numbers[runs.starts]
    slope = (np.where(abs(rise) < _STEEPEST_RISE, rise, 0) << _SLOPE_BITS) // np.maximum(runs.counts - 1, 1)
    level = numbers - _rises(slope, runs)
    is_better = runs.max(level) - runs.min(level) < runs.max(numbers) - runs.min(numbers)
    level = np.where(runs.spread(is_better), level, numbers)
    base = runs.min(level)
    distances = level - runs.spread(base)

    farthest, slices = runs.max(distances), runs.slices()
    digits = []
    for shift in range(0, max(int(farthest.max()).bit_length(), 1), _DIGIT_BITS):
        text = to_text(distances >> shift & (1 << _DIGIT_BITS) - 1)
        needs = (farthest >> shift).tolist()
        digits.append([text[run] if is_needed else "" for run, is_needed in zip(slices, needs, strict=True)])
    high = ["".join(texts[1:]) or None for texts in zip(*digits, strict=True)]
    return Packed(base.tolist(), (slope * is_better).tolist(), [text or None for text in digits[0]], high)


def unpack(packed: Packed, runs: Runs) -> Array:
    numbers = runs.spread(np.array(packed.base, np.int64)) + _rises(np.array(packed.slope, np.int64), runs)
    numbers += from_texts(packed.low, runs)
    counts = runs.counts.tolist()
    for digit in range(_DIGITS - 1 if any(packed.high) else 0):
        texts = [
            high and high[digit * n : (digit + 1) * n] for high, n in zip(packed.high, counts, strict=True)
        ]
        numbers += from_texts(texts, runs) << _DIGIT_BITS * (digit + 1)
    return numbers


def unpack_sql(name: str) -> str:
    """Over the columns `<name>_base`, `<name>_slope`, `<name>_low` and `<name>_high`."""
    high = " + ".join(
        f"({digit_sql(f'{name}_high', f'i + {digit} * count')} << {_DIGIT_BITS * (digit + 1)})"
        for digit in range(_DIGITS - 1)
    )
    line = f"{name}_base + ({name}_slope * i >> {_SLOPE_BITS})"
    return f"({line} + {digit_sql(f'{name}_low')} + iif({name}_high IS NULL, 0, {high}))"


def to_text(digits: Array) -> str:
    return (digits + 1).astype("<u2").tobytes().decode("utf-16-le")


def from_texts(texts: Sequence[str | None], runs: Runs) -> Array:
    """A run with no text is all zeros."""
    joined = "".join([text or "\1" * n for text, n in zip(texts, runs.counts.tolist(), strict=True)])
    return np.frombuffer(joined.encode("utf-16-le"), "<u2").astype(np.int64) - 1


def digit_sql(text: str, position: str = "i") -> str:
    return f"ifnull(unicode(substr({text}, {position} + 1, 1)) - 1, 0)"


def _rises(slope: Array, runs: Runs) -> Array:
    return runs.spread(slope) * runs.positions >> _SLOPE_BITS
