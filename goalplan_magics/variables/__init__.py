"""The one service that reads, digests, copies, compares and puts back the user's variables."""
