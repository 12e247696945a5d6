"""Which reading of a series is its latest, when readings come late, twice, or dated in the future."""

from typing import TypedDict

from gateway.hub.readings import Reading, Value

CLOCK_SLACK_MS = 60_000


class Latest(TypedDict):
    value: Value
    unit: str | None
    ts: int


class Contest:
    """For one sensor that sends its own times. It remembers only the odd cases, by metric."""

    __slots__ = ("_arrivals",)

    def __init__(self) -> None:
        self._arrivals: dict[str, int] = {}  # when a latest reading came that is dated in the future

    def wins(self, reading: Reading, ts: int, latest: Latest | None, now: int) -> bool:
        metric, is_ahead = reading.metric, ts > now + CLOCK_SLACK_MS
        if reading.is_repeat:
            return False
        # A reading dated in the future cannot be newer than its arrival, or it would stand for hours.
        if latest and ts < latest["ts"]:
            arrived = self._arrivals.get(metric, now if latest["ts"] > now + CLOCK_SLACK_MS else None)
            if arrived is None or is_ahead or ts < arrived - CLOCK_SLACK_MS:
                return False
        if is_ahead:
            self._arrivals[metric] = now
        else:
            self._arrivals.pop(metric, None)
        return True

    def stamped_on_arrival(self, metric: str) -> None:
        self._arrivals.pop(metric, None)
