"""The date by which an instance's sessions, messages and schedules fall due.

When the system's date is set, as it is soon after a Raspberry Pi boots, no time has passed and nothing
should expire. So this date runs on steadily, until it and every deadline can be moved in one step. A start
with a date that may be wrong is the same: the instance loads by the date that it stored last, and then moves.
"""

import copy
import math
import sqlite3
from collections.abc import Callable

import msgspec

from gateway.agents.clock.date_log import DateLog
from gateway.agents.clock.timers import InstanceClock
from gateway.storage import Database
from gateway.times import NOTICEABLE_JUMP_SECONDS, RESTART_SECONDS, Jump

SCHEMA = "CREATE TABLE IF NOT EXISTS agent_date (id INTEGER PRIMARY KEY, json TEXT NOT NULL)"

_SAVE_SECONDS = 60  # the stored date is at most this much older than the last commit
_SETTING_SECONDS = 3600  # a clock that is set this soon after a start may be making up for the outage
_STORED_TIMES = {
    "mqtt_sessions": "left_at",
    "mqtt_wills": "due_at",
    "mqtt_retained": "expires_at",
    "mqtt_messages": "expires_at",
    "mqtt_deliveries": "expires_at",
}
_EXPIRE_WITH_MESSAGES = """
    UPDATE mqtt_deliveries SET expires_at = (SELECT expires_at FROM mqtt_messages WHERE id = message)
    WHERE expires_at > (SELECT expires_at FROM mqtt_messages WHERE id = message)
"""
_NEXT_EXPIRY = """
    SELECT min(moment) FROM (
        SELECT min(expires_at) AS moment FROM mqtt_deliveries WHERE packet_id IS NULL AND expires_at > :now
        UNION ALL SELECT min(expires_at) FROM mqtt_retained WHERE expires_at > :now
    )
"""
_LAST_DATE = """
    SELECT max(moment) FROM (
        SELECT left_at AS moment FROM mqtt_sessions
        UNION ALL SELECT expires_at - :backlog FROM mqtt_deliveries
    ) WHERE moment <= :upto
"""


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


class StoredDate(SteadyDate):
    """Keeps its log in the instance's file. The log joins other commits, so an idle hub writes nothing."""

    def __init__(self, clock: InstanceClock, database: Database) -> None:
        super().__init__(clock)
        self.on_jump: list[Callable[[], object]] = []  # of the agent object, and so emptied by sleep
        self._database = database
        self._log = DateLog(date=self.time(), first_date=self.time())
        self._logged_at = clock.monotonic()
        self._saved: DateLog | None = None
        self._revision = 0
        self._resumed_at = -math.inf

    @property
    def log(self) -> DateLog:
        moment = self._clock.monotonic()
        self._log.run_for(moment - self._logged_at)
        self._logged_at = moment
        return self._log

    def unmoved(self) -> float:
        """A date that goes on through a short outage and never jumps, for deadlines that nobody moves."""
        return self.time() - self._log.shift

    def uptime(self) -> float:
        """The seconds that the instance has existed in a running gateway."""
        return self.log.uptime

    def resume(self, log: DateLog, *, is_stored: bool) -> bool:
        """Go on from an earlier run. True if the date must yet `catch_up`, once all deadlines are loaded."""
        now = self._clock.time()
        self._saved = copy.copy(log) if is_stored else None
        self._log, self._logged_at = log, self._clock.monotonic()
        if is_stored or log.is_estimated:
            self._resumed_at = self._logged_at
        outage = Jump(log.date, now)
        is_believed = not outage.is_leap and outage.seconds > -NOTICEABLE_JUMP_SECONDS
        log.step_to(now if is_believed else log.date + (RESTART_SECONDS if outage.seconds > 0 else 0))
        self._origin = log.date - self._logged_at
        self._database.before_commit(self._join_commit)
        return not is_believed

    def catch_up(self) -> Jump:
        jump, log = super().catch_up(), self.log
        passed = log.step_to(jump.after)
        if self._logged_at - self._resumed_at < _SETTING_SECONDS:
            jump = jump._replace(missed=passed)
        log.shift += jump.seconds
        for callback in self.on_jump:
            callback()
        return jump

    def save(self) -> None:
        """Unless the stored one is as good."""
        log, saved = self.log, self._saved
        if not saved or log.shift != saved.shift or log.date - saved.date >= _SAVE_SECONDS:
            json = msgspec.json.encode(log).decode()
            self._database.write("REPLACE INTO agent_date VALUES (0, ?)", (json,))
            self._saved = copy.copy(log)

    def _join_commit(self) -> None:
        self._database.before_commit(self._join_commit)
        if self._database.revision != self._revision:  # or else the batch has only read
            self._revision = self._database.revision
            self.save()
            self._database.revision = self._revision  # the log is a part of that change, not another


def read_log(file: sqlite3.Connection) -> DateLog | None:
    row = file.execute("SELECT json FROM agent_date").fetchone()
    return msgspec.json.decode(row[0], type=DateLog) if row else None


def last_broker_date(file: sqlite3.Connection, upto: float, backlog_seconds: float) -> float | None:
    """The latest date up to `upto` at which, by its sessions and messages, the broker was running."""
    moment: float | None = file.execute(_LAST_DATE, {"upto": upto, "backlog": backlog_seconds}).fetchone()[0]
    return moment


def next_expiry(file: sqlite3.Connection, now: float) -> float | None:
    """Of the queued and retained messages."""
    moment: float | None = file.execute(_NEXT_EXPIRY, {"now": now}).fetchone()[0]
    return moment


def move_stored_deadlines(database: Database, jump: Jump) -> None:
    for table, column in _STORED_TIMES.items():
        database.write(
            f"UPDATE {table} SET {column} = {column} + ? WHERE {column} < ?", (jump.seconds, jump.reach)
        )
    if jump.missed:  # an expiry that the sender chose counts it, so that no stale command acts
        for table in ("mqtt_retained", "mqtt_messages"):
            database.write(f"UPDATE {table} SET expires_at = expires_at - ? WHERE expires_at", (jump.missed,))
        database.write(_EXPIRE_WITH_MESSAGES)
