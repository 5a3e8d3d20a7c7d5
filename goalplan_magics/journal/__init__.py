"""A scope's state on disk, to outlive a restart."""
