"""Copies of all that a value holds, which can be compared with it and put back into it."""
