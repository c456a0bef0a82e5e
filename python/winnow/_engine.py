"""Runs the native tools on threads, so that a call can be waited for, cancelled or given a deadline."""

from __future__ import annotations

import importlib.util
import math
import os
import sys
import threading
import time
import weakref
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, TypeVar

from winnow import _core
from winnow._requests import PACKAGE
from winnow.errors import Cancelled, DeadlineExceeded, UsageError

if TYPE_CHECKING:
    from winnow._cluster import Cluster

T = TypeVar("T")

# Sends one request to the tools. The flag is `remember` of _core.call.
Send = Callable[[bytes, bool], bytes]

# More than a judge has places for live candidates, so that it is never left waiting for one.
THREADS_PER_DEVICE = 32
TOO_LATE = "the deadline passed before there was a result"


class Call(Future[T]):
    """A future that can be cancelled while it runs, too."""

    def __init__(self) -> None:
        super().__init__()
        self.stop = _core.new_stop()

    def cancel(self) -> bool:
        _core.request_stop(self.stop)
        return super().cancel()


def wait_for(call: Future[T]) -> T:
    """Its result. Ctrl-C ends the work as well as the wait."""
    try:
        return call.result()
    finally:
        call.cancel()


class Expiry:
    """Takes work out of the queue at its deadline. Work that has begun watches the time itself."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._waiting: dict[Future[Any], float] = {}

    def watch(self, work: Future[Any], ends: float) -> None:
        with self._lock:
            if not self._waiting:
                threading.Thread(target=self._expire, name="winnow deadlines", daemon=True).start()
            self._waiting[work] = ends

    def _expire(self) -> None:
        idle = False
        while not idle:
            time.sleep(0.05)
            now = time.monotonic()
            with self._lock:
                due = [work for work, ends in self._waiting.items() if ends <= now or work.done()]
                for work in due:
                    del self._waiting[work]
                idle = not self._waiting
            for work in due:
                work.cancel()


class Engine:
    def __init__(self, library: _core.Library, devices: int) -> None:
        self._library = library
        self._owner = os.getpid()
        self._threads = ThreadPoolExecutor(THREADS_PER_DEVICE * devices, "winnow")
        self._lock = threading.Lock()
        self._calls: weakref.WeakSet[Future[Any]] = weakref.WeakSet()
        self._close_library = weakref.finalize(self, _core.close, library)
        self._expiry = Expiry()
        self._closed = False

    @classmethod
    def local(cls, devices: int, confinement: bytes = b"null") -> Engine:
        return cls(_core.open_local(os.fsencode(sys.executable), os.fsencode(PACKAGE), confinement), devices)

    def submit(self, work: Callable[[Send], T], deadline: float | None = None) -> Future[T]:
        if os.getpid() != self._owner:
            raise UsageError("a judge cannot be used after a fork; make a new one in this process")
        if deadline is not None and math.isnan(deadline):
            raise UsageError("deadline must be a number of seconds")
        ends = math.inf if deadline is None else time.monotonic() + deadline
        call: Call[T] = Call()

        def send(request: bytes, remember: bool) -> bytes:
            try:
                if call.cancelled() or time.monotonic() >= ends:
                    raise Cancelled("interrupted")
                return _core.call(self._library, request, remember, call.stop, ends - time.monotonic())
            except Cancelled:
                if time.monotonic() < ends:
                    raise
                raise DeadlineExceeded(TOO_LATE) from None

        with self._lock:
            if self._closed:
                raise UsageError("this judge is closed")
            self._calls.add(call)
            running = self._threads.submit(work, send)
        running.add_done_callback(lambda done: _hand_over(done, call))
        if deadline is not None:
            self._expiry.watch(running, ends)
        return call

    def keep_record(self, store: str | os.PathLike[str]) -> None:
        _core.keep_record(self._library, os.fsencode(store))

    def forget(self, series: str) -> None:
        _core.forget(self._library, series)

    def close(self) -> None:
        if os.getpid() != self._owner:
            return
        with self._lock:
            self._closed = True
            calls = list(self._calls)
        for call in calls:
            call.cancel()
        self._threads.shutdown()
        self._close_library()


def _hand_over(done: Future[T], call: Future[T]) -> None:
    # A call counts as pending until now, which is what lets its owner cancel it at any time.
    if not call.set_running_or_notify_cancel():
        return
    if done.cancelled():
        call.set_exception(DeadlineExceeded(TOO_LATE))
    elif (error := done.exception()) is None:
        call.set_result(done.result())
    else:
        call.set_exception(error)


def join_cluster(address: str, device: str, confinement: bytes) -> Cluster:
    """For the native core."""
    if importlib.util.find_spec("ray") is None:
        raise UsageError("Ray is not installed: pip install 'winnow-kernels[ray]'")
    from winnow._cluster import Cluster

    return Cluster(address, device, confinement)
