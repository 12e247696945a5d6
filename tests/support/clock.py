"""Time that passes only when a test says so."""

import heapq
import itertools
import time


class _Timer:
    def __init__(self, callback):
        self.callback = callback

    def cancel(self):
        self.callback = None


class FakeTime:
    """Shared by the clocks of all instances, so that it carries on across a restart."""

    def __init__(self):
        self.now = time.time()
        self.timers = []
        self.order = itertools.count()

    def advance(self, seconds):
        end = self.now + seconds
        while self.timers and self.timers[0][0] <= end:
            due, _, clock, timer = heapq.heappop(self.timers)
            self.now = max(self.now, due)
            if timer.callback and not clock.stopped:
                clock.context.run(timer.callback)
        self.now = end


class FakeClock:
    def __init__(self, fake_time, context):
        self.fake_time = fake_time
        self.context = context
        self.stopped = False

    def time(self):
        return self.fake_time.now

    monotonic = time

    def call_later(self, seconds, callback):
        timer, shared = _Timer(callback), self.fake_time
        heapq.heappush(shared.timers, (shared.now + seconds, next(shared.order), self, timer))
        return timer

    def stop(self):
        self.stopped = True
