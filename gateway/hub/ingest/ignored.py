"""Patterns of series that the owner does not want."""

from gateway.errors import OverLimit
from gateway.hub.series.patterns import SeriesPattern
from gateway.storage import Database, Migrations

_TABLE = "CREATE TABLE IF NOT EXISTS ignored_series (sensor TEXT, metric TEXT, PRIMARY KEY (sensor, metric))"
SCHEMA = Migrations("ignored_series", (_TABLE,))

MAX_PATTERNS = 200


class IgnoredSeries:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.patterns = [SeriesPattern(**row) for row in database.sql("SELECT * FROM ignored_series")]

    def includes(self, sensor_id: str, metric: str) -> bool:
        return any(p.matches_metric(metric) and p.matches_sensor(sensor_id) for p in self.patterns)

    def add(self, pattern: SeriesPattern) -> None:
        if pattern in self.patterns:
            return
        if len(self.patterns) >= MAX_PATTERNS:
            raise OverLimit(f"A hub ignores at most {MAX_PATTERNS} patterns of series")
        self.patterns.append(pattern)
        self._database.write("INSERT INTO ignored_series VALUES (?, ?)", (pattern.sensor, pattern.metric))

    def remove(self, pattern: SeriesPattern) -> bool:
        if pattern not in self.patterns:
            return False
        self.patterns.remove(pattern)
        self._database.write(
            "DELETE FROM ignored_series WHERE sensor = ? AND metric = ?", (pattern.sensor, pattern.metric)
        )
        return True
