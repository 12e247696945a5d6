"""Reading a file off the event loop.

readers    one read, and the thread pools that run it
turns      sharing their threads between hubs and tokens
"""
