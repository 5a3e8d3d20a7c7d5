"""The session, and one function for each thing that a user can do."""
