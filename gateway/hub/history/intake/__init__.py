"""Taking readings in. This is the path of every message.

store     readings into the next commit, and the series that they belong to
journal   those that are not packed yet, on disk and in memory
repeats   which of them the hub holds already
loading   the series and their latest values, at a start
"""
