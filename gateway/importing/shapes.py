"""A cell's shape is its text with every digit a zero. A file has few, so a pattern is tried once for each."""

from collections.abc import Sequence

_ZEROS = str.maketrans("123456789", "000000000")
_BETWEEN = "\0"


def shapes_of(cells: Sequence[str]) -> list[str]:
    shapes = _BETWEEN.join(cells).translate(_ZEROS).split(_BETWEEN)
    return shapes if len(shapes) == len(cells) else [cell.translate(_ZEROS) for cell in cells]
