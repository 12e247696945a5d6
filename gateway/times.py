"""The gateway's own times are Unix milliseconds. The system's date may be wrong, and may jump."""

import time
from typing import NamedTuple

YEAR_2000_MS = 946_684_800_000  # anything earlier is an unset clock or an uptime, not a date
YEAR_2020_MS = 1_577_836_800_000
NOTICEABLE_JUMP_SECONDS = 1
OUTAGE_SECONDS = 3 * 86_400  # a start that is later than this after the last may have the wrong date
RESTART_SECONDS = 300  # what such an outage counts as, so that no short-lived command outlasts it

_YEAR_2100_MS = 4_102_444_800_000
_DAY_MS = 86_400_000
_TEN_YEARS_SECONDS = 3650 * 86_400


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def latest_believable(now: int) -> int:
    """Of a sender's times. Until our own clock has been set, we are no judge of them."""
    return now + _DAY_MS if now >= YEAR_2020_MS else _YEAR_2100_MS


class Jump(NamedTuple):
    """One moment in Unix seconds, by the date before it was set and by the date after."""

    before: float
    after: float
    missed: float = 0  # seconds of it for which the gateway may truly have been off

    @property
    def seconds(self) -> float:
        return self.after - self.before

    @property
    def is_leap(self) -> bool:
        return abs(self.seconds) > OUTAGE_SECONDS

    @property
    def reach(self) -> float:
        """Later deadlines stay: a file with no stored date got them before a boot in 1970."""
        return self.before + _TEN_YEARS_SECONDS

    def moved(self, deadline: float) -> float:
        """So that it is as far off as it was."""
        return deadline + self.seconds if deadline < self.reach else deadline
