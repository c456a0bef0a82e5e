"""Stands in for the module of this name that PopcornBench's problems import from kernelbench."""

import torch
from torch import distributed

device_type = "cpu"  # That on which the kernel was verified.


def default_device() -> torch.device:
    is_gpu = device_type == "cuda" and torch.cuda.is_available()
    return torch.device("cuda", torch.cuda.current_device()) if is_gpu else torch.device("cpu")


def maybe_init_process_group() -> None:
    """That is for the program which uses the package."""


def _has_group() -> bool:
    return distributed.is_available() and distributed.is_initialized()


def get_world_size() -> int:
    return distributed.get_world_size() if _has_group() else 1


def get_rank() -> int:
    return distributed.get_rank() if _has_group() else 0


def is_distributed_run() -> bool:
    return get_world_size() > 1
