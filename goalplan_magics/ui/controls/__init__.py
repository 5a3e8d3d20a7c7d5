"""Buttons, ticks, text boxes and questions."""
