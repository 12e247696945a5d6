"""One formula, and the latest value of each of its inputs."""

import math
from collections.abc import Collection
from graphlib import CycleError, TopologicalSorter
from typing import Any

from msgspec import Struct

from gateway.hub.formulas.expressions import FAILURES, compile_expression, describe_failure, operand, to_value
from gateway.hub.history.reads.charts import SeriesName
from gateway.hub.history.timelines.holding import LEAST_OUTAGE_MS
from gateway.hub.series.catalog import NO_SERIES, Series
from gateway.hub.series.readings import Value
from gateway.times import now_ms


class Definition(Struct):
    expression: str
    inputs: dict[str, SeriesName]
    unit: str | None


class Input:
    __slots__ = ("formula", "heard", "holds_for", "index", "name", "series", "source", "ts")

    def __init__(self, formula: "Formula", index: int, name: str) -> None:
        self.formula = formula
        self.index = index
        self.name = name
        self.series = NO_SERIES  # while there is none of its name
        self.source: Formula | None = None  # if that is a formula's
        self.ts = -1  # of the value that it holds
        self.holds_for: int | None = LEAST_OUTAGE_MS  # None is for ever. Its history has the last word.
        self.heard = -1  # a time up to which its sensor is known not to have been silent

    @property
    def silent_after(self) -> float:
        return self.series.sensor.state.get("silentAfter", math.inf) * 1000

    @property
    def expiry(self) -> float:
        """When its value is too old, unless more is heard."""
        if self.source:
            return math.inf
        return min(self.ts + (self.holds_for or math.inf), max(self.ts, self.heard) + self.silent_after)

    def hold(self, ts: int, value: Value) -> None:
        self.ts, self.formula.operands[self.index] = ts, operand(value)

    def hear_sensor(self) -> None:
        if self.silent_after < math.inf:
            every = self.series.sensor.series.values()
            self.heard = max((s.latest["ts"] for s in every if s.latest and not s.is_computed), default=-1)

    def why_unknown(self, ts: int) -> str | None:
        if self.series is NO_SERIES:
            return "has been deleted"
        if self.ts < 0 or (self.source and self.source.gap):
            return "has no value"
        is_gone = self.series.sensor.presence.is_gone and not self.source
        return "is offline" if is_gone or ts >= self.expiry else None


class Formula:
    def __init__(self, series: Series, definition: Definition) -> None:
        self.series = series
        self.definition = definition
        self.function = compile_expression(definition.expression, list(definition.inputs))
        self.inputs = [Input(self, index, name) for index, name in enumerate(definition.inputs)]
        self.operands: list[Any] = [0] * len(self.inputs)
        self.depth = 0  # more than that of any formula that it uses
        self.ts = -1  # of its newest input
        self.sure_until: float = -1  # before then, no input needs checking
        self.gap: str | None = None  # why it has no value now
        self.gap_noticed = now_ms()
        self.is_offline = False  # the gap is for lack of an input
        # Spans whose results are out of date: by the input that changed there, or by "" once that is settled.
        self.dirty: dict[str, tuple[int, int]] = {}
        self.in_hand: dict[str, tuple[int, int]] = {}  # those that are being recomputed

    @property
    def name(self) -> str:
        return f"{self.series.sensor.id} {self.series.metric}"

    def hold_latest(self) -> None:
        for each in self.inputs:
            if latest := each.series.latest:
                each.hold(latest["ts"], latest["value"])
            else:
                each.ts = -1
            each.hear_sensor()
        self.ts, self.sure_until = max(each.ts for each in self.inputs), -1

    def failure(self) -> str | None:
        """Why the values that it holds give no result."""
        try:
            to_value(self.function(*self.operands))
        except FAILURES as error:
            return describe_failure(error)
        return None

    def missing_input(self, ts: int) -> str | None:
        for each in self.inputs:
            if reason := each.why_unknown(ts):
                series = self.definition.inputs[each.name]
                return f"The input {each.name} ({series.sensor_id} {series.metric}) {reason}"
        return None


def in_order_of_use(formulas: Collection[Formula]) -> list[Formula]:
    """Also sets their depths."""
    sources = {formula: [each.source for each in formula.inputs if each.source] for formula in formulas}
    try:
        ordered = list(TopologicalSorter(sources).static_order())
    except CycleError as error:  # a rename or an undo has given a formula the name of a deleted input
        source, user, *_ = error.args[1]
        for each in user.inputs:
            if each.source is source:
                each.series, each.source = NO_SERIES, None
        return in_order_of_use(formulas)
    for formula in ordered:
        formula.depth = max((source.depth + 1 for source in sources[formula]), default=0)
    return ordered
