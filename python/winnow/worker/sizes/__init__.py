"""Trusted: reads and measures a problem for --set and --fit."""
