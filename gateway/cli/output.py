"""Printing what devices wrote. None of it may steer the terminal, and none of it is cut short."""

import json
from collections.abc import Sequence
from datetime import datetime


def printable(text: str) -> str:
    """Control characters, and those that reorder text, are spelt out, as in `\\x1b`."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def local_time(ts: int) -> str:
    return datetime.fromtimestamp(ts // 1000).isoformat(" ")


def print_json(value: object) -> None:
    print(json.dumps(value, separators=(",", ":")))  # only ASCII, so no control character gets through


class Table:
    """Columns widen to fit, so rows can be printed as they come."""

    def __init__(self, *headings: str) -> None:
        self._unprinted: list[Sequence[object]] = [headings]
        self._widths = [0] * len(headings)

    def print(self, rows: Sequence[Sequence[object]]) -> None:
        from rich.cells import cell_len  # some characters take two columns

        lines = [
            ["" if cell is None else printable(str(cell)) for cell in row]
            for row in [*self._unprinted, *rows]
        ]
        self._unprinted = []
        for line in lines:
            self._widths = list(map(max, self._widths, map(cell_len, line)))
        for line in lines:
            cells = zip(line, self._widths, strict=True)
            print("  ".join(cell + " " * (width - cell_len(cell)) for cell, width in cells).rstrip())
