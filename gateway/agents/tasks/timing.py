"""When a schedule is due, in Unix seconds."""

from datetime import datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from gateway.agents.tasks.task import Original, Task, Timing
from gateway.errors import BadRequest
from gateway.limits import DAY
from gateway.times import OUTAGE_SECONDS, RESTART_SECONDS, YEAR_2020_MS, Jump

MAX_DELAY_SECONDS = 100 * 365 * DAY
MIN_INTERVAL_SECONDS = 0.01
MAX_INTERVAL_SECONDS = 30 * DAY
_CORRECTION_SECONDS = 3 * 60 * 60  # after a smaller step back, a cron waits rather than runs twice


def read_when(when: float | datetime | str, timezone: str | None, now: float) -> tuple[Timing, float]:
    """What kind of schedule this asks for, and the time of its first run."""
    if isinstance(when, str):
        timing = Timing("cron", cron=" ".join(when.split()), timezone=timezone or "UTC")
        return timing, next_run(timing, now)
    if timezone is not None:
        raise BadRequest("A time zone goes only with a cron expression")
    if isinstance(when, datetime):
        if when.utcoffset() is None:
            raise BadRequest("The date has no time zone: give it a tzinfo")
        return Timing("scheduled"), when.timestamp()
    if not _is_between(when, 0, MAX_DELAY_SECONDS):
        raise BadRequest(f"Cannot schedule for {when!r}: give seconds from 0 to 100 years, a date or a cron")
    return Timing("delayed", delay_in_seconds=when), now + when


def read_interval(seconds: float, now: float) -> tuple[Timing, float]:
    if not _is_between(seconds, MIN_INTERVAL_SECONDS, MAX_INTERVAL_SECONDS):
        raise BadRequest(f"An interval is from {MIN_INTERVAL_SECONDS} seconds to 30 days, not {seconds!r}")
    return Timing("interval", interval_seconds=seconds), now + seconds


def next_run(timing: Timing, now: float) -> float:
    """Of a schedule that repeats."""
    if timing.interval_seconds:
        return now + timing.interval_seconds
    from cronsim import CronSim, CronSimError

    assert timing.cron is not None and timing.timezone
    try:
        runs = CronSim(timing.cron, datetime.fromtimestamp(now, _zone(timing.timezone)))
        # In the hour that a clock change repeats, the next time on the wall can lie in the past.
        return next(run.timestamp() for run in runs if run.timestamp() > now)
    except CronSimError as error:
        raise BadRequest(f"{timing.cron[:100]!r} is not a cron expression: {error}") from None
    except StopIteration:
        raise BadRequest(f"The cron expression {timing.cron[:100]!r} is never due") from None


def follow_jump(task: Task, jump: Jump, *, was_running: bool) -> None:
    """A wait keeps what is left of it, and a date stays a date. A wrong date uses up no single run.

    Across a stop, nobody knows what is left of a wait, so it is a date unless the clock has gone back.
    """
    timing, left = task.timing, task.due - jump.before
    is_wait = not timing or task.failures > 0 or timing.type in ("delayed", "interval")
    if task.original and _comes_back(jump, task.original.date):
        task.due, task.original = task.original.due, None
    elif not task.original and not (is_wait and was_running):
        task.original = Original(task.due, jump.before)
        task.due = _due_after(task, jump, is_wait and jump.seconds < 0)
    else:
        task.due = _due_after(task, jump, is_wait and (was_running or jump.seconds < 0))
    if timing and not timing.repeats and jump.after - task.due > OUTAGE_SECONDS:
        task.original = task.original or Original(task.due, jump.before)
        task.due = jump.after + min(max(left, 0), OUTAGE_SECONDS)


def due_at_start(task: Task, now: float) -> float:
    """A schedule that repeats may have been put far ahead by a wrong date, in a file with no stored date."""
    timing = task.timing
    if timing and timing.interval_seconds:
        return min(task.due, next_run(timing, now))
    if not timing or not timing.cron or task.failures or now * 1000 < YEAR_2020_MS:
        return task.due
    return next_run(timing, now) if task.due > next_run(timing, now + _CORRECTION_SECONDS) else task.due


def _due_after(task: Task, jump: Jump, keeps_time_left: bool) -> float:
    if keeps_time_left:
        return jump.moved(task.due)
    if task.timing and task.timing.cron and jump.seconds < -_CORRECTION_SECONDS:
        return next_run(task.timing, jump.after)
    if task.timing and task.timing.type == "scheduled" and task.original:
        return task.original.due
    return task.due


def _comes_back(jump: Jump, date: float) -> bool:
    """Whether the jump takes back most of the one that left this date."""
    is_nearer = jump.before < date or jump.after - date < (jump.before - date) / 2
    return is_nearer and jump.after >= date - 2 * RESTART_SECONDS


def _zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise BadRequest(f"{name[:100]!r} is not a time zone, such as 'Europe/Berlin'") from None


def _is_between(seconds: object, least: float, most: float) -> bool:
    return isinstance(seconds, int | float) and not isinstance(seconds, bool) and least <= seconds <= most
