"""Which spans of each formula are out of date, and working them out again in steps.

A span is stored as dirty in the commit of whatever made it so, and stays until its results have been stored.
A step can be done twice, so a crash at any moment loses only time.
"""

import asyncio
from collections.abc import Sequence
from time import perf_counter

from gateway.agents import Agent
from gateway.hub.formulas.formula import Formula
from gateway.hub.formulas.live import LiveResults
from gateway.hub.formulas.past import compute_span
from gateway.hub.history import History
from gateway.hub.history.edits.replacing import Replaced, Replacement
from gateway.hub.history.layout import DAY, END_OF_TIME, FINEST, Span
from gateway.hub.history.timelines import Held
from gateway.hub.sensors import Sensors
from gateway.hub.series.catalog import NO_SERIES, Series
from gateway.times import now_ms

# Between two rounds, so that a device whose readings are always late gathers some.
_PAUSE_SECONDS = (0.05, 2.0)
_PAUSE_PER_WORK = 4
_RETRY_SECONDS = 5

Spans = dict[str, tuple[int, int]]


class Recomputer:
    def __init__(self, agent: Agent, history: History, sensors: Sensors) -> None:
        self.live = LiveResults(history, sensors, self.mark)
        self._log = agent.log
        self._history = history
        self._sensors = sensors
        self._retention = agent.settings.retention.for_hub(agent.name)
        self._wanted = asyncio.Event()
        self._stepping = asyncio.Lock()

    def mark(self, formula: Formula, source: str, start: int, end: int) -> None:
        """What is older than all that is kept of an input cannot be worked out again, and stays."""
        for each in formula.inputs if self._retention.deletes else ():
            if days := self._retention.periods_for(each.series.sensor.id, each.series.metric).rollup_days:
                start = max(start, int(now_ms() - days * DAY))
        if start < end:
            self._add(formula, {source: _whole_buckets(start, end)})

    def mark_all(self, formula: Formula) -> None:
        self._add(formula, {"": (0, END_OF_TIME)})

    def follow_edit(self, series: Series, start: int, end: int) -> None:
        self.live.note_edit(series, start, end)
        if formula := self.live.formulas.get(series):  # an undo has brought back results that may be stale
            self.mark(formula, "", start, end)

    def load(self, formula: Formula) -> None:
        stored = self._history.settings.get(formula.series, "dirty") or {}
        self._add(formula, {source: (start, end) for source, (start, end) in stored.items()})
        holds = self._history.settings.get(formula.series, "holds_for") or {}
        for each in formula.inputs:
            each.holds_for = holds.get(each.name, each.holds_for)

    async def run(self) -> None:
        if await self._history.packer.is_salvaging():
            return  # the hub starts again when that is done
        while await self._wanted.wait():
            self._wanted.clear()
            started, (least, most) = perf_counter(), _PAUSE_SECONDS
            for formula in list(self.live.formulas.values()):
                try:
                    if formula.dirty:
                        await self._history.janitor.finish_upgrade()
                    while formula.dirty and await self.step(formula):
                        pass
                except Exception as error:  # it is still dirty, and the others go on
                    self._log.error(
                        "recomputing_failed", formula=formula.name, error=str(error), exc_info=True
                    )
                    least = most = _RETRY_SECONDS
            await asyncio.sleep(min(max((perf_counter() - started) * _PAUSE_PER_WORK, least), most))

    async def step(self, formula: Formula) -> bool:
        """Says whether there is more of what was dirty when it began."""
        async with self._stepping:
            if not (await self._history.is_ready() and formula.dirty and self._is_current(formula)):
                return False
            formula.in_hand, formula.dirty = formula.dirty, {}
            try:
                if all(each.series is not NO_SERIES for each in formula.inputs):
                    await self._recompute(formula)
                else:  # its history stays as it is
                    formula.in_hand = {}
            finally:
                left, formula.in_hand = formula.in_hand, {}
                if self._is_current(formula):
                    self._add(formula, left)
            return bool(left)

    async def _recompute(self, formula: Formula) -> None:
        """Leaves the rest in hand."""
        start, end = await self._settle(formula)
        held: list[Held] = []
        ongoing: list[str | None] = []  # if it ends in a gap: the failure that began it, if one did

        def compute(inputs: Sequence[Held], start: int, end: int) -> Replacement:
            results, failures = compute_span(formula.function, inputs, start, end)
            held.extend(inputs)
            if results.outages and results.outages[-1][1] == end:
                is_known = all(len(each.known.end) and each.known.end[-1] >= end for each in inputs)
                ongoing.append(failures[max(failures)] if is_known and failures else None)
            return results

        inputs, live_ts, had_gap = [each.series for each in formula.inputs], formula.ts, bool(formula.gap)
        done = await self._history.replace_readings(formula.series, inputs, start, end, compute)
        if not done or not self._is_current(formula):
            return
        formula.in_hand = {"": (done.end, end)} if done.end < end else {}
        self._show_latest(formula, done)
        if done.end == END_OF_TIME:
            self._learn(formula, held)
            if not formula.dirty and formula.ts == live_ts:
                missing = formula.missing_input(max(now_ms(), formula.ts)) or "An input is offline"
                gap = (ongoing[0] or missing) if ongoing else None
                self.live.show_gap(formula, gap, is_offline=ongoing == [None])
            elif bool(ongoing) != bool(formula.gap) or (ongoing and not had_gap):
                # What has come meanwhile may tell that there is no gap, or that it began later.
                self.mark(formula, "", live_ts, END_OF_TIME)
        self.live.note_edit(formula.series, start, done.end)
        for tell in self._history.on_edit:
            if tell != self.follow_edit:
                tell(formula.series, start, done.end)

    async def _settle(self, formula: Formula) -> tuple[int, int]:
        """One span that covers all that is in hand. A changed reading matters until the next."""
        spans = formula.in_hand
        changed = [each for each in formula.inputs if each.name in spans]
        reached = list(spans.values())
        if changed:
            reaches = await self._history.read_timelines(
                [each.series for each in changed],
                lambda lines: [line.reach(*spans[e.name]) for line, e in zip(lines, changed, strict=True)],
            )
            reached += (_whole_buckets(*reach) for reach in reaches)
        return min(start for start, _ in reached), max(end for _, end in reached)

    def _show_latest(self, formula: Formula, done: Replaced) -> None:
        series = formula.series
        is_replaced = series.latest["ts"] < done.end if series.latest else not formula.in_hand
        if is_replaced and not self._history.store.journal.tails.get(series.id):
            self._sensors.restate_latest(series, done.last)

    def _learn(self, formula: Formula, inputs: Sequence[Held]) -> None:
        for each, held in zip(formula.inputs, inputs, strict=True):
            each.holds_for = held.holds_for
            if each.ts < 0 and held.values:  # retention has taken its last reading
                each.hold(int(held.ts[-1]), held.values[-1])
        formula.sure_until = -1
        holds = {each.name: each.holds_for for each in formula.inputs}
        self._history.settings.set(formula.series, "holds_for", holds)

    def _add(self, formula: Formula, spans: Spans) -> None:
        formula.dirty = _merged(formula.dirty, spans)
        self._history.settings.set(formula.series, "dirty", _merged(formula.dirty, formula.in_hand) or None)
        if formula.dirty:
            self._wanted.set()

    def _is_current(self, formula: Formula) -> bool:
        return self.live.formulas.get(formula.series) is formula


def _whole_buckets(start: int, end: int) -> tuple[int, int]:
    """Where retention has taken the results, their rollups can only be replaced whole."""
    _, start, end = Span(0, max(start, 0), end).widened_to(FINEST)
    return start, min(end, END_OF_TIME)


def _merged(spans: Spans, more: Spans) -> Spans:
    merged = dict(spans)
    for source, (start, end) in more.items():
        first, last = spans.get(source, (start, end))
        merged[source] = min(first, start), max(last, end)
    return merged
