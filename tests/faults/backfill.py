"""A logger that uploads enough old readings to be packed, some of them late, and a model of their history."""

import asyncio
import itertools
from collections import Counter, defaultdict, deque

from gateway.hub.history.layout import DAY, FINEST, WIDTHS
from gateway.times import now_ms

BACKFILLED_HUB = "backfilled"
KEPT = ("kept/0", "kept/1", "kept/2", "kept/3")
EXPIRING = ("expiring/0", "expiring/1")
RETENTION = '[[retention.rules]]\nsensor = "expiring/#"\nraw_days = 1\n'
_STEP_MS = 15_000
# Each changes with a commit that moves readings.
PROGRESS = {
    "packing the journal": "SELECT total(packed_to) FROM series",
    "packing late readings": """SELECT count(*) FROM readings_by_chunk
        WHERE sensor_id = 'kept/0' AND ts % 2 AND chunk_start < chunk_end""",
    "retention": "SELECT (SELECT count(*) FROM buckets WHERE sealed), (SELECT count(*) FROM sealed_chunks)",
}


class Backfill:
    """A batch is five whole minutes, as retention takes no more into those that it has summed.

    A reading is a sensor, a time and a value. Only a late one has an odd time.
    """

    def __init__(self, chance, batches_late=40):
        self.acknowledged = []
        self.unanswered = []
        self._chance = chance
        self._starts = itertools.count((now_ms() // DAY - 1_000) * DAY - 10 * FINEST, FINEST)
        self._held_back = deque([[]] * batches_late)

    def next_batch(self):
        """The last again, if it had no answer."""
        if not self.unanswered:
            start = next(self._starts)
            times = range(start, start + FINEST, _STEP_MS)
            self._held_back.append(self._measure(KEPT, [ts + 1 for ts in times[::4]]))
            self.unanswered = self._measure(KEPT + EXPIRING, times) + self._held_back.popleft()
        return self.unanswered

    def acknowledge(self):
        self.acknowledged += self.unanswered
        self.unanswered = []

    async def live(self, web):
        """Until the gateway is killed."""
        while True:
            batch = [
                {"sensorId": sensor, "ts": ts, "value": value} for sensor, ts, value in self.next_batch()
            ]
            await web.result("reportReadings", batch)
            self.acknowledge()
            await asyncio.sleep(0.05)

    def faults(self, rows):
        """`rows` runs a query. An unanswered batch may be stored, but only whole."""
        stored = Counter(rows("SELECT sensor_id, ts, value FROM readings"))
        sent = self.acknowledged + (self.unanswered if stored.keys() & self.unanswered else [])
        rollups = rows("SELECT sensor_id, width, ts, min, max, round(mean * count, 2), count FROM rollups")
        faults = {
            "readings that are missing": [each for each in sent if each[0] in KEPT and each not in stored],
            "readings that are doubled or changed": list(stored - Counter(sent)),
            "rollups that are wrong": list(Counter(rollups).items() ^ Counter(_rollups(sent)).items()),
        }
        return [f"{len(found)} {name}, such as {min(found)}" for name, found in faults.items() if found]

    def _measure(self, sensors, times):
        return [(sensor, ts, self._chance.randrange(400) / 4) for ts in times for sensor in sensors]


def _rollups(readings):
    buckets = defaultdict(list)
    for sensor, ts, value in readings:
        for width in WIDTHS:
            buckets[sensor, width, ts - ts % width].append(value)
    return [(*key, min(values), max(values), sum(values), len(values)) for key, values in buckets.items()]
