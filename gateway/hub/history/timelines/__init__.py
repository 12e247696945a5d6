"""What a series did between its readings, which is what every statistic over time needs.

timeline    what others use
segments    its history in as few parts as will do: whole hours from their rollups, and readings elsewhere
kinds       whether it is a gauge, a counter or a state
holding     a gauge or a state holds its value
counters    a counter grows evenly, and may start again
replacements  where a merge has one meter take over from another
steps       what both come to: a value from one time to another
"""

from gateway.hub.history.timelines.timeline import Held, Subject, Timeline

__all__ = ["Held", "Subject", "Timeline"]
