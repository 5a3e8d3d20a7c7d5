"""Holding a goal's checks to what they meant when it began, and saying where that is in doubt."""
