"""All the calls of a module: the numbers of each, and the tensors of a few."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

from winnow._capture.calls import Call
from winnow.worker.declarations import MOST_INPUT_SETS

_KEPT_OF_A_KIND = 3  # The smallest, the largest, and one between.

Row = tuple[int, ...]


def _distance(first: Row, second: Row) -> int:
    return sum(abs(ours - theirs) for ours, theirs in zip(first, second, strict=True))


@dataclass
class CallLog:
    calls: list[Call] = field(default_factory=list)
    seen: dict[str, Counter[Row]] = field(default_factory=lambda: defaultdict(Counter))  # By form.
    is_workload: bool = False  # The calls came in the proportions in which the user makes them.

    def add(self, call: Call) -> None:
        self.seen[call.form()][call.numbers()] += 1
        self._keep(call)

    def extend(self, later: "CallLog") -> None:
        self.is_workload |= later.is_workload
        for form, rows in later.seen.items():
            self.seen[form].update(rows)
        for call in later.calls:
            self._keep(call)

    def of_form(self, form: str) -> list[Call]:
        """The smallest first."""
        return sorted((call for call in self.calls if call.form() == form), key=lambda c: sum(c.numbers()))

    def _keep(self, call: Call) -> None:
        self.calls = [known for known in self.calls if known.outline or known.shape() != call.shape()]
        alike = [known for known in self.calls if known.shape() == call.shape()]
        if any(known.integers == call.integers for known in alike):
            return
        self.calls.append(call)
        if len(alike) >= _KEPT_OF_A_KIND:
            self._drop_one(sorted([*alike, call], key=lambda known: sum(known.numbers())))
        elif len(self.calls) > MOST_INPUT_SETS:
            commonest = self.of_form(Counter(map(Call.form, self.calls)).most_common(1)[0][0])
            if len(commonest) > _KEPT_OF_A_KIND:
                self._drop_one(commonest)
            else:
                self.calls.pop()

    def _drop_one(self, ordered: list[Call]) -> None:
        """Of those that came least often, the one whose neighbours are closest to each other."""

        def worth(three: tuple[Call, Call, Call]) -> tuple[int, int]:
            before, call, after = three
            return self.seen[call.form()][call.numbers()], _distance(before.numbers(), after.numbers())

        _, dropped, _ = min(zip(ordered, ordered[1:], ordered[2:], strict=False), key=worth)
        self.calls = [call for call in self.calls if call is not dropped]

    def thin_out(self, forms: Collection[str]) -> None:
        """A workload has hundreds of steps. Where a range covers them, timing a few says as much."""
        for form in forms if self.is_workload else []:
            while len(ordered := self.of_form(form)) > _KEPT_OF_A_KIND:
                self._drop_one(ordered)

    def left_out(self, ranged: Collection[str]) -> int:
        """How many shapes are neither kept nor in a range."""
        kept = {(call.form(), call.numbers()) for call in self.calls}
        return sum(
            (form, row) not in kept for form, rows in self.seen.items() if form not in ranged for row in rows
        )

    def weights(self) -> list[float]:
        """For each kept call, how many calls were most like it. Nothing if that says nothing."""
        weights = {id(call): 0.0 for call in self.calls}
        for form, rows in self.seen.items():
            kept = self.of_form(form)
            for row, count in rows.items() if kept else []:
                least = min(_distance(row, call.numbers()) for call in kept)
                nearest = [call for call in kept if _distance(row, call.numbers()) == least]
                for call in nearest:
                    weights[id(call)] += count / len(nearest)
        found = [round(weight, 2) or 1 for weight in weights.values()]
        return found if len(found) > 1 and (self.is_workload or len(set(found)) > 1) else []
