"""Where tensors lie in an exchange. The judge passes this from the reference worker to a sandboxed one, unread."""

from collections.abc import Sequence
from typing import TypedDict


class StagedWeights(TypedDict):
    tensors: list[tuple[int, int, str]]  # The offset, the count and the dtype of each.


class Extras(TypedDict):
    inputs: list[tuple[int, str, bool]]  # The position, the name, and whether it is changed.
    outputs: list[int]
    parameters: list[tuple[str, list[int]]]
    buffers: list[tuple[str, list[int]]]
    unchanged: list[str]
    holders: list[tuple[int, str]]  # The positions and names of the arguments that a call can rearrange.


class Slot(TypedDict):
    storages: list[tuple[int, int, str]]
    views: Sequence[tuple[int, tuple[int, ...], tuple[int, ...], int, int]]
    skeleton: str
    outputs_offset: int
    end_offset: int
    extras: Extras | None
    scratch: list[int]  # The storages that are only there to be written.
    output_dtypes: list[str]  # If there are any, narrower outputs are widened to them.


class StagedInputs(TypedDict):
    slots: list[Slot]
