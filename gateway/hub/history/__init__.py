"""Readings on disk. No other package knows how they lie there.

feature                  what the hub and its clients can ask
schema, store, loading   the tables, writing to them, and the latest values at a start
charts, queries, pages   reading: getHistory, users' SQL, and exports
known                    which imported readings are stored already
janitor, ageing          deleting, and which readings are old
unconverted, salvaging   putting right a file of format 1, and a damaged one
masking                  taking secrets out of stored text
"""

from gateway.hub.history.feature import History

__all__ = ["History"]
