"""The records in a JSON Lines file, as the export writes it."""

from collections.abc import Iterator

import msgspec

from gateway.errors import BadRequest
from gateway.hub.series.records import Record
from gateway.importing.choices import Choices
from gateway.importing.problems import RowProblem
from gateway.importing.table import Lines
from gateway.times import now_ms

_decode = msgspec.json.Decoder(Record).decode


class JsonLines:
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
                        record = _decode(line)
                        record.check(now)
                    except (BadRequest, msgspec.DecodeError) as problem:
                        raise RowProblem(f"line {number}", str(problem).replace("`$.", "`")) from None
                    yield record

    def notes(self) -> list[str]:
        return []
