"""A file to import. It is read from the top as often as needed, and never held in memory."""

import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import NamedTuple, TextIO

from gateway.errors import BadRequest
from gateway.importing.choices import Choices
from gateway.importing.csv_file import CsvFile
from gateway.importing.json_lines import JsonLines

_WORKBOOKS = (".xlsx", ".xls", ".ods", ".numbers")
_LINES_PER_REPORT = 2_000


class Contents(NamedTuple):
    readings: int
    first_ts: int
    last_ts: int


class Source:
    def __init__(self, path: Path, choices: Choices) -> None:
        self.on_progress: Callable[[float], object] = lambda fraction: None
        self._path = path
        self._encoding = choices.encoding
        with self._lines() as lines:
            first = next((line for line in lines if line.strip()), "")
        self.reader = (JsonLines if first.lstrip().startswith("{") else CsvFile)(self._lines, choices)

    def check(self) -> Contents:
        """Read it all, and raise at the first problem."""
        count, first, last = 0, sys.maxsize, 0
        for record in self.reader.records():
            count += 1
            first, last = min(first, record.ts), max(last, record.ts)
        return Contents(count, first, last)

    @contextmanager
    def _lines(self) -> Iterator[Iterable[str]]:
        try:
            with self._open() as file:
                yield self._reporting(file)
        except UnicodeError:
            raise BadRequest(
                f"it is not {self._encoding.removesuffix('-sig')} text: save it as CSV UTF-8, "
                "or give its --encoding, such as cp1252 or utf-16"
            ) from None
        except OSError as error:
            raise BadRequest(f"cannot read it: {error.strerror}") from None

    def _open(self) -> TextIO:
        try:
            return self._path.open(encoding=self._encoding, newline="")
        except LookupError:
            raise BadRequest(f"--encoding does not know {self._encoding!r}: try cp1252 or utf-16") from None

    def _reporting(self, file: TextIO) -> Iterator[str]:
        size = self._path.stat().st_size
        for number, line in enumerate(file, 1):
            if number % _LINES_PER_REPORT == 0:
                self.on_progress(file.buffer.tell() / size)
            yield line


@contextmanager
def open_source(path: Path, choices: Choices) -> Iterator[Source]:
    """`-` is standard input. That, like any pipe, can be read only once, and so is copied to disk."""
    if path.suffix.lower() in _WORKBOOKS:
        raise BadRequest("it is a workbook: save its sheet as CSV first")
    is_standard_input = str(path) == "-"
    if path.is_file() and not is_standard_input:
        yield Source(path, choices)
        return
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "input")
        try:
            with (
                nullcontext(sys.stdin.buffer) if is_standard_input else path.open("rb") as pipe,
                copy.open("wb") as file,
            ):
                shutil.copyfileobj(pipe, file)
        except OSError as error:
            raise BadRequest(f"cannot read it: {error.strerror}") from None
        yield Source(copy, choices)
