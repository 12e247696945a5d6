"""What an instance remembers of the system's date, by which it tells an outage from a wrong clock.

A *step* is a change of the date that the instance did not run through: it was stopped, or the clock was set.
One of over `OUTAGE_SECONDS`, either way, is a *leap*. Nothing says which side of a leap is right, so the date
that was left is taken to run on, and whoever deletes by age asks it too. Times are Unix seconds.

A gateway that is on for moments sees little but steps. A wrong clock jumps once or a few times, while a
timer switch makes one step after another. So a step is believed once enough like it have followed.
"""

from msgspec import Struct

from gateway.times import OUTAGE_SECONDS, YEAR_2000_MS, Jump

_MAX_OTHER_DATES = 100
_MAX_STEPS = 100
_STEPS_THAT_CONFIRM = 7  # later ones, each at least half as long


class OtherDate(Struct):
    """The date that the clock would show now, had it not leapt."""

    behind: float  # the system's date, by this much
    left_at: float  # what it showed last
    covers_gap: bool = False  # the clock leapt from it past all that it had shown: devices may still go by it


class Step(Struct, array_like=True):
    """Forwards, and not yet believed."""

    start: float
    end: float
    left_at: float | None = None  # of the other date, if it is a leap

    @property
    def seconds(self) -> float:
        return self.end - self.start


class DateLog(Struct, kw_only=True):
    date: float  # when it was stored
    first_date: float
    is_estimated: bool = False  # the file is older than its log, so `first_date` is read from its contents
    uptime: float = 0  # of all runs together
    shift: float = 0  # how far deadlines have been moved in all
    unconfirmed: float = 0  # of the steps that were no leaps. Running uses it up.
    others: list[OtherDate] = []
    steps: list[Step] = []

    def run_for(self, seconds: float) -> None:
        self.date += seconds
        self.uptime += seconds
        self.unconfirmed = max(self.unconfirmed - seconds, 0)

    def step_to(self, date: float) -> float:
        """Gives how much time has passed unseen, if this date is right."""
        jump, self.date = Jump(self.date, date), date
        step = self._leap(jump) if jump.is_leap else Step(jump.before, date)
        if step.left_at is None:
            self.unconfirmed = max(self.unconfirmed + step.seconds, 0)
        if step.seconds > 0:
            self._add(step)
        return max(step.seconds, 0)

    def doubts(self, moment: float) -> bool:
        """Whether a leap leaves it open if this moment has come."""
        if self.date < moment:
            return any(other.behind < 0 for other in self.others)
        return any(self.date - other.behind < moment <= other.left_at + other.behind for other in self.others)

    def _leap(self, jump: Jump) -> Step:
        """Gives the step from the nearest other date, which is no leap if the clock is back at it."""
        if jump.before * 1000 >= YEAR_2000_MS:
            self.others.append(OtherDate(0, jump.before))
        for other in self.others:
            other.behind += jump.seconds
        step = Step(self.date, self.date)
        if resumed := next((other for other in self.others if abs(other.behind) <= OUTAGE_SECONDS), None):
            self.others.remove(resumed)
            step.start -= max(resumed.behind, 0)
            for other in self.others:
                other.behind -= step.seconds
        elif jump.seconds > 0 and (below := [other for other in self.others if other.behind > 0]):
            nearest = min(below, key=lambda other: other.behind)
            nearest.covers_gap = True
            step = Step(self.date - nearest.behind, self.date, nearest.left_at)
        del self.others[:-_MAX_OTHER_DATES]
        return step

    def _add(self, new: Step) -> None:
        for step in self.steps:
            if step.start < new.end and new.start < step.end:  # the clock has gone back on it
                step.end = new.start
        self.steps = [step for step in (*self.steps, new) if step.seconds > 0]
        for step in [step for step in self.steps if self._is_confirmed(step)]:
            self._believe(step)
        if len(self.steps) > _MAX_STEPS:
            self.steps.remove(min(self.steps, key=lambda step: step.seconds))

    def _is_confirmed(self, step: Step) -> bool:
        later = self.steps[self.steps.index(step) + 1 :]
        alike = [s for s in later if s.start >= step.end and s.seconds >= step.seconds / 2]
        return len(alike) >= _STEPS_THAT_CONFIRM

    def _believe(self, step: Step) -> None:
        self.steps.remove(step)
        if step.left_at is None:
            # Running may have used this step up already, and then what is left belongs to the others.
            of_others = sum(s.seconds for s in self.steps if s.left_at is None)
            self.unconfirmed = max(self.unconfirmed - step.seconds, min(self.unconfirmed, of_others))
        elif left := next((other for other in self.others if other.left_at == step.left_at), None):
            self.others.remove(left)
            for other in self.others:
                if other.covers_gap and other.behind > left.behind:
                    other.behind -= step.seconds
