"""A hub's readings, series by series in time order, in reads so short that none holds back the log.

A page is a run of *spans*, each some whole milliseconds of one series, and the next page starts where
it ends. Its spans are read from both tables in one transaction. So it makes no difference which table
a point is in, or that it moves between two pages: it lies in exactly one span.
"""

import sqlite3
from collections import defaultdict, deque
from operator import itemgetter
from typing import NamedTuple

from gateway.hub.history.schema import SENT_UNIT, as_sent
from gateway.hub.series.patterns import Selection
from gateway.hub.series.readings import Value
from gateway.hub.series.records import Record

# Of settled points. A page also takes the recent ones in its spans, which the store keeps few.
PAGE_POINTS = 5_000
_PAGE_SERIES = 500

_Point = tuple[int, int, int, Value, Value | None, str | None]  # series, ts, tie, value, sent, unit
_POINTS = f"""
    SELECT series, ts, coalesce(tie, 0), value, sent, {SENT_UNIT}
    FROM {{table}} p CROSS JOIN series s ON s.id = series
    WHERE series IN ({{series}}) AND ts >= ? AND ts < ?
"""
_COUNT = """
    SELECT count(*), max(ts)
    FROM (SELECT ts FROM points WHERE series = ? AND ts >= ? AND ts < ? ORDER BY ts LIMIT ?)
"""


class _Span(NamedTuple):
    series: int
    sensor_id: str
    metric: str
    start: int
    end: int


class Pages:
    """Each call is given a connection of its own."""

    def __init__(self, file: sqlite3.Connection, selection: Selection, start: int, end: int) -> None:
        series = file.execute("SELECT id, sensor_id, metric FROM series ORDER BY sensor_id, metric")
        self._left = deque(
            _Span(series_id, sensor_id, metric, start, end)
            for series_id, sensor_id, metric in series
            if selection.includes(sensor_id, metric)
        )

    @property
    def has_more(self) -> bool:
        return bool(self._left)

    def read_next(self, file: sqlite3.Connection) -> list[Record]:
        file.execute("BEGIN")
        spans = self._take_spans(file)
        recent = _recent_points(file, spans)
        records: list[Record] = []
        for span in spans:
            query = _POINTS.format(table="points", series="?")
            points: list[_Point] = file.execute(query, (span.series, span.start, span.end)).fetchall()
            points += (point for point in recent[span.series] if span.start <= point[1] < span.end)
            points.sort(key=itemgetter(1, 2))
            records += _to_records(span, points)
        return records

    def _take_spans(self, file: sqlite3.Connection) -> list[_Span]:
        spans: list[_Span] = []
        room = PAGE_POINTS
        while self._left and room and len(spans) < _PAGE_SERIES:
            span = self._left.popleft()
            count, last = file.execute(_COUNT, (span.series, span.start, span.end, room)).fetchone()
            room -= count
            if not room:
                self._left.appendleft(span._replace(start=last + 1))
                span = span._replace(end=last + 1)
            spans.append(span)
        return spans


def _recent_points(file: sqlite3.Connection, spans: list[_Span]) -> defaultdict[int, list[_Point]]:
    """They lie in time order, so one scan serves all the series."""
    found = defaultdict(list)
    if spans:
        query = _POINTS.format(table="recent_points", series=",".join(str(span.series) for span in spans))
        for point in file.execute(query, (min(s.start for s in spans), max(s.end for s in spans))):
            found[point[0]].append(point)
    return found


def _to_records(span: _Span, points: list[_Point]) -> list[Record]:
    records = []
    seen: dict[tuple[int, Value], int] = {}
    for _, ts, _, stored, sent, unit in points:
        value = as_sent(stored, sent)
        repeat = seen[ts, value] = seen.get((ts, value), -1) + 1
        records.append(Record(span.sensor_id, span.metric, value, ts, unit, repeat))
    return records
