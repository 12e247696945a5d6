"""The feature that keeps readings on disk, and answers `getHistory` and `query`."""

import sqlite3
from collections.abc import Callable, Collection
from typing import Annotated, Any

from msgspec import Meta

from gateway.agents import Agent, Feature, rpc
from gateway.errors import BadRequest, NotFound, OverLimit
from gateway.hub.history import ageing, salvaging, schema
from gateway.hub.history.charts import SeriesHistory, SeriesName, index_recent_points, read_history
from gateway.hub.history.janitor import Janitor
from gateway.hub.history.loading import load_catalog
from gateway.hub.history.masking import Finding, find_secrets
from gateway.hub.history.queries import Query
from gateway.hub.history.store import ReadingStore
from gateway.hub.history.unconverted import convert_old_readings, find_unconverted
from gateway.hub.series.catalog import Series
from gateway.hub.series.readings import DAY_MS, Reading
from gateway.hub.series.reports import Time, parse_range_end
from gateway.storage import FairReaders, StorageError
from gateway.times import now_ms

MAX_POINTS = 100_000
_FEW_SERIES = 8

# Apart, so that slow queries cannot hold up charts, nor either of them a subscriber's backlog.
_CHART_READERS = FairReaders("charts", max_per_token=1_000)
_QUERY_READERS = FairReaders("queries", max_per_token=16)


class History(Feature):
    schema = (schema.SCHEMA, ageing.SCHEMA, salvaging.SALVAGING)
    last_date_in = staticmethod(ageing.newest_reading)

    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._database = database = agent.database
        self.catalog, self.tied_at_start = agent.keep("history/catalog", lambda: load_catalog(database))
        self.store = ReadingStore(database, self.catalog, agent.get_counters())
        self.janitor = Janitor(database, self.store, agent.settings.retention, agent.steady_date)

    def start_upkeep(self, store_anew: Callable[[list[Reading]], object]) -> None:
        """Units are converted first: retention would leave rollups in mixed units for good."""
        if waiting := find_unconverted(self._database):
            self._agent.run_in_background(self._convert_units, waiting, store_anew)
        else:
            self._start_janitor()

    def wake_after(self) -> float:
        return self.janitor.seconds_to_next_round

    def delete(self, series: Collection[Series]) -> None:
        self.store.delete(series)
        self.janitor.wake()

    async def find_secrets(self, series: list[Series]) -> list[Finding]:
        self.store.settle()
        await self._database.flush()
        return await find_secrets(self._database, series)

    @rpc(access="read", tool=True)
    async def get_history(
        self,
        series: Annotated[list[SeriesName], Meta(min_length=1, max_length=1_000)] | SeriesName,
        start: Time | None = None,
        end: Time | None = None,
        points: Annotated[int, Meta(ge=1)] = 500,
    ) -> list[SeriesHistory]:
        """The history of each series from `start` up to `end`, by default the last day.

        A series is a `sensorId` and a `metric`, as `listSensors` spells them. A time is Unix milliseconds,
        or a date with a zone such as 2026-01-31T12:00:00Z. A `start` of 0 is the first reading.

        Gives the readings themselves if they are no more than `points`, and otherwise the min, max, mean
        and count of each `step` milliseconds. So any range fits in few `points`: 50 show a trend, and 1
        gives the extremes and mean of the whole range.
        """
        names = series if isinstance(series, list) else [series]
        if len(names) * points > MAX_POINTS:
            raise OverLimit(f"One call gives at most {MAX_POINTS} points over all its series")
        last = now_ms() + 1 if end is None else parse_range_end(end)
        first = last - DAY_MS if start is None else parse_range_end(start)
        known = [self.catalog.find(name.sensor_id, name.metric) for name in names]
        if end is None:  # a device's clock may be ahead
            last = max([last, *(each.newest_ts + 1 for each in known if each)])
        if first >= last:
            raise BadRequest("start must be before end")
        units = [each.shown_unit if each else None for each in known]

        def read(file: sqlite3.Connection) -> list[SeriesHistory]:
            file.execute("PRAGMA temp_store = MEMORY")
            file.execute("BEGIN")
            if len(names) > _FEW_SERIES:
                index_recent_points(file, names, first, last)
            return [read_history(file, n, u, first, last, points) for n, u in zip(names, units, strict=True)]

        await self._database.catch_up()
        try:
            return await self._database.read(read, _CHART_READERS)
        except NotFound as error:
            raise NotFound(f"{error}: listSensors gives each id and its metrics") from None

    @rpc(access="read", tool=True)
    async def query(self, sql: str) -> list[dict[str, Any]]:
        """Run one SQLite SELECT, and give its rows. It can read two views, with times in Unix milliseconds:

        readings(sensor_id, metric, value, unit, ts), where a value is a number or text, and
        rollups(sensor_id, metric, width, ts, min, max, mean, count), of the numbers from `ts` for `width`.

        Over long ranges or many sensors, rollups are much faster. Always pick one width: 300000 (5 minutes),
        3600000 (an hour) or 86400000 (a UTC day). The mean of several is sum(mean * count) / sum(count).
        A day ago is unixepoch('now', '-1 day') * 1000, and datetime(ts / 1000, 'unixepoch') shows a time
        in UTC. Keep the result small with WHERE, GROUP BY and LIMIT.
        """
        await self._database.catch_up()
        return await self._database.run_read(lambda: Query(sql, self._agent.limits), _QUERY_READERS)

    def _start_janitor(self) -> None:
        self._agent.run_in_background(self.janitor.run, self._agent.log, keeps_awake=False)

    async def _convert_units(self, waiting: list[int], store_anew: Callable[[list[Reading]], object]) -> None:
        try:
            self.store.settle()
            await convert_old_readings(waiting, self._database, self.catalog, store_anew)
        except (StorageError, sqlite3.Error) as error:
            self._agent.log.error("converting_units_failed", error=str(error))
        self._start_janitor()
