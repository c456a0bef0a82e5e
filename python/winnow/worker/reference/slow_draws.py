"""Inputs that took long to draw. A verdict needs each several times: to probe sizes, to vary, after an eviction."""

import time
from collections.abc import Callable

from winnow.worker import protocol
from winnow.worker.inputs import Inputs
from winnow.worker.reference.expected import copied

_SLOW_SECONDS = 0.5


def _bytes_of(inputs: Inputs) -> int:
    return sum(storage.nbytes for storage in inputs.storages)


class SlowDraws:
    """The first that fit stay. They are used in a cycle, where evicting the oldest would lose every one."""

    def __init__(self, draw_anew: Callable[[protocol.Draw], Inputs], budget: int) -> None:
        self._draw_anew = draw_anew
        self._budget = budget
        self._kept: dict[tuple[object, ...], Inputs] = {}

    def size(self) -> int:
        return sum(map(_bytes_of, self._kept.values()))

    def shrink(self, budget: int) -> None:
        while self._kept and self.size() > budget:
            self._kept.popitem()

    def draw(self, draw: protocol.Draw) -> Inputs:
        """As the problem gives it, before any variation."""
        key = (draw["seed"], draw["nominal"], draw["input_set"], draw["recorded"], draw["point"])
        if key in self._kept:
            return copied(self._kept[key])
        start = time.monotonic()
        inputs = self._draw_anew(draw)
        was_slow = time.monotonic() - start > _SLOW_SECONDS
        if was_slow and self.size() + _bytes_of(inputs) <= self._budget:
            self._kept[key] = copied(inputs)
        return inputs
