"""Which series a reading goes into, and whether there is room for it if that is a new one."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from gateway.errors import OverLimit
from gateway.hub.decoders import is_secret
from gateway.hub.history.store import ReadingStore
from gateway.hub.ingest.ignored import IgnoredSeries
from gateway.hub.ingest.runaways import Runaways
from gateway.hub.readings import MAX_NAME_CHARACTERS, Reading
from gateway.hub.units import conversion
from gateway.limits import Limits

_SERIES_OF_A_DEVICE = 200  # at most, in a usual device's first message

_Key = tuple[str, str]


class Sender(NamedTuple):
    """Whose share of new series something counts against. Many MQTT clients may use one token."""

    token: str | None = None
    client_id: str | None = None
    is_bridge: bool = False


class Refusal(NamedTuple):
    reading: Reading
    reason: str


Shares = Counter[Sender | str | None]  # new series since the start, by client and by token


class Admission:
    def __init__(
        self, store: ReadingStore, limits: Limits, ignored: IgnoredSeries, runaways: Runaways, used: Shares
    ) -> None:
        self._store = store
        self._limits = limits
        self._ignored = ignored
        self._runaways = runaways
        self._used = used

    def admit(
        self, readings: Sequence[Reading], sender: Sender | None, now: int, *, all_or_none: bool
    ) -> tuple[list[Reading], list[Refusal]]:
        """Gives the readings to store, each in its series' unit, and those for which there is no room.

        A `sender` of None is an import, which the owner has asked for: only the hub's own limits bound it.
        """
        admitted, refused = [], []
        new: dict[_Key, Reading] = {}
        new_metrics: Counter[str] = Counter()
        units: dict[_Key, str] = {}  # of the series that have had none until now
        for reading in readings:
            if reading.unit:
                self._fit_unit(reading, units)
            key = reading.sensor_id, reading.metric
            if key not in new and not self._store.find(*key):
                if sender and (self._ignored.includes(*key) or is_secret(*key, reading.value)):
                    continue
                if reason := self._lack_of_room(key, sender, len(new), new_metrics[reading.sensor_id]):
                    if all_or_none:
                        raise OverLimit(reason)
                    refused.append(Refusal(reading, reason))
                    continue
                new[key] = reading
                new_metrics[reading.sensor_id] += 1
            admitted.append(reading)
        if sender and new:
            self._used[sender] += len(new)
            self._used[sender.token] += len(new)
            self._runaways.note_new(new.values(), sender.token, now)
        return admitted, refused

    def renew_shares(self) -> None:
        """Whoever tidies up after a runaway device has dealt with it."""
        self._used.clear()

    def _fit_unit(self, reading: Reading, units: dict[_Key, str]) -> None:
        """Convert it to its series' unit. What cannot be converted is another quantity, so another series."""
        key, value, sent_unit = (reading.sensor_id, reading.metric), reading.value, reading.unit or ""
        series = self._store.find(*key)
        unit = (series and series.unit) or units.setdefault(key, sent_unit)
        if sent_unit == unit or isinstance(value, str) or (series and sent_unit == series.user_unit):
            return
        if (convert := conversion(sent_unit, unit)) and math.isfinite(converted := convert(value)):
            reading.as_sent = value, sent_unit
            reading.value, reading.unit = converted, unit
        else:
            suffix = f" ({sent_unit})"
            reading.metric = reading.metric[: MAX_NAME_CHARACTERS - len(suffix)] + suffix

    def _lack_of_room(self, key: _Key, sender: Sender | None, pending: int, pending_metrics: int) -> str:
        limits, count = self._limits, self._store.series_count + pending
        if count >= limits.series:
            return f"The hub has reached its limit of {limits.series} series"
        if len(self._store.metrics_of(key[0])) + pending_metrics >= limits.metrics_per_sensor:
            return f"{key[0]!r} has reached the limit of {limits.metrics_per_sensor} metrics"
        if sender is None:
            return ""
        # A restart or a new client id renews a share, so the last tenth is for tokens that ask for little.
        small_share = max(limits.series_per_client // 100, 1)
        if count >= limits.series * 0.9 and self._used[sender.token] + pending >= small_share:
            reason = f"This token has reached its limit of {small_share} new series"
            if not sender.is_bridge:
                return reason
        elif self._used[sender] + pending >= limits.series_per_client:
            reason = f"This client has reached its limit of {limits.series_per_client} new series"
        else:
            return ""
        # One client may speak for many devices, and only the one that used up the share should lose by it.
        is_flood = pending >= _SERIES_OF_A_DEVICE
        return (
            reason
            if is_flood or self._runaways.count_of(self._runaways.pattern_of(*key)) >= small_share
            else ""
        )
