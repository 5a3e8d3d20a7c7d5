"""Proof that work is what it seems: checks that cannot be bent, caveats, and Tidy's comparison."""
