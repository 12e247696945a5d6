"""What an instance remembers of the system's date, by which it tells an outage from a wrong clock.

A *step* is a change of the date that the instance did not run through: it was stopped, or the clock was set.
One of over `OUTAGE_SECONDS`, either way, is a *leap*. Nothing says which side of a leap is right, so the date
that was left is taken to run on, and whoever deletes by age asks it too. Times are Unix seconds.
"""

from msgspec import Struct

from gateway.times import OUTAGE_SECONDS, YEAR_2000_MS, Jump

_MAX_OTHER_DATES = 100


class OtherDate(Struct):
    """The date that the clock would show now, had it not leapt."""

    behind: float  # the system's date, by this much
    left_at: float  # what it showed last
    covers_gap: bool = False  # the clock leapt from it past all that it had shown: devices may still go by it


class DateLog(Struct, kw_only=True):
    date: float  # when it was stored
    first_date: float
    is_estimated: bool = False  # the file is older than its log, so `first_date` is read from its contents
    uptime: float = 0  # of all runs together
    shift: float = 0  # how far deadlines have been moved in all
    unconfirmed: float = 0  # of the recent steps that were no leaps. Running uses it up.
    others: list[OtherDate] = []

    def run_for(self, seconds: float) -> None:
        self.date += seconds
        self.uptime += seconds
        self.unconfirmed = max(self.unconfirmed - seconds, 0)

    def step_to(self, date: float) -> None:
        jump, self.date = Jump(self.date, date), date
        passed = self._leap(jump) if jump.is_leap else jump.seconds
        self.unconfirmed = min(max(self.unconfirmed + passed, 0), OUTAGE_SECONDS)

    def doubts(self, moment: float) -> bool:
        """Whether a leap leaves it open if this moment has come."""
        if self.date < moment:
            return any(other.behind < 0 for other in self.others)
        return any(self.date - other.behind < moment <= other.left_at + other.behind for other in self.others)

    def _leap(self, jump: Jump) -> float:
        """Gives how much time has passed, which is known only if the clock is back at an earlier date."""
        if jump.before * 1000 >= YEAR_2000_MS:
            self.others.append(OtherDate(0, jump.before))
        for other in self.others:
            other.behind += jump.seconds
        passed = 0.0
        if resumed := next((other for other in self.others if abs(other.behind) <= OUTAGE_SECONDS), None):
            self.others.remove(resumed)
            passed = max(resumed.behind, 0)
            for other in self.others:
                other.behind -= passed
        elif jump.seconds > 0 and (below := [other for other in self.others if other.behind > 0]):
            min(below, key=lambda other: other.behind).covers_gap = True
        del self.others[:-_MAX_OTHER_DATES]
        return passed
