"""Histories for the disk figures, as lists of (sensor_id, metric, ts, value), ending a day or two ago."""

import random

from gateway.hub.series.readings import DAY_MS
from gateway.times import now_ms
from tests.bench.household import household

_STATES = ("idle", "heating", "cooling", "defrosting", "waiting for the door")


def friendly(devices=10, days=7, period=30):
    return list(household(devices, days, period, start=(now_ms() // DAY_MS - days - 1) * DAY_MS))


def long_floats(**size):
    """As from a device that works out a value and does not round it."""
    chance = random.Random(0)
    return [(*where, value + chance.random() / 100) for *where, value in friendly(**size)]


def texts(**size):
    """Four series in five stay in one of a few states for a while. The fifth seldom repeats itself."""
    return [
        (
            sensor,
            metric,
            ts,
            f"job {value} done" if metric == "energy" else _STATES[int(value) % len(_STATES)],
        )
        for sensor, metric, ts, value in friendly(**size)
    ]


def irregular(**size):
    """Each series reports at random moments, as one does that reports changes."""
    chance, last, readings = random.Random(0), {}, []
    for sensor, metric, ts, value in friendly(**size):
        gap = 1 + int(chance.expovariate(1 / 30_000))
        last[sensor, metric] = last.get((sensor, metric), ts) + gap
        readings.append((sensor, metric, last[sensor, metric], value))
    return sorted(readings, key=lambda reading: reading[2])
