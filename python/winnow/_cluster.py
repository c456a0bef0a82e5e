"""The tools on a Ray cluster: one actor for each GPU, with its own judge and sandbox.

A call is whole in itself and runs on one actor, so reference and candidate meet on one GPU, and a call whose
node has died is simply made again on another.
"""

from __future__ import annotations

import asyncio
import logging
import os
import threading
import time
from dataclasses import dataclass
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from winnow import _core
from winnow._engine import Engine
from winnow.errors import Cancelled, InfrastructureError, UsageError

START_SECONDS = 60  # For the first actors. Those that take longer join later.
PATIENCE_SECONDS = 600  # For a device, while the cluster has none.
SCAN_SECONDS = 2  # Between two looks for new nodes.
POLL_SECONDS = 0.1
MOST_LOSSES = 5  # Of one call, which may be what brings the nodes down.
SERIES_KEPT = 10_000
THREADS = "OMP_NUM_THREADS"


class Worker:
    def __init__(self, threads: str | None, confinement: bytes) -> None:
        # Ray sets the variable to 1 for an actor that reserves no core. Times must be those of a local run.
        if threads:
            os.environ[THREADS] = threads
        elif os.environ.get(THREADS) == "1":
            del os.environ[THREADS]
        self._engine = Engine.local(1, confinement)

    async def ready(self) -> None:
        pass

    async def call(self, request: bytes) -> bytes:
        return await asyncio.wrap_future(self._engine.submit(lambda send: send(request, False)))


@dataclass(eq=False)
class Device:
    actor: Any
    starting: Any  # The answer to ready(), until it has come.
    calls: int = 0


def _has_come(answer: Any, seconds: float) -> bool:
    return bool(ray.wait([answer], timeout=seconds)[0])


def _stop_if_cancelled() -> None:
    if _core.cancelled():
        raise Cancelled("interrupted")


class Cluster:
    """ClusterTools, in src/bindings/python_host.cpp, calls this from many threads."""

    def __init__(self, address: str, device: str, confinement: bytes) -> None:
        if not ray.is_initialized():
            try:
                ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
            except (OSError, ValueError, RuntimeError) as error:
                raise InfrastructureError(f"cannot join the Ray cluster at {address}: {error}") from None
        has_gpus = ray.cluster_resources().get("GPU", 0) >= 1
        if device == "cuda" and not has_gpus:
            raise InfrastructureError(f"the Ray cluster at {address} has no GPU")
        self.on_gpus = has_gpus and device != "cpu"
        self._confinement = confinement
        self._lock = threading.Lock()
        self._devices: dict[tuple[str, int], Device] = {}  # By node and number.
        self._homes: dict[bytes, Device] = {}  # By series.
        self._next_scan = 0.0
        self._start_failure = ""

        self._start_actors()
        ends = time.monotonic() + START_SECONDS
        for each in self._devices.values():
            while not _has_come(each.starting, POLL_SECONDS) and time.monotonic() < ends:
                _stop_if_cancelled()
        self._note_arrivals()
        if not self._devices:
            raise InfrastructureError(f"winnow does not start on any node: {self._start_failure}")

    def devices(self) -> int:
        return max(1, len(self._devices))

    def call(self, request: bytes, series: bytes) -> bytes:
        loss = ""
        for _ in range(MOST_LOSSES):
            device = self._take(series)
            try:
                return self._ask(device, request)
            except RayTaskError as error:
                kind = UsageError if isinstance(error.cause, UsageError) else InfrastructureError
                raise kind(str(error.cause)) from None
            except RayError as error:
                loss = str(error)
                with self._lock:
                    self._drop(device)
            finally:
                with self._lock:
                    device.calls -= 1
        raise InfrastructureError(f"{MOST_LOSSES} nodes were lost in one call: {loss}")

    def close(self) -> None:
        with self._lock:
            if ray.is_initialized():
                for device in list(self._devices.values()):
                    self._drop(device)

    @staticmethod
    def _ask(device: Device, request: bytes) -> bytes:
        answer = device.actor.call.remote(request)
        while not _has_come(answer, POLL_SECONDS):
            if _core.cancelled():
                ray.cancel(answer)
                raise Cancelled("interrupted")
        result: bytes = ray.get(answer)
        return result

    def _take(self, series: bytes) -> Device:
        ends = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < ends:
            _stop_if_cancelled()
            with self._lock:
                self._start_actors()
                self._note_arrivals()
                if ready := [each for each in self._devices.values() if each.starting is None]:
                    return self._choose(ready, series)
            time.sleep(POLL_SECONDS)
        raise InfrastructureError(f"the Ray cluster has no free device. {self._start_failure}")

    def _choose(self, ready: list[Device], series: bytes) -> Device:
        device = self._homes.pop(series, None)
        if device is None or device not in ready:
            # Between its calls a series is idle, so ties go to the device that was chosen longest ago.
            device = min(ready, key=lambda each: each.calls)
            place = next(place for place, each in self._devices.items() if each is device)
            self._devices[place] = self._devices.pop(place)
        if series:
            self._homes[series] = device
        if len(self._homes) > SERIES_KEPT:
            del self._homes[next(iter(self._homes))]
        device.calls += 1
        return device

    def _start_actors(self) -> None:
        """For nodes that are new, and in place of actors that have died."""
        if time.monotonic() < self._next_scan:
            return
        self._next_scan = time.monotonic() + SCAN_SECONDS
        for node in ray.nodes():
            resources = node["Resources"] if node["Alive"] else {}
            count = resources.get("GPU", 0) if self.on_gpus else min(1, resources.get("CPU", 0))
            for number in range(int(count)):
                if (node["NodeID"], number) not in self._devices:
                    self._devices[node["NodeID"], number] = self._start_actor(node["NodeID"])

    def _start_actor(self, node: str) -> Device:
        worker: Any = ray.remote(Worker)
        actor = worker.options(
            num_cpus=0,
            num_gpus=int(self.on_gpus),
            scheduling_strategy=NodeAffinitySchedulingStrategy(node, soft=False),
        ).remote(os.environ.get(THREADS), self._confinement)
        return Device(actor, actor.ready.remote())

    def _note_arrivals(self) -> None:
        for device in list(self._devices.values()):
            if device.starting is not None and _has_come(device.starting, 0):
                try:
                    ray.get(device.starting)
                    device.starting = None
                except RayError as error:
                    self._start_failure = str(error)
                    self._drop(device)

    def _drop(self, device: Device) -> None:
        ray.kill(device.actor)
        self._devices = {place: each for place, each in self._devices.items() if each is not device}
