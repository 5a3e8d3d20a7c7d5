"""Running checks with pinned imports, and finding caveats."""
