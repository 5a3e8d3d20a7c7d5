"""MCP servers' tools as Python functions. The SDK is imported when a server is first used."""
