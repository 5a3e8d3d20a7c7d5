"""What the user sees. Each view reads the event stream, and draws both HTML and plain text."""
