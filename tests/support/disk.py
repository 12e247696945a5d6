"""A disk that takes as long as the test likes."""

import threading
from contextlib import contextmanager


@contextmanager
def stalled_disk(database):
    """Commits that start inside the block finish only after it."""
    resumed, writer = threading.Event(), database._writer
    commit = writer.commit
    writer.commit = lambda: (resumed.wait(), commit())
    try:
        yield
    finally:
        del writer.commit
        resumed.set()
