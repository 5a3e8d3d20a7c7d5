"""Snapshots of the variables, what code changed in them, and putting them back."""
