"""The date by which an instance's sessions, messages and schedules fall due.

When the system's date is set, as it is soon after a Raspberry Pi boots, no time has passed and nothing
should expire. So this date runs on steadily, until it and every deadline can be moved in one step.
"""

from gateway.agents.clock import InstanceClock
from gateway.storage import Database
from gateway.times import NOTICEABLE_JUMP_SECONDS, Jump

_STORED_TIMES = {
    "mqtt_sessions": "left_at",
    "mqtt_wills": "due_at",
    "mqtt_retained": "expires_at",
    "mqtt_messages": "expires_at",
    "mqtt_deliveries": "expires_at",
}


class SteadyDate:
    def __init__(self, clock: InstanceClock) -> None:
        self._clock = clock
        self._origin = clock.time() - clock.monotonic()

    def time(self) -> float:
        """In Unix seconds."""
        return self._origin + self._clock.monotonic()

    @property
    def has_fallen_out(self) -> bool:
        return abs(self._clock.time() - self.time()) >= NOTICEABLE_JUMP_SECONDS

    def catch_up(self) -> Jump:
        jump = Jump(self.time(), self._clock.time())
        self._origin += jump.seconds
        return jump


def move_stored_deadlines(database: Database, jump: Jump) -> None:
    for table, column in _STORED_TIMES.items():
        database.write(
            f"UPDATE {table} SET {column} = {column} + ? WHERE {column} < ?", (jump.seconds, jump.reach)
        )
