"""An agent as a client of MCP servers."""
