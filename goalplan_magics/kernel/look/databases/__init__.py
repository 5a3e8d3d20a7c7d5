"""Looks at databases: the user's connections, and SQLite and DuckDB files."""
