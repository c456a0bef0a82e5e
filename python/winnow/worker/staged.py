"""Where tensors lie in an exchange. The judge passes this from the reference worker to a sandboxed one, unread."""

import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypedDict


class StagedWeights(TypedDict):
    tensors: list[tuple[int, int, str]]  # The offset, the count and the dtype of each.


class Extras(TypedDict):
    inputs: list[tuple[int, str, bool]]  # The position, the name, and whether it is changed.
    outputs: list[int]
    parameters: list[tuple[str, list[int]]]
    buffers: list[tuple[str, list[int]]]
    unchanged: list[str]
    holders: list[tuple[int, str]]  # The positions and names of the arguments that a call can rearrange.


class Form(TypedDict):
    """A draw without its values. Offsets count from the start of its slot."""

    storages: list[tuple[int, int, str]]
    views: Sequence[tuple[int, tuple[int, ...], tuple[int, ...], int, int]]
    skeleton: str
    outputs_offset: int
    extras: Extras | None
    scratch: list[int]  # The storages that are only there to be written.
    output_dtypes: list[str]  # If there are any, narrower outputs are widened to them.


class StagedInputs(TypedDict):
    forms: list[tuple[Form, int]]  # Each with the number of slots in a row that have it.
    slot_bytes: int


class Slot(NamedTuple):
    form: Form
    start: int
    end: int

    @property
    def outputs_offset(self) -> int:
        return self.start + self.form["outputs_offset"]

    def storages(self) -> list[tuple[int, int, str]]:
        return [(self.start + offset, count, dtype) for offset, count, dtype in self.form["storages"]]


def in_slots(forms: Iterable[Form], slot_bytes: int) -> StagedInputs:
    """The draws of a burst mostly have one form."""
    counted = [(form, len([*alike])) for form, alike in itertools.groupby(forms)]
    return {"forms": counted, "slot_bytes": slot_bytes}


def slots_of(inputs: StagedInputs) -> list[Slot]:
    forms, size = (form for form, count in inputs["forms"] for _ in range(count)), inputs["slot_bytes"]
    return [Slot(form, index * size, (index + 1) * size) for index, form in enumerate(forms)]
