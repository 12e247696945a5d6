"""A file to import. It is read from the top as often as needed, and never held in memory."""

import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import NamedTuple, TextIO

import msgspec

from gateway.errors import BadRequest
from gateway.hub.series.records import Record
from gateway.importing.choices import Choices
from gateway.importing.csv_file import CsvFile
from gateway.importing.table import Lines
from gateway.times import now_ms

_WORKBOOKS = (".xlsx", ".xls", ".ods", ".numbers")
_LINES_PER_REPORT = 2_000

_decode_record = msgspec.json.Decoder(Record).decode


class Contents(NamedTuple):
    readings: int
    first_ts: int
    last_ts: int


class JsonLines:
    """The records in a JSON Lines file, as the export writes it."""

    is_wide = False

    def __init__(self, lines: Lines, choices: Choices) -> None:
        if choices.sensor or choices.metric or choices.columns or choices.missing:
            raise BadRequest("it is JSON Lines, and --sensor, --metric, --column and --missing are for CSV")
        self._lines = lines

    def records(self) -> Iterator[Record]:
        now = now_ms()
        with self._lines() as lines:
            for number, line in enumerate(lines, 1):
                if line.strip():
                    try:
                        record = _decode_record(line)
                        record.check(now)
                    except (BadRequest, msgspec.DecodeError) as problem:
                        raise BadRequest(f"line {number}: {problem}".replace("`$.", "`")) from None
                    yield record

    def notes(self) -> list[str]:
        return []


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
