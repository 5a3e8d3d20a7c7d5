"""Plans, goals and kept work, drawn as HTML and as text."""
