"""What the user sees and clicks. Each view reads the event stream, and draws HTML and text."""
