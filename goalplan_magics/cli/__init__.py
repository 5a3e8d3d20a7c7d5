"""The `goalplan` command."""
