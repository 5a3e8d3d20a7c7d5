"""Reading the user's variables, cells, files and databases for a model, without changing them."""
