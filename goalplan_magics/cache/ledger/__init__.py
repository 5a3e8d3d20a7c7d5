"""The ledger: one row for each request, with its counts and cost."""
