"""Telling a message that is delivered again from a new one with the same time and an equal value.

Many devices count only whole seconds, so a door can say 1, 0, 1 at one time. The readings of a series at
one time are therefore a sequence. A message repeats it only by saying what the one before it said, or by
being the very packet again. Otherwise it continues the sequence, and each equal value gets the next serial.

A sequence that is no longer remembered starts from serial 0, so the store knows it if it comes again.
"""

import re
import secrets
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence

from gateway.agents import Message
from gateway.hub.series.catalog import Sensor, Series
from gateway.hub.series.readings import Reading, Value

_MAX_REMEMBERED = 1_000  # values or packets at one time, as from a clock that has stopped

# A receiver adds these, so they may differ when one report is heard or polled again.
_is_about_the_link = re.compile(
    r"(?:.*[._])?(?:rssi|snr|lqi|link_?quality|signal(?:_?strength)?|rsrp|rsrq)", re.IGNORECASE
).fullmatch


class _Sequence:
    """The readings of one series at one time."""

    __slots__ = ("_counts", "_first_serial", "_last", "_last_is_whole", "ts")

    def __init__(self, ts: int, stored: Sequence[Value] = ()) -> None:
        self.ts = ts
        self._counts = Counter(stored)
        self._first_serial = 0
        self._last = list(stored)
        self._last_is_whole = False  # the file does not say where one message ended

    def ends_with(self, readings: list[Reading]) -> bool:
        last = self._last if self._last_is_whole else self._last[-len(readings) :]
        return last == [reading.value for reading in readings]

    def extend(self, readings: list[Reading]) -> None:
        if len(self._counts) > _MAX_REMEMBERED:
            self._counts.clear()
            self._first_serial = secrets.randbits(46)
        for reading in readings:
            reading.serial = self._first_serial + self._counts[reading.value]
            self._counts[reading.value] += 1
        self._last, self._last_is_whole = [reading.value for reading in readings], True

    def restate(self, readings: list[Reading]) -> None:
        """They are the sequence from its start, so only those past what it holds are new."""
        unmatched = self._counts.copy()
        for reading in readings:
            reading.is_repeat = unmatched[reading.value] > 0
            unmatched[reading.value] -= 1
        if new := [reading for reading in readings if not reading.is_repeat]:
            self.extend(new)


class Repeats:
    def __init__(self, tied: Mapping[Series, Sequence[Value]]) -> None:
        """`tied` are the stored values of each series that has several at its latest time."""
        # Where a series has one reading at its latest time, as nearly all do, it knows enough itself.
        self._current = {s: _Sequence(s.latest["ts"], values) for s, values in tied.items() if s.latest}
        self._late: dict[Series, _Sequence] = {}
        self._packets: dict[str, tuple[int, dict[Hashable, int]]] = {}  # of each sensor's latest time

    def mark(self, readings: Sequence[Reading], message: Message | None) -> None:
        """Set `is_repeat` or `serial` in the readings of one message or call that have their own time."""
        resent = self.note_packet(message, readings) if message else ()
        groups: defaultdict[tuple[int, int], list[Reading]] = defaultdict(list)  # by time and series
        for reading in readings:
            if reading.ts is None:
                continue
            if reading.serial:  # another gateway has numbered it
                reading.is_repeat = (reading.sensor_id, reading.ts) in resent
            else:
                groups[reading.ts, reading.series.id].append(reading)
        earliest: dict[Series, int] = {}
        continuing: defaultdict[tuple[str, int], list[tuple[_Sequence, list[Reading]]]] = defaultdict(list)
        for (ts, _), group in sorted(groups.items()):
            series = group[0].series
            reaches_back = earliest.setdefault(series, ts) < ts
            if len(group) == 1 and (series.latest is None or ts > series.latest["ts"]):
                continue
            sequence, is_known = self._sequence(series, ts)
            if not is_known:
                sequence.extend(group)
            elif reaches_back:
                sequence.restate(group)
            else:
                continuing[series.sensor.id, ts].append((sequence, group))

        for sensor_and_time, parts in continuing.items():
            # One value that differs makes it another message, with all of its values.
            changed = [group for old, group in parts if not old.ends_with(group)]
            is_same_report = all(_is_about_the_link(group[0].metric) for group in changed)
            for sequence, group in parts:
                is_repeat = sensor_and_time in resent or (is_same_report and sequence.ends_with(group))
                if not is_repeat:
                    sequence.extend(group)
                for reading in group:
                    reading.is_repeat = is_repeat

    def note_packet(self, message: Message, readings: Sequence[Reading]) -> set[tuple[str, int]]:
        """Gives the sensors and times that have had this very packet."""
        packet = message.sent_at_us or (message.client_id, message.packet_id)
        may_be_resent = message.dup or message.sent_at_us
        content, resent = hash((message.topic, message.payload)), set()  # a packet id is soon used again
        for sensor_id, ts in {(r.sensor_id, r.ts) for r in readings if r.ts is not None}:
            known_ts, packets = self._packets.get(sensor_id) or (-1, {})
            if ts > known_ts or len(packets) > _MAX_REMEMBERED:
                self._packets[sensor_id] = ts, {packet: content}
            elif ts == known_ts:
                if may_be_resent and packets.get(packet) == content:
                    resent.add((sensor_id, ts))
                packets[packet] = content
        return resent

    def forget(self, sensor: Sensor, deleted: Iterable[Series]) -> None:
        self._packets.pop(sensor.id, None)
        for series in deleted:
            self._current.pop(series, None)
            self._late.pop(series, None)

    def _sequence(self, series: Series, ts: int) -> tuple[_Sequence, bool]:
        """Also says whether it has readings already."""
        for remembered in (self._current, self._late):
            if series in remembered and remembered[series].ts == ts:
                return remembered[series], True
        latest, value = series.latest, series.uncalibrated
        stored = [value] if latest and latest["ts"] == ts and value is not None else []
        remembered = self._late if latest and ts < latest["ts"] else self._current
        sequence = remembered[series] = _Sequence(ts, stored)
        return sequence, bool(stored)
