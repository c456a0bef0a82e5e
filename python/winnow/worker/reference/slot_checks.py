"""Writes draws into the slots of an exchange, and finds what calls have left there.

The draws of a burst are handled together, since each wait for a GPU costs more than comparing a small output.
"""

import itertools
from collections.abc import Iterator

from winnow.worker import native, protocol
from winnow.worker.inputs import Inputs
from winnow.worker.memory import GUARD_BYTES, array_of, is_real, native_array
from winnow.worker.native import Message, Span
from winnow.worker.outputs import packed_offsets
from winnow.worker.reference.expected import Expected, Target

_BAND_BYTES = GUARD_BYTES // 2


def _input_spans(inputs: Inputs, slot: int, poison: int) -> tuple[list[Span], list[Span]]:
    """Each storage in the exchange, and the two guard bands of each."""
    storages, bands = [], []
    for storage, offset in zip(inputs.storages, inputs.offsets, strict=False):
        at, size = slot + offset, storage.nbytes
        storages.append(Span(at, size, storage.data_ptr()))
        bands += [Span(at - _BAND_BYTES, _BAND_BYTES, 0, poison), Span(at + size, _BAND_BYTES, 0, poison)]
    return storages, bands


def write_inputs(results: list[Expected], start: int, slot_bytes: int, poison: int) -> None:
    spans: list[Span] = []
    for index, expected in enumerate(results):
        storages, bands = _input_spans(expected.inputs, start + index * slot_bytes, poison)
        spans += storages + bands
    if spans:
        native.write(spans)


def comparison(got: Message, target: Target, allowance: protocol.Allowance) -> Message:
    return {"got": got, "expected": target.to_native(), "allowance": allowance}


def _explanation_facts(inputs: Inputs, target: Target) -> Message:
    reference = target.reference
    alike = (
        storage
        for view in inputs.views
        if view.shape == reference.shape and view.strides == reference.stride() and view.offset == 0
        if is_real((storage := inputs.storages[view.storage]).dtype)
        and storage.is_complex() == reference.is_complex()
    )
    like_output = next(alike, None)
    return {
        "shape": [*reference.shape] + ([2] if reference.is_complex() else []),
        "input": None if like_output is None else array_of(like_output),
    }


class SlotCheck:
    """It holds its draw, which the cache may drop for a later one."""

    def __init__(
        self, expected: Expected, slot: int, allowances: list[protocol.Allowance], poison: int
    ) -> None:
        self.expected = expected
        self._slot = slot
        self._allowances = allowances
        self._poison = poison
        storages, bands = _input_spans(expected.inputs, slot, poison)
        changed_by_reference = {target.storage for target in expected.targets} | expected.unjudged
        self._kept = [index for index in range(len(storages)) if index not in changed_by_reference]
        self.untouchable = [storages[index] for index in self._kept] + bands

    def comparisons(self, explain: bool) -> Iterator[Message]:
        expected, inputs = self.expected, self.expected.inputs
        outputs = packed_offsets(inputs.offsets[-1], [output.nbytes for output in expected.call.outputs])
        for index, (target, allowance) in enumerate(zip(expected.targets, self._allowances, strict=True)):
            address = self._slot + (
                outputs[index] if target.storage is None else inputs.offsets[target.storage]
            )
            facts = _explanation_facts(inputs, target) | {"poison": self._poison} if explain else {}
            yield comparison(native_array(address, target.reference.dtype), target, allowance) | facts

    def damage(self, counts: list[int]) -> list[protocol.Damage]:
        """From the bytes that differ in each of `untouchable`."""
        inside, edges = dict(zip(self._kept, counts, strict=False)), counts[len(self._kept) :]
        return [
            {
                "argument": min(self.expected.inputs.arguments_of(index)),
                "before": before,
                "inside": inside.get(index, 0),
                "after": after,
            }
            for index, (before, after) in enumerate(zip(edges[::2], edges[1::2], strict=True))
            if before or after or inside.get(index)
        ]


def differences(checks: list[SlotCheck], explain: bool) -> list[protocol.Differences]:
    counts = iter(native.count_differences([span for check in checks for span in check.untouchable]))
    tallies = iter(native.operate("compare", [one for check in checks for one in check.comparisons(explain)]))
    return [
        {
            "inputs": check.damage([*itertools.islice(counts, len(check.untouchable))]),
            "targets": [*itertools.islice(tallies, len(check.expected.targets))],
        }
        for check in checks
    ]
