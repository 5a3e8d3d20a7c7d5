"""What a piece of code reads and changes."""
