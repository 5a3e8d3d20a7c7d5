"""Reading the notebook without changing it: variables, the user's cells, conventions."""
