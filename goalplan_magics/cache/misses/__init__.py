"""Finding why a request missed the cache."""
