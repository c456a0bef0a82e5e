"""The code that runs inside the workers, beside PyTorch."""
