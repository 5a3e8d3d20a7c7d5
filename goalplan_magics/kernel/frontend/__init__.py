"""Talking to the page or editor that drives the kernel."""
