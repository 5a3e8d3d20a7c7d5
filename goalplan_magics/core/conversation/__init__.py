"""The append-only conversation: its messages, the fixed prompts, and sending a request."""
