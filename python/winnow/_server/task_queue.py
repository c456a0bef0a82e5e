"""The one bounded queue of all routes. It lives on the event loop, and so needs no lock."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Awaitable, Callable
from http import HTTPStatus
from typing import Any, TypeVar

from winnow._server.metrics import Metrics
from winnow._server.refusal import Refusal

T = TypeVar("T")


class TaskQueue:
    def __init__(self, capacity: int, at_once: int, deadline: float, metrics: Metrics) -> None:
        self.capacity = capacity
        self.running = 0
        self.ended = 0
        self.deadline = deadline
        self._metrics = metrics
        self._turns = asyncio.Semaphore(at_once)
        self._tasks: set[asyncio.Task[Any]] = set()
        self._closed = False
        metrics.capacity.set(capacity)
        metrics.tasks.labels("waiting").set_function(lambda: self.waiting)
        metrics.tasks.labels("running").set_function(lambda: self.running)

    @property
    def waiting(self) -> int:
        return len(self._tasks) - self.running

    def require_room(self, count: int = 1) -> None:
        if self._closed:
            raise self.why_cancelled()
        if count > self.capacity:
            message = f"{count} tasks are more than the queue's {self.capacity} places"
            raise Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, message)
        if len(self._tasks) + count > self.capacity:
            message = f"the queue is full: {len(self._tasks)} of {self.capacity} places are taken"
            raise Refusal(HTTPStatus.TOO_MANY_REQUESTS, message)

    def start(self, work: Callable[[], Awaitable[T]]) -> asyncio.Task[T]:
        """The task has its place until it ends. At the deadline it raises a Refusal."""
        self.require_room()
        task = asyncio.create_task(self._within_deadline(work))
        self._tasks.add(task)
        task.add_done_callback(self._leave)
        return task

    async def run(self, work: Callable[[], Awaitable[T]]) -> T:
        """aiohttp cancels the handler of a client that leaves, and that cancels the work."""
        task = self.start(work)
        try:
            await asyncio.wait([task])
            return self.result_of(task)
        finally:
            task.cancel()

    def result_of(self, task: asyncio.Task[T]) -> T:
        if task.cancelled():
            raise self.why_cancelled()
        return task.result()

    def why_cancelled(self) -> Refusal:
        if self._closed:
            return Refusal(HTTPStatus.SERVICE_UNAVAILABLE, "the server is shutting down")
        return Refusal(HTTPStatus.CONFLICT, "the task was cancelled")

    def close(self) -> None:
        self._closed = True
        for task in self._tasks:
            task.cancel()

    async def _within_deadline(self, work: Callable[[], Awaitable[T]]) -> T:
        try:
            return await asyncio.wait_for(self._in_turn(work), self.deadline)
        except asyncio.TimeoutError:
            message = f"there was no result within the server's deadline of {self.deadline:g} s"
            raise Refusal(HTTPStatus.GATEWAY_TIMEOUT, message) from None

    async def _in_turn(self, work: Callable[[], Awaitable[T]]) -> T:
        admitted = time.monotonic()
        async with self._turns:
            self._metrics.wait_seconds.observe(time.monotonic() - admitted)
            self.running += 1
            try:
                with self._metrics.task_seconds.time():
                    return await work()
            finally:
                self.running -= 1

    def _leave(self, task: asyncio.Task[Any]) -> None:
        self._tasks.remove(task)
        self.ended += 1
        if task.cancelled():
            self._metrics.cancelled.inc()
