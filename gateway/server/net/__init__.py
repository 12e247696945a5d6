"""Connections, before any protocol of ours is spoken on them.

acceptor                   listening sockets
admission                  limits on connections, and which to close when one is reached
certificates               the TLS files
proxies, origins           trusted proxies, and other sites' pages
sockets                    the interface that connections read and write, and TCP behind it
websocket, frames          WebSocket behind the same interface
aiohttp_private            the undocumented parts of aiohttp that those need
"""
