"""Says whether a kernel is right, how fast it is and what limits it."""
