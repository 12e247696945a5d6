"""Getting rid of series that nobody wants: runaway names, junk, and secrets."""

import asyncio
from collections.abc import Callable

from msgspec import Struct

from gateway.agents import rpc
from gateway.hub.decoders import is_secret
from gateway.hub.decoders.redaction import mask_value
from gateway.hub.ingest.patterns import SeriesPattern
from gateway.hub.ingest.runaways import RunawayNames
from gateway.hub.recorder import Recorder
from gateway.hub.reports import Name
from gateway.hub.unreadable import redact_unreadable

_EXAMPLES = 8
_SERIES_PER_STEP = 250


class Deleted(Struct):
    series: int = 0
    examples: list[tuple[str, str]] = []  # sensor ids and metrics


class SeriesMethods(Recorder):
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
            lambda sensor_id, name: pattern.matches_metric(name) and pattern.matches_sensor(sensor_id),
            dry_run,
        )

    @rpc
    async def delete_secrets(self, dry_run: bool = False) -> Deleted:
        """Delete the series that hold PINs, passwords or keys, and mask those wherever else they are.

        The hub's file is then written anew, so that none of their bytes stays in it. Commits wait meanwhile.
        """
        deleted = await self._delete_where(self._holds_secret, dry_run)
        if not dry_run:
            redact_unreadable(self.database)
            await self._mask_secrets()
            await self._janitor.erase_deleted()
        return deleted

    @rpc(access="read")
    def list_ignored_series(self) -> list[SeriesPattern]:
        """The patterns under which no new series is made."""
        return self._ignored.patterns

    @rpc
    def stop_ignoring_series(self, sensor: Name, metric: Name = "*") -> bool:
        """Take a pattern off that list. Says whether it was there."""
        return self._ignored.remove(SeriesPattern(sensor, metric))

    def _holds_secret(self, sensor_id: str, metric: str) -> bool:
        """Its latest value settles a doubtful name such as `pin`, and may be a form with a password in it."""
        latest = self._sensors.latest_of(sensor_id, metric)
        value = latest["value"] if latest else None
        return is_secret(sensor_id, metric) or mask_value(sensor_id, metric, value) is not None

    async def _delete_where(self, is_unwanted: Callable[[str, str], bool], dry_run: bool) -> Deleted:
        deleted, looked_at = Deleted(), 0
        for sensor_id in list(self._store.sensor_ids):
            metrics = self._store.metrics_of(sensor_id)
            looked_at += len(metrics)
            if unwanted := [metric for metric in metrics if is_unwanted(sensor_id, metric)]:
                deleted.series += len(unwanted)
                deleted.examples += [(sensor_id, m) for m in unwanted[: _EXAMPLES - len(deleted.examples)]]
                if not dry_run:
                    self._delete_series(sensor_id, unwanted)
            if looked_at >= _SERIES_PER_STEP:  # other clients get their turn, and their commits stay small
                looked_at = 0
                await asyncio.sleep(0)
                if deleted.series and not dry_run:
                    await self.database.flush()
        return deleted
