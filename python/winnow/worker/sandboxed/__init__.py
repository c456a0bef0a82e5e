"""Untrusted: shares its process with a candidate."""
