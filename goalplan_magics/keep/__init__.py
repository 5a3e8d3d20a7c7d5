"""Keeping the work: kept parts in cells, plain cells, export and its verification."""
