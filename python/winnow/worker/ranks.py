"""This worker's place in a process group, under --ranks. Alone, every function here does nothing."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

from winnow.worker import native, protocol

_HOST = "127.0.0.1"
# The judge has the deadlines. A rank may be stopped for long, while another's kernel builds.
_PATIENCE = timedelta(days=1)


@dataclass
class Place:
    rank: int = 0
    size: int = 1
    listener: int | None = None
    # winnow's own messages stay off the GPU, and out of the group that the problem uses.
    control: Any = None


place = Place()


def listen() -> int:
    """Gives the port. Left to itself, PyTorch would listen on every interface."""
    listener = socket.create_server((_HOST, 0))
    port: int = listener.getsockname()[1]
    place.listener = listener.detach()
    return port


def join(device: torch.device, request: protocol.JoinRanks) -> protocol.Nothing:
    if not dist.is_available() or not (device.type == "cpu" or dist.is_nccl_available()):
        raise native.DeviceError(
            f"PyTorch {torch.__version__} was built without process groups for {device.type}"
        )
    place.rank, place.size = request["rank"], request["size"]
    _set_environment(device, request["port"], request["shared_gpu"])
    torch.set_num_threads(max(1, torch.get_num_threads() // place.size))
    try:
        with _silence():
            _form_groups(device, request["port"])
    except RuntimeError as error:
        raise native.DeviceError(f"the ranks cannot form a process group: {error}") from error
    return {}


def _form_groups(device: torch.device, port: int) -> None:
    store = dist.TCPStore(  # type: ignore[attr-defined]  # Exported only where it was built.
        _HOST, port, place.size, place.rank == 0, _PATIENCE, master_listen_fd=place.listener
    )
    dist.init_process_group(
        "gloo" if device.type == "cpu" else "nccl",
        timeout=_PATIENCE,
        world_size=place.size,
        rank=place.rank,
        store=store,
        device_id=device if device.type == "cuda" else None,
    )
    place.control = dist.new_group(backend="gloo", timeout=_PATIENCE)
    meet()  # The store's server thread has then seen every rank arrive.


@contextmanager
def _silence() -> Iterator[None]:
    """PyTorch's native code remarks on each connection, which would pass for the candidate's output."""
    kept = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    with open(os.devnull, "wb") as nowhere:
        for descriptor in kept:
            os.dup2(nowhere.fileno(), descriptor)
    try:
        yield
    finally:
        for descriptor, copy in kept.items():
            os.dup2(copy, descriptor)
            os.close(copy)


def _set_environment(device: torch.device, port: int, shared_gpu: bool) -> None:
    os.environ.update(
        RANK=str(place.rank),
        WORLD_SIZE=str(place.size),
        LOCAL_RANK=str(place.rank if device.type == "cpu" else device.index),
        MASTER_ADDR=_HOST,
        MASTER_PORT=str(port),
        GLOO_SOCKET_IFNAME="lo",
        NCCL_SOCKET_IFNAME="lo",
        NCCL_IB_DISABLE="1",
        TORCH_NCCL_ENABLE_MONITORING="0",  # It would take a stopped worker for one that hangs.
    )
    if shared_gpu:
        # NCCL refuses two ranks on one GPU of one host. As two hosts, they talk through sockets.
        os.environ["NCCL_HOSTID"] = f"winnow-rank-{place.rank}"


def largest(value: int) -> int:
    """Over all ranks. Whatever decides if the model is called must be the same on each."""
    if place.size == 1:
        return value
    shared = torch.tensor(value, dtype=torch.int64, device="cpu")
    try:
        dist.all_reduce(shared, dist.ReduceOp.MAX, place.control)
    except RuntimeError as error:
        raise native.DeviceError(f"another rank has gone: {error}") from error
    return int(shared)


def on_any(truth: bool) -> bool:
    return bool(largest(int(truth)))


def meet() -> None:
    largest(0)
