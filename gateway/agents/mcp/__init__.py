"""An agent as a client of MCP servers.

api         what an agent's author sees
servers     an instance's servers: stored, listed and broadcast
server      one server's state, and reconnecting to it
session     one connection, through the `mcp` package
http        the HTTP client under that
offer       what a server offers
target      where a server is, and which parts of that are secret
"""
