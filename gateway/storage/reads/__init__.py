"""Reading a file off the event loop.

readers      the thread pools
turns        sharing their threads between hubs and tokens
attempt      one read, which can be timed and interrupted
log_limit    pausing reads, so that SQLite can reset a log that has grown
"""
