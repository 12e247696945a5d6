"""An instance's file as a snapshot and a stream of commits.

wal           a commit as the pages that it changed
commit_log    the fenced stream that accepts it
snapshots     whole files in the object store
versions      which of two copies has the longer history
"""
