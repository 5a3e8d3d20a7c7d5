"""Charts of the ledger and the lab."""
