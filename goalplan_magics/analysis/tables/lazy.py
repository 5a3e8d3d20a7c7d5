"""The limit on computing a lazy table for a query."""

MOST_BYTES = 2 * 10**9
TOO_LARGE = (
    f"the part that this query reads takes over {MOST_BYTES // 10**9} GB. "
    "Name fewer columns, filter it with WHERE, or query its files by their path"
)
