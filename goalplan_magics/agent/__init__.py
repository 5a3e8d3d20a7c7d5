"""The agent: its conversation, its reply formats, its tools and its turn."""
