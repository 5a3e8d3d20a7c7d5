"""The agent's turn: reading a reply, running the code that it proposes, and stopping."""
