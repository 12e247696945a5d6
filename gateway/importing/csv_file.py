"""The records in a CSV file."""

from collections.abc import Iterator
from datetime import tzinfo

from gateway.errors import BadRequest, counted, quoted
from gateway.hub.series.records import Record
from gateway.hub.transfer.cells import is_escaped, unescape
from gateway.importing import numbers
from gateway.importing.choices import Choices
from gateway.importing.columns import Layout, Role
from gateway.importing.table import Lines, RowProblem, Table
from gateway.importing.times import Times
from gateway.importing.values import Values
from gateway.importing.zones import find_zone
from gateway.times import now_ms


class CsvFile:
    def __init__(self, lines: Lines, choices: Choices) -> None:
        self._choices = choices
        self._table = table = Table(lines, choices)
        try:
            self._layout = layout = Layout(table.columns, choices)
        except BadRequest as problem:
            raise RowProblem(table.header_row, problem) from None
        self.is_wide = layout.is_wide

        # The column that holds the date is the time column, unless there are both.
        self._moment = layout.columns.get(Role.DATE) or layout.columns[Role.TIME]
        self._clock = layout.position(Role.TIME) if Role.DATE in layout.columns else None
        self._zone, self._sensor = layout.position(Role.ZONE), layout.position(Role.SENSOR)
        self._metric, self._unit = layout.position(Role.METRIC), layout.position(Role.UNIT)
        self._repeat = layout.position(Role.REPEAT)
        self._named = {column.position for column in table.columns}
        self._times = Times(choices, self._default_zone(), self._all_times)
        self._values = Values(choices, table.separator, self._all_values)
        self._texts, self._first_text, self._gaps = 0, "", 0

    def records(self) -> Iterator[Record]:
        self._times.zones.rewind()
        self._texts, self._gaps, now = 0, 0, now_ms()
        for number, cells in self._table.rows():
            try:
                yield from self._read_row(number, cells, now)
            except RowProblem:
                raise
            except BadRequest as problem:
                raise RowProblem(number, problem) from None

    def notes(self) -> list[str]:
        """How the file was understood, once it has been read."""
        layout = self._layout
        metrics = ", ".join(f"{c.name} ({c.suffix})" if c.suffix else c.name for c in layout.values)
        notes = [
            self.is_wide and not self._choices.metric and f"Each of these columns is a metric: {metrics}.",
            layout.ignored and f"Columns left out: {', '.join(c.header for c in layout.ignored)}.",
            self._times.dates.note,
            self._times.zones.note,
            self._values.numbers.note,
            self._texts and f"{counted(self._texts, 'value')} read as text, first {self._first_text}.",
            self._gaps and f"{counted(self._gaps, 'cell')} such as N/A gave no reading.",
        ]
        return [note for note in notes if isinstance(note, str)]

    def _read_row(self, number: int, cells: list[str], now: int) -> Iterator[Record]:
        if cells[0].startswith("#") and (self._moment.position == 0 or not any(cells[1:])):
            return  # a comment
        if len(cells) > len(self._named):
            self._check_unnamed_cells(cells)
        sensor_id = self._choices.sensor or _name(cells, self._sensor)
        metric = self._choices.metric or _name(cells, self._metric)
        moment = cells[self._moment.position].strip()
        if not moment and not any(cells[column.position].strip() for column in self._layout.values):
            return
        clock = None if self._clock is None else cells[self._clock].strip()
        ts = self._times.read(moment, clock, _name(cells, self._zone), (sensor_id, metric))
        if not sensor_id:
            raise BadRequest("the sensor is missing")

        for column in self._layout.values:
            cell = cells[column.position]
            value, unit = self._values.read(cell, self._read_unit(cells) or column.suffix)
            if value is None:
                self._gaps += bool(cell.strip())
                continue
            if isinstance(value, str) and not is_escaped(cell):
                self._texts += 1
                self._first_text = self._first_text or f"{quoted(value)} in row {number}"
            if not metric and self._metric is not None:
                raise BadRequest("the metric is missing")
            name = metric or (column.name if self.is_wide else "value")
            record = Record(sensor_id, name, value, ts, unit, self._read_repeat(cells))
            record.check(now)
            yield record

    def _read_unit(self, cells: list[str]) -> str:
        cell = "" if self._unit is None else cells[self._unit]
        if cell[:1].isdigit() and numbers.meanings(cell.strip()):
            raise BadRequest(f"the unit is {quoted(cell)}: a number with a comma in it needs quotes")
        return unescape(cell)

    def _read_repeat(self, cells: list[str]) -> int:
        if not (text := _name(cells, self._repeat)):
            return 0
        if not (text.isdecimal() and len(text) < 10):
            raise BadRequest(f"repeat is {quoted(text)}, which is not a count")
        return int(text)

    def _check_unnamed_cells(self, cells: list[str]) -> None:
        """Before the first header they are row numbers. Anywhere else, the row's cells are shifted."""
        for position in range(self._table.columns[0].position, len(cells)):
            if position not in self._named and cells[position].strip():
                raise BadRequest(
                    f"{quoted(cells[position])} is in column {position + 1}, which has no header. "
                    f"A cell with {self._table.separator!r} in it needs quotes"
                )

    def _default_zone(self) -> tzinfo | None:
        if name := self._choices.timezone:
            if not (zone := find_zone(name)):
                raise BadRequest(f"--timezone takes UTC, +01:00 or Europe/Berlin, but not {quoted(name)}")
            return zone
        column = self._layout.columns.get(Role.TIME, self._moment)
        return find_zone(column.suffix or self._moment.suffix or ("UTC" if "utc" in column.key else ""))

    def _all_times(self) -> Iterator[tuple[int, str]]:
        positions = [p for p in (self._moment.position, self._clock) if p is not None]
        return ((number, cells[p]) for number, cells in self._table.rows() for p in positions)

    def _all_values(self) -> Iterator[str]:
        return (cells[column.position] for _, cells in self._table.rows() for column in self._layout.values)


def _name(cells: list[str], position: int | None) -> str:
    return "" if position is None else unescape(cells[position])
