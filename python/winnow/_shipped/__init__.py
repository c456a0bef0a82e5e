"""What runs an exported kernel. `winnow export` copies these files into each package, so they need PyTorch alone."""
