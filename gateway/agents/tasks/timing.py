"""When a schedule is due, in Unix seconds."""

from datetime import datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from gateway.agents.tasks.task import Task, Timing
from gateway.errors import BadRequest
from gateway.limits import DAY
from gateway.times import Jump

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


def due_after_jump(task: Task, jump: Jump) -> float:
    """A wait keeps what is left of it, and a date stays a date."""
    delay = task.timing.delay_in_seconds if task.timing and not task.failures else None
    if delay is not None and task.due > jump.before + delay:  # set by the right date, before this boot
        return task.due
    if not task.timing or task.failures or task.timing.type in ("delayed", "interval"):
        return jump.moved(task.due)
    if task.timing.cron and jump.seconds < -_CORRECTION_SECONDS:
        return next_run(task.timing, jump.after)
    return task.due


def _zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise BadRequest(f"{name[:100]!r} is not a time zone, such as 'Europe/Berlin'") from None


def _is_between(seconds: object, least: float, most: float) -> bool:
    return isinstance(seconds, int | float) and not isinstance(seconds, bool) and least <= seconds <= most
