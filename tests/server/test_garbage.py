import gc
import sys
import weakref

from gateway.server import garbage


class Cycle:
    def __init__(self):
        self.itself = self


def test_what_survives_a_slow_collection_is_passed_over_until_memory_has_grown(monkeypatch):
    monkeypatch.setattr(garbage, "SLOW_SECONDS", -1)
    cycle = Cycle()
    reference = weakref.ref(cycle)
    gc.callbacks.append(policy := garbage.ShortCollections())
    try:
        gc.collect()
        del cycle
        gc.collect()
        assert reference()

        blocks = sys.getallocatedblocks()
        monkeypatch.setattr(sys, "getallocatedblocks", lambda: 2 * blocks)
        gc.collect()
        assert reference(), "it may be only for a moment"
        monkeypatch.setattr(garbage, "GROWN_SECONDS", 0)
        gc.collect()
        assert reference() is None
    finally:
        gc.callbacks.remove(policy)
        gc.unfreeze()
