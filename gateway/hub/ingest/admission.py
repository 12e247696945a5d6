"""Which series a reading goes into, and whether there is room for it if that is a new one."""

import math
from collections import Counter
from typing import NamedTuple

from gateway.errors import BadRequest, OverLimit
from gateway.hub.decoders.secret_names import secrecy
from gateway.hub.history import History
from gateway.hub.ingest.ignored import PatternList
from gateway.hub.ingest.runaways import Runaways
from gateway.hub.ingest.secrets import SecretFilter
from gateway.hub.ingest.source import Source
from gateway.hub.series.catalog import NO_SERIES
from gateway.hub.series.readings import MAX_NAME_CHARACTERS, Reading
from gateway.hub.series.units import conversion
from gateway.limits import Limits
from gateway.mqtt import BRIDGE_OWNER

_SERIES_OF_A_DEVICE = 200  # at most, in a usual device's first message

_Key = tuple[str, str]

# New series since the start: by token, and by token and client id, since many clients may use one token.
Shares = Counter[str | tuple[str | None, str | None] | None]


class Refusal(NamedTuple):
    reading: Reading
    reason: str


class Admission:
    def __init__(
        self,
        history: History,
        limits: Limits,
        ignored: PatternList,
        secrets: SecretFilter,
        runaways: Runaways,
        used: Shares,
    ) -> None:
        self._catalog = history.catalog
        self._store = history.store
        self._limits = limits
        self._ignored = ignored
        self._secrets = secrets
        self._runaways = runaways
        self._used = used

    def admit(self, readings: list[Reading], source: Source, now: int) -> list[Refusal]:
        """Leaves the readings to store, each with its series and in its unit. Gives those with no room."""
        admitted, refused = [], []
        new: dict[_Key, Reading] = {}
        new_metrics: Counter[str] = Counter()
        units: dict[_Key, str] = {}  # of the series that have had none until now
        for reading in readings:
            if reading.series.is_computed:
                reason = f"The metric {reading.metric!r} of {reading.sensor_id!r} is a formula's"
                if not source.message:
                    raise BadRequest(f"{reason}, so nothing else can write it")
                refused.append(Refusal(reading, reason))
                continue
            if reading.unit:
                self._fit_unit(reading, units)
            if reading.series is NO_SERIES and (key := (reading.sensor_id, reading.metric)) not in new:
                if not source.is_import and self._is_unwanted(key, reading.value):
                    continue
                if reason := self._lack_of_room(key, source, len(new), new_metrics[reading.sensor_id]):
                    if not source.message:
                        raise OverLimit(reason)
                    refused.append(Refusal(reading, reason))
                    continue
                new[key] = reading
                new_metrics[reading.sensor_id] += 1
            admitted.append(reading)
        readings[:] = admitted
        if new:
            self._create_series(new, readings, source, now)
        return refused

    def renew_shares(self) -> None:
        """Whoever tidies up after a runaway device has dealt with it."""
        self._used.clear()

    def _is_unwanted(self, key: _Key, value: object) -> bool:
        if self._ignored.includes(*key):
            return True
        return bool(found := secrecy(*key, value)) and self._secrets.withholds(*key, found)

    def _create_series(
        self, new: dict[_Key, Reading], readings: list[Reading], source: Source, now: int
    ) -> None:
        created = {key: self._store.create_series(*key, first.unit) for key, first in new.items()}
        for reading in readings:
            if reading.series is NO_SERIES:
                reading.series = created[reading.sensor_id, reading.metric]
        if not source.is_import:
            self._used[source.token, source.client_id] += len(new)
            self._used[source.token] += len(new)
            self._runaways.note_new(new.values(), source.token, now)

    def _fit_unit(self, reading: Reading, units: dict[_Key, str]) -> None:
        """Convert it to its series' unit. What cannot be converted is another quantity, so another series."""
        series, value, sent_unit = reading.series, reading.value, reading.unit or ""
        unit = series.unit or units.setdefault((reading.sensor_id, reading.metric), sent_unit)
        if sent_unit in (unit, series.user_unit) or isinstance(value, str):
            return
        if (convert := conversion(sent_unit, unit)) and math.isfinite(converted := convert(value)):
            reading.as_sent = value, sent_unit
            reading.value, reading.unit = converted, unit
        else:
            suffix = f" ({sent_unit})"
            reading.metric = reading.metric[: MAX_NAME_CHARACTERS - len(suffix)] + suffix
            reading.series = self._catalog.find(reading.sensor_id, reading.metric) or NO_SERIES

    def _lack_of_room(self, key: _Key, source: Source, pending: int, pending_metrics: int) -> str:
        limits, count = self._limits, self._catalog.series_count + pending
        if count >= limits.series:
            return f"The hub has reached its limit of {limits.series} series"
        sensor = self._catalog.sensors.get(key[0])
        if (len(sensor.series) if sensor else 0) + pending_metrics >= limits.metrics_per_sensor:
            return f"{key[0]!r} has reached the limit of {limits.metrics_per_sensor} metrics"
        if source.is_import:
            return ""
        # A restart or a new client id renews a share, so the last tenth is for tokens that ask for little.
        small_share = max(limits.series_per_client // 100, 1)
        if count >= limits.series * 0.9 and self._used[source.token] + pending >= small_share:
            reason = f"This token has reached its limit of {small_share} new series"
            if source.token != BRIDGE_OWNER:
                return reason
        elif self._used[source.token, source.client_id] + pending >= limits.series_per_client:
            reason = f"This client has reached its limit of {limits.series_per_client} new series"
        else:
            return ""
        # One client may speak for many devices, and only the one that used up the share should lose by it.
        is_flood = pending >= _SERIES_OF_A_DEVICE
        is_runaway = self._runaways.count_of(self._runaways.pattern_of(*key)) >= small_share
        return reason if is_flood or is_runaway else ""
