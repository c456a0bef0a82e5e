"""The reference's results, kept within a budget of bytes."""

from collections import OrderedDict

from winnow.worker import ranks
from winnow.worker.reference.expected import Expected

# The many draws that are each timed once get this share, so that they never push out those that every check needs.
_PASSING_SHARE = 0.1
# Or up to this much of what those leave free. A timing on a GPU goes through some 140 draws, and every candidate through
# the same ones: with room for fewer, each would be gone just before it is needed.
_MOST_PASSING_SHARE_ON_GPU = 0.5
_SHARE_LEFT_TO_CANDIDATES = 1 / 3
_LEAST_SHARE_OF_BUDGET = 0.2


def affordable(budget: int, held: int, free: int, total: int) -> int:
    """The budgets of several problems that are in use at once would together exceed their device."""
    spare = free - _SHARE_LEFT_TO_CANDIDATES * total
    return int(min(budget, max(_LEAST_SHARE_OF_BUDGET * budget, held + spare)))


class ResultCache:
    def __init__(self, on_gpu: bool) -> None:
        self._most_passing_share = _MOST_PASSING_SHARE_ON_GPU if on_gpu else _PASSING_SHARE
        self._results: dict[bool, OrderedDict[str, tuple[Expected, int]]] = {
            False: OrderedDict(),
            True: OrderedDict(),
        }
        self._bytes = {False: 0, True: 0}

    def size(self) -> int:
        return sum(self._bytes.values())

    def get(self, key: str, passing: bool) -> Expected | None:
        if key not in self._results[passing]:
            return None
        self._results[passing].move_to_end(key)
        return self._results[passing][key][0]

    def put(self, key: str, passing: bool, result: Expected) -> None:
        """Also for one that has grown."""
        size, (_, before) = result.size(), self._results[passing].get(key, (result, 0))
        self._results[passing][key] = (result, size)
        self._bytes[passing] += size - before

    def make_room(self, budget: int, passing: bool) -> None:
        """For one more, which will be about as large as the last."""
        last = next(reversed(self._results[passing].values()), (None, 0))[1]
        spare = min(self._most_passing_share * budget, budget - self._bytes[False])
        self._drop(True, int(max(_PASSING_SHARE * budget, spare)) - last)
        if not passing:
            self.shrink(budget - last)

    def shrink(self, budget: int) -> None:
        self._drop(True, budget - self._bytes[False])
        self._drop(False, budget)

    def _drop(self, passing: bool, budget: int) -> None:
        while self._results[passing] and ranks.largest(self._bytes[passing] - budget) > 0:
            self._bytes[passing] -= self._results[passing].popitem(last=False)[1][1]
