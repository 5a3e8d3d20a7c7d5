"""Looking at live objects without running the user's code or importing their libraries."""
