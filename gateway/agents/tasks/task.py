"""One stored call, and what an agent is shown of it."""

import secrets
from typing import Any, Literal

import msgspec
from msgspec import Struct, field

from gateway.errors import BadRequest
from gateway.limits import DAY

ScheduleType = Literal["delayed", "scheduled", "cron", "interval"]


class Retry(Struct, frozen=True):
    """How often a failing task is tried in all. The pause doubles from the first to the longest."""

    attempts: int = 3
    first_seconds: float = 0.1
    longest_seconds: float = 3.0

    def __post_init__(self) -> None:
        if not isinstance(self.attempts, int) or self.attempts < 1:
            raise BadRequest("Retry needs a whole number of attempts, at least 1")
        if not 0 < self.first_seconds <= self.longest_seconds <= 30 * DAY:
            raise BadRequest("Retry needs 0 < first_seconds <= longest_seconds <= 30 days")

    def pause_after(self, failures: int) -> float:
        return min(self.first_seconds * (1 << min(failures - 1, 64)), self.longest_seconds)


class Timing(Struct, frozen=True, omit_defaults=True):
    """How a schedule was asked for."""

    type: ScheduleType
    delay_in_seconds: float | None = None
    interval_seconds: float | None = None
    cron: str | None = None
    timezone: str | None = None

    @property
    def repeats(self) -> bool:
        return self.type in ("cron", "interval")


class Schedule(Struct, frozen=True, rename="camel", omit_defaults=True):
    id: str
    callback: str
    payload: Any
    time: int  # of the next run, in Unix seconds
    type: ScheduleType
    delay_in_seconds: float | None = None
    interval_seconds: float | None = None
    cron: str | None = None
    timezone: str | None = None


class Original(Struct, frozen=True):
    """When a task was due before the clock jumped, and the date that the clock jumped from."""

    due: float
    date: float


class Task(Struct, kw_only=True):
    """Has a `timing` if it is a schedule, and otherwise a `queue`."""

    id: str = field(default_factory=lambda: secrets.token_hex(8))
    callback: str
    payload: str  # JSON, so that each attempt gets a copy, and the same one as after a restart
    retry: Retry
    timing: Timing | None = None
    queue: str | None = None
    due: float = 0.0
    failures: int = 0
    original: Original | None = None  # until it next runs, in case the clock comes back

    def as_schedule(self) -> Schedule:
        assert self.timing
        payload = msgspec.json.decode(self.payload)
        return Schedule(self.id, self.callback, payload, int(self.due), **msgspec.structs.asdict(self.timing))
