"""A result for each reading as it comes, from the values that its formula's inputs hold.

That is exact while readings come in order and every input is there. In any other case this gives the best
result that it can, and marks the span as dirty, so that it is worked out again from the history.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from math import isfinite

from gateway.hub.formulas.expressions import FAILURES, Text, describe_failure, to_value
from gateway.hub.formulas.formula import Formula, Input, in_order_of_use
from gateway.hub.history import History
from gateway.hub.history.layout import END_OF_TIME
from gateway.hub.sensors import Sensors
from gateway.hub.series.catalog import NO_SERIES, Series
from gateway.hub.series.readings import Reading
from gateway.times import now_ms

MAX_RESULTS_AT_ONCE = 20_000  # for one message. Of more, it gets only the last, and the rest follow in steps.

Mark = Callable[[Formula, str, int, int], None]


class LiveResults:
    def __init__(self, history: History, sensors: Sensors, mark: Mark) -> None:
        self.formulas: dict[Series, Formula] = {}  # each after those that it uses
        self.uses: dict[Series, list[Input]] = {}
        self._catalog = history.catalog
        self._store = history.store
        self._outages = history.outages
        self._sensors = sensors
        self._mark = mark
        self._is_chained = False
        self._most_uses = 1  # results that one reading can cause
        self._awaited: list[Input] = []  # their series have been deleted, and may come back
        self._series_count = 0

    def link(self, formulas: Iterable[Formula]) -> None:
        """Find each input's series by its name. Call it whenever formulas or names change."""
        by_series = {formula.series: formula for formula in formulas}
        before = {formula: [each.series for each in formula.inputs] for formula in by_series.values()}
        for formula in by_series.values():
            for each, name in zip(formula.inputs, formula.definition.inputs.values(), strict=True):
                each.series = self._catalog.find(name.sensor_id, name.metric) or NO_SERIES
                each.source = by_series.get(each.series)
        self.formulas = {formula.series: formula for formula in in_order_of_use(by_series.values())}
        uses: defaultdict[Series, list[Input]] = defaultdict(list)
        for formula in self.formulas.values():
            for each in formula.inputs:
                uses[each.series].append(each)
            if before[formula] != [each.series for each in formula.inputs]:
                formula.hold_latest()
        self._awaited, self._series_count = uses.pop(NO_SERIES, []), self._catalog.series_count
        self.uses = dict(uses)
        self._is_chained = any(formula.depth for formula in by_series.values())
        self._most_uses = len(by_series) if self._is_chained else max(map(len, uses.values()), default=1)

    def find_awaited(self) -> None:
        if self._awaited and self._catalog.series_count != self._series_count:
            awaited = self._awaited
            self.link(list(self.formulas.values()))
            for each in awaited:
                if each.series is not NO_SERIES:
                    self._mark(each.formula, each.name, max(each.ts, 0), END_OF_TIME)

    def compute(self, readings: Sequence[Reading], now: int) -> list[Reading]:
        """Store and give the results of these live readings."""
        if self._awaited:
            self.find_awaited()
        uses, used = self.uses, []
        for reading in readings:
            if reading.series in uses and not reading.is_repeat:
                used.append(reading)
        if not used:
            return used
        return self._compute_moment(used, now) if len(used) == 1 else self._compute_in_order(used, now)

    def note_past(self, readings: Iterable[Reading], now: int) -> None:
        """These get their results later."""
        self.find_awaited()
        times = defaultdict(list)
        for reading in readings:
            if reading.series in self.uses:
                times[reading.series].append(reading.ts or now)
        for series, its_times in times.items():
            self.note_edit(series, min(its_times), max(its_times) + 1)

    def note_edit(self, series: Series, start: int, end: int) -> None:
        self.find_awaited()
        for each in self.uses.get(series, ()):
            each.formula.hold_latest()
            self._mark(each.formula, each.name, start, end)

    def review(self, formula: Formula, now: int) -> None:
        """Notice the inputs that have gone or come back with no reading to say so."""
        for each in formula.inputs:
            each.hear_sensor()
        missing = formula.missing_input(now)
        if missing and not formula.is_offline:
            since = min(now, *(each.expiry for each in formula.inputs))
            self._set_gap(formula, missing, int(since), is_offline=True)
        elif missing:
            formula.gap = missing
        elif formula.is_offline:
            self._mark(formula, "", formula.ts, END_OF_TIME)

    def show_gap(self, formula: Formula, gap: str | None, *, is_offline: bool) -> None:
        formula.gap, formula.is_offline, formula.sure_until = gap, is_offline, -1
        formula.gap_noticed = now_ms()
        for each in self.uses.get(formula.series, ()):
            each.formula.sure_until = -1
        sensor = formula.series.sensor
        own = [self.formulas.get(series) for series in sensor.series.values()]
        if all(own):  # a device's sensor keeps its own presence
            self._sensors.show_presence(sensor, is_online=not all(each and each.is_offline for each in own))

    def _compute_in_order(self, readings: list[Reading], now: int) -> list[Reading]:
        if len(readings) * self._most_uses > MAX_RESULTS_AT_ONCE:
            self.note_past(readings, now)
            readings = list({each.series: each for each in sorted(readings, key=_time_or(now))}.values())
        return [result for moment in _moments(readings, now) for result in self._compute_moment(moment, now)]

    def _compute_moment(self, readings: list[Reading], now: int) -> list[Reading]:
        """They have one time, so each formula that they reach gives one result."""
        results: list[Reading] = []
        due: dict[Formula, None] = {}
        while True:
            for reading in readings:
                ts, value = reading.ts or now, reading.value
                for each in self.uses[reading.series]:
                    formula = each.formula
                    if ts >= formula.sure_until:
                        self._check_expiries(formula, ts)
                    if ts > formula.ts:
                        formula.ts = ts
                    elif (ts < formula.ts or (reading.ts and formula not in due)) and not self._is_usable(
                        each, ts
                    ):
                        continue
                    each.ts = ts
                    formula.operands[each.index] = Text(value) if type(value) is str else value
                    due[formula] = None
            if not self._is_chained:
                return self._evaluate(due, now)
            if not due:
                return results
            results += (new := self._evaluate(_take_shallowest(due), now))
            readings = self._those_used(new)

    def _those_used(self, results: list[Reading]) -> list[Reading]:
        return [result for result in results if result.series in self.uses]

    def _is_usable(self, changed: Input, ts: int) -> bool:
        """Whether a reading that is no newer than the last result is still the latest of its input."""
        formula, latest = changed.formula, changed.series.latest
        if ts == formula.ts and len(formula.inputs) == 1:
            return True
        self._mark(formula, changed.name, ts, ts + 1)
        if latest is None or latest["ts"] != ts:
            return False
        formula.hold_latest()
        return True

    def _check_expiries(self, formula: Formula, ts: int) -> None:
        formula.sure_until = -1
        if formula.is_offline and ts < formula.gap_noticed:  # the gap may have begun after it
            self._mark(formula, "", ts, END_OF_TIME)
        for each in formula.inputs:
            if ts >= each.expiry and each.ts >= 0 and not formula.is_offline:
                self._mark(formula, "", each.ts, END_OF_TIME)
            each.hear_sensor()

    def _evaluate(self, formulas: Iterable[Formula], now: int) -> list[Reading]:
        results = []
        for formula in formulas:
            ts, series = formula.ts, formula.series
            if ts >= formula.sure_until and not self._has_inputs(formula, ts):
                continue
            unit = series.unit
            try:
                value = formula.function(*formula.operands)
                if type(value) is not float or not isfinite(value):
                    value = to_value(value)
                    unit = None if type(value) is str else unit
            except FAILURES as error:
                self._set_gap(formula, describe_failure(error), ts, is_offline=False)
                continue
            if formula.gap:
                self._set_gap(formula, None, ts, is_offline=False)
            result = Reading(series.sensor.id, series.metric, value, unit, None if ts == now else ts)
            result.series = series
            results.append(result)
        self._store.add(results, now, False)
        self._sensors.add_computed(results, now)
        return results

    def _has_inputs(self, formula: Formula, ts: int) -> bool:
        if missing := formula.missing_input(ts):
            self._set_gap(formula, missing, ts, is_offline=True)
        else:
            formula.sure_until = min(each.expiry for each in formula.inputs)
        return not missing

    def _set_gap(self, formula: Formula, gap: str | None, ts: int, *, is_offline: bool) -> None:
        was_gap, was_offline = bool(formula.gap), formula.is_offline
        if (was_gap, was_offline) == (bool(gap), is_offline):
            formula.gap = gap
            return
        self.show_gap(formula, gap, is_offline=is_offline)
        (self._outages.begin if gap else self._outages.end)(
            formula.series.sensor.id, ts, formula.series.metric
        )
        if is_offline or was_offline or formula.in_hand:
            expired = [each.ts for each in formula.inputs if each.ts >= 0 and each.expiry <= ts]
            self._mark(formula, "", min([ts, *expired]), END_OF_TIME)
        for each in self.uses.get(formula.series, ()) if gap else ():
            self._has_inputs(each.formula, ts)


def _take_shallowest(due: dict[Formula, None]) -> list[Formula]:
    """Those that no other one that is due can feed."""
    depth = min(formula.depth for formula in due)
    ready = [formula for formula in due if formula.depth == depth]
    for formula in ready:
        del due[formula]
    return ready


def _moments(readings: list[Reading], now: int) -> Iterator[list[Reading]]:
    """In order of time. In each, the readings have one time and different series."""
    for _, at_one_time in groupby(sorted(readings, key=_time_or(now)), _time_or(now)):
        moment: dict[Series, Reading] = {}
        for reading in at_one_time:
            if reading.series in moment:
                yield list(moment.values())
                moment = {}
            moment[reading.series] = reading
        yield list(moment.values())


def _time_or(now: int) -> Callable[[Reading], int]:
    return lambda reading: reading.ts or now
