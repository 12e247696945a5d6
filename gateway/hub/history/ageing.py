"""The date by which readings grow old. A clock that leaps ahead by mistake must not erase the history."""

import math
from collections.abc import Callable

from gateway.limits import DAY
from gateway.storage import Database
from gateway.times import YEAR_2020_MS

SCHEMA = "CREATE TABLE IF NOT EXISTS retention_date (id INTEGER PRIMARY KEY, ts INTEGER NOT NULL)"

_PACE = 2  # times that of real time, at most
_PROOF_SECONDS = 7 * DAY  # a date that stays ahead for this long is right


class RetentionDate:
    """Follows the system's date at a limited pace, from where it was last stored. It outlasts sleep."""

    def __init__(self, database: Database, monotonic: Callable[[], float]) -> None:
        self._database = database
        self._monotonic = monotonic
        rows = database.sql("SELECT ts FROM retention_date")
        self._date: int | None = rows[0]["ts"] if rows else None
        self._read_at = monotonic()
        self._lagging_since = math.inf
        self._saved_revision = database.revision if rows else None

    def read(self, now: int) -> int:
        moment = self._monotonic()
        elapsed, self._read_at = moment - self._read_at, moment
        if now < YEAR_2020_MS:
            return now
        paced = now if self._date is None else self._date + int(_PACE * elapsed * 1000)
        self._lagging_since = min(self._lagging_since, moment) if paced < now else math.inf
        believed = now if moment - self._lagging_since > _PROOF_SECONDS else min(now, paced)
        self._date = max(believed, self._date or 0)
        if self._database.revision != self._saved_revision:  # an idle hub writes nothing
            self._database.write("REPLACE INTO retention_date VALUES (0, ?)", (self._date,))
            self._saved_revision = self._database.revision
        return believed
