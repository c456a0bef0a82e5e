"""Trusted: runs the problem, and holds the expected outputs."""
