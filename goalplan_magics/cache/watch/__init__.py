"""`watch(client)`: a ledger of the requests of a user's own client."""
