"""A result for each reading as it comes, from the values that its formula's inputs hold.

That is exact while readings come in order and every input is there. In any other case this gives the best
result that it can, and marks the span as dirty, so that it is worked out again from the history.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from gateway.hub.formulas.expressions import FAILURES, Text, describe_failure, to_value
from gateway.hub.formulas.formula import Formula, Input, in_order_of_use
from gateway.hub.history import History
from gateway.hub.history.layout import END_OF_TIME
from gateway.hub.sensors import Sensors
from gateway.hub.series.catalog import NO_SERIES, Series
from gateway.hub.series.readings import Reading
from gateway.times import now_ms

MAX_RESULTS_AT_ONCE = 20_000  # for one message. Those of its earlier readings follow in steps.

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
        if len(used) > 1:
            used.sort(key=lambda reading: reading.ts or now)
            if len(used) * self._most_uses > MAX_RESULTS_AT_ONCE:
                used = self._without_backlog(used, now)

        results: list[Reading] = []
        due: dict[Formula, None] = {}
        seen: list[Series] = []  # readings of different series at one time give one result
        ts = now
        for reading in used:
            if due and ((reading.ts or now) != ts or reading.series in seen):
                self._evaluate(due, now, results)
                seen.clear()
            ts = reading.ts or now
            seen.append(reading.series)
            self._hold(reading, ts, due)
        self._evaluate(due, now, results)
        return results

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

    def _without_backlog(self, readings: list[Reading], now: int) -> list[Reading]:
        count = MAX_RESULTS_AT_ONCE // self._most_uses
        earlier = readings[:-count]
        self.note_past(earlier, now)  # which holds the latest values, so only those get a result now
        return list({reading.series: reading for reading in readings[-count:]}.values())

    def _hold(self, reading: Reading, ts: int, due: dict[Formula, None]) -> None:
        value = reading.value
        for each in self.uses[reading.series]:
            formula = each.formula
            if ts >= formula.sure_until:
                self._check_expiries(formula, ts)
            if ts > formula.ts:
                formula.ts = ts
            elif ts < formula.ts or (reading.ts and formula not in due and len(formula.inputs) > 1):
                self._mark(formula, each.name, ts, ts + 1)
                if (latest := each.series.latest) is None or latest["ts"] != ts:
                    continue
                formula.hold_latest()
            each.ts = ts
            formula.operands[each.index] = Text(value) if type(value) is str else value
            due[formula] = None

    def _check_expiries(self, formula: Formula, ts: int) -> None:
        formula.sure_until = -1
        if formula.is_offline and ts < formula.gap_noticed:  # the gap may have begun after it
            self._mark(formula, "", ts, END_OF_TIME)
        for each in formula.inputs:
            if ts >= each.expiry and each.ts >= 0 and not formula.is_offline:
                self._mark(formula, "", each.ts, END_OF_TIME)
            each.hear_sensor()

    def _evaluate(self, due: dict[Formula, None], now: int, results: list[Reading]) -> None:
        """And then the formulas that use them. It leaves none due."""
        while due:
            if self._is_chained:
                depth = min(formula.depth for formula in due)
                ready = [formula for formula in due if formula.depth == depth]
            else:
                ready = [*due]
            new = []
            for formula in ready:
                del due[formula]
                ts, series = formula.ts, formula.series
                if ts >= formula.sure_until and not self._has_inputs(formula, ts):
                    continue
                try:
                    value = formula.function(*formula.operands)
                    if type(value) is not float or not math.isfinite(value):
                        value = to_value(value)
                except FAILURES as error:
                    self._set_gap(formula, describe_failure(error), ts, is_offline=False)
                    continue
                if formula.gap:
                    self._set_gap(formula, None, ts, is_offline=False)
                unit, own_ts = None if type(value) is str else series.unit, None if ts == now else ts
                new.append(Reading(series.sensor.id, series.metric, value, unit, own_ts, series=series))
            self._store.add(new, now, may_repeat=False)
            self._sensors.add_computed(new, now)
            results += new
            if self._is_chained:
                for result in new:
                    if result.series in self.uses:
                        self._hold(result, result.ts or now, due)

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
