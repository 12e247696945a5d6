"""What an instance has done so far. Plain numbers, because some are counted for every message."""

from bisect import bisect_left

COMMIT_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0)  # seconds


class Counters:
    __slots__ = (
        "bytes_received",
        "bytes_sent",
        "calls",
        "commit_seconds",
        "commits",
        "failed_commits",
        "publishes_received",
        "publishes_sent",
        "readings",
    )

    def __init__(self) -> None:
        self.bytes_received = 0  # of MQTT packets
        self.bytes_sent = 0  # to any connection
        self.publishes_received = 0
        self.publishes_sent = 0
        self.calls = 0
        self.readings = 0
        self.failed_commits = 0
        self.commit_seconds = 0.0
        self.commits = [0] * (len(COMMIT_BUCKETS) + 1)  # by the first bucket that holds their time

    def add_commit(self, seconds: float | None) -> None:
        if seconds is None:
            self.failed_commits += 1
            return
        self.commit_seconds += seconds
        self.commits[bisect_left(COMMIT_BUCKETS, seconds)] += 1
