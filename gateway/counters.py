"""What an instance has done so far. Plain numbers, because some are counted for every message."""

from bisect import bisect_left
from dataclasses import dataclass, field

COMMIT_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0)  # seconds


@dataclass(slots=True, eq=False)
class Counters:
    bytes_received: int = 0  # of MQTT packets
    bytes_sent: int = 0  # to any connection
    publishes_received: int = 0
    publishes_sent: int = 0
    calls: int = 0
    readings: int = 0
    failed_commits: int = 0
    commit_seconds: float = 0.0
    # Counted in the first bucket that holds their time.
    commits: list[int] = field(default_factory=lambda: [0] * (len(COMMIT_BUCKETS) + 1))

    def add_commit(self, seconds: float | None) -> None:
        if seconds is None:
            self.failed_commits += 1
            return
        self.commit_seconds += seconds
        self.commits[bisect_left(COMMIT_BUCKETS, seconds)] += 1
