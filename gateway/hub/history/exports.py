"""A hub's readings, series by series in time order, in reads so short that none holds back the log.

A page is a run of spans, and the next page starts where it ends. Its spans are read from all tables in one
transaction. So it makes no difference where a reading is, or that it moves between two pages.
"""

import sqlite3
from collections import deque

from gateway.hub.history import journal, scans
from gateway.hub.history.arrays import np
from gateway.hub.history.columns import Columns
from gateway.hub.history.layout import Span
from gateway.hub.series.patterns import Selection
from gateway.hub.series.readings import Value
from gateway.hub.series.records import Record
from gateway.storage.statements import as_json

_SERIES = "SELECT id, sensor_id, metric, unit, common_unit, user_unit FROM series ORDER BY sensor_id, metric"
_JOURNAL = f"{journal.ROWS} WHERE series IN (SELECT value FROM json_each(?)) AND ts >= ? AND ts < ?"


class Pages:
    """Each call is given a connection of its own."""

    def __init__(self, file: sqlite3.Connection, selection: Selection, start: int, end: int) -> None:
        self._series = {id: rest for id, *rest in file.execute(_SERIES) if selection.includes(*rest[:2])}
        self._left = deque(Span(series, start, end) for series in self._series)

    @property
    def has_more(self) -> bool:
        return bool(self._left)

    def read_next(self, file: sqlite3.Connection) -> list[Record]:
        file.execute("BEGIN")
        spans = scans.next_page(self._left, scans.READINGS, file)
        readings = scans.with_series(Columns.in_order(scans.read(file, spans), _journal(file, spans)), spans)
        records: list[Record] = []
        seen: dict[tuple[int, int, Value], int] = {}
        columns = readings.group.tolist(), readings.ts.tolist(), readings.sent_values(), readings.unit
        for series, ts, value, unit, converted in zip(*columns, ~np.isnan(readings.converted), strict=True):
            sensor_id, metric, first_unit, common_unit, user_unit = self._series[series]
            unit = first_unit if unit is None else unit
            if user_unit is not None and not (converted and unit not in (None, "", common_unit)):
                unit = user_unit
            repeat = seen[series, ts, value] = seen.get((series, ts, value), -1) + 1
            records.append(
                Record(sensor_id, metric, value, ts, None if type(value) is str else unit or None, repeat)
            )
        return records


def _journal(file: sqlite3.Connection, spans: list[Span]) -> Columns:
    """One scan serves all the series."""
    groups = {span.series: group for group, span in enumerate(spans)}
    times = min((span.start for span in spans), default=0), max((span.end for span in spans), default=0)
    rows = file.execute(_JOURNAL, (as_json(list(groups)), *times))
    readings = Columns.of_rows([(groups[series], *rest) for series, *rest in rows])
    return readings[scans.is_within(readings, spans)]
