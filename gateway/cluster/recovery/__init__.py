"""Putting back the commits that NATS loses in a power cut.

members      the data folders that may hold such commits, and the wait for them
copies       a node's own files, put back into the stream
procedure    each node's part, step by step
diverged     the readings of a copy that came back too late
"""
