"""Getting rid of series that nobody wants: runaway names, junk, and secrets."""

import asyncio
from collections.abc import Callable

from msgspec import Struct

from gateway.agents import Agent, Feature, rpc
from gateway.hub.alerts import Alerts
from gateway.hub.decoders import is_secret
from gateway.hub.decoders.redaction import mask_value
from gateway.hub.history import History
from gateway.hub.ingest import Ingest
from gateway.hub.ingest.runaways import RunawayNames
from gateway.hub.ingest.unreadable import redact_unreadable
from gateway.hub.sensors import Sensors
from gateway.hub.series.catalog import Series
from gateway.hub.series.patterns import SeriesPattern
from gateway.hub.series.reports import Name

_EXAMPLES = 8
_SERIES_PER_STEP = 250


class Deleted(Struct):
    series: int = 0
    examples: list[tuple[str, str]] = []  # sensor ids and metrics


class Unwanted(Feature):
    def __init__(
        self, agent: Agent, history: History, sensors: Sensors, ingest: Ingest, alerts: Alerts
    ) -> None:
        self._database = agent.database
        self._history = history
        self._sensors = sensors
        self._runaways = ingest.runaways
        self._ignored = ingest.ignored
        self._alerts = alerts

    @rpc(access="read")
    def list_runaway_names(self) -> list[RunawayNames]:
        """Patterns under which message after message has made a series that is never heard of again."""
        return self._runaways.find()

    @rpc
    async def delete_series(
        self, sensor: Name, metric: Name = "*", ignore: bool = False, dry_run: bool = False
    ) -> Deleted:
        """Delete the series that match, with all their history, for good. With `ignore`, none returns.

        Each is a name, or a pattern with *, ? and [0-9]. `sensor` may use MQTT's + and # instead.
        `dryRun` only says what would go.
        """
        pattern = SeriesPattern(sensor, metric)
        if ignore and not dry_run:
            self._ignored.add(pattern)
        return await self._delete_where(
            lambda series: pattern.matches_metric(series.metric) and pattern.matches_sensor(series.sensor.id),
            dry_run,
        )

    @rpc
    async def delete_secrets(self, dry_run: bool = False) -> Deleted:
        """Delete the series that hold PINs, passwords or keys, and mask those wherever else they are.

        The hub's file is then written anew, so that none of their bytes stays in it. Commits wait meanwhile.
        """
        deleted = await self._delete_where(_holds_secret, dry_run)
        if not dry_run:
            redact_unreadable(self._database)
            await self._history.mask_secrets()
            await self._alerts.mask_secrets()
            await self._history.janitor.erase_deleted()
        return deleted

    @rpc(access="read")
    def list_ignored_series(self) -> list[SeriesPattern]:
        """The patterns under which no new series is made."""
        return self._ignored.patterns

    @rpc
    def stop_ignoring_series(self, sensor: Name, metric: Name = "*") -> bool:
        """Take a pattern off that list. Says whether it was there."""
        return self._ignored.remove(SeriesPattern(sensor, metric))

    async def _delete_where(self, is_unwanted: Callable[[Series], bool], dry_run: bool) -> Deleted:
        deleted, looked_at = Deleted(), 0
        for sensor in list(self._sensors.catalog.sensors.values()):
            looked_at += len(sensor.series)
            if unwanted := [series for series in sensor.series.values() if is_unwanted(series)]:
                deleted.series += len(unwanted)
                deleted.examples += [
                    (sensor.id, s.metric) for s in unwanted[: _EXAMPLES - len(deleted.examples)]
                ]
                if not dry_run:
                    self._sensors.delete_series(sensor, unwanted)
            if looked_at >= _SERIES_PER_STEP:  # other clients get their turn, and their commits stay small
                looked_at = 0
                await asyncio.sleep(0)
                if deleted.series and not dry_run:
                    await self._database.flush()
        return deleted


def _holds_secret(series: Series) -> bool:
    """Its latest value settles a doubtful name such as `pin`, and may be a form with a password in it."""
    name, value = (series.sensor.id, series.metric), series.latest["value"] if series.latest else None
    return is_secret(*name) or mask_value(*name, value) is not None
