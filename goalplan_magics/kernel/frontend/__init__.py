"""What the kernel knows of the page or editor that drives it."""
