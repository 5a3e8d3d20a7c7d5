"""Reading a goal, working on it turn by turn, and judging it."""
