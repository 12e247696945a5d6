"""Readings on disk. No other package knows how they lie there.

feature                    what the hub and its clients can ask
schema, views, layout      the tables, the documented views over them, and their measures of time
store, journal, repeats    taking readings in
packer, chunks/, rollups   packing them, and summing them
scans, columns, arrays     reading them back as arrays
charts, queries, exports   getHistory, users' SQL, and downloads
loading                    the latest values, at a start
rewriting                  changing what is packed
editor, moves              deleting a range, restoring it, and merging two series
replacing                  putting a formula's results in place of a span
janitor, ageing, sealed    deleting, which readings are old, and the rollups that outlast them
upgrade, salvaging         putting right a file of format 1, and a damaged one
masking                    taking secrets out of stored values
"""

from gateway.hub.history.feature import History

__all__ = ["History"]
