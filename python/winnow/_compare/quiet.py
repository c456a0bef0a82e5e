"""Keeps winnow's judges off a device while a whole model is timed on it."""

import contextlib
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from winnow import _core
from winnow.errors import Cancelled


@contextlib.contextmanager
def alone_on(device: str) -> Iterator[None]:
    """Another thread holds the lock, so that Ctrl-C can end the wait for it."""
    stop, settled = _core.new_stop(), threading.Event()
    with ThreadPoolExecutor(1, "winnow lock") as thread:
        holding = thread.submit(_core.hold_device, device, stop, settled.set)
        holding.add_done_callback(lambda _: settled.set())
        try:
            settled.wait()
            if holding.done():
                holding.result()
            yield
        finally:
            _core.request_stop(stop)
            with contextlib.suppress(Cancelled):
                holding.result()
