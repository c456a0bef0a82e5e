"""One draw of a problem's arguments, in a form that keeps strides and aliasing on its way to another process."""

import base64
import functools
import hashlib
import io
import pickle
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import torch
from torch import Tensor

from winnow._held import places
from winnow.worker import popcorn, protocol, staged
from winnow.worker.memory import GUARD_BYTES, aligned, dtype_name
from winnow.worker.problem import Problem, seed_all
from winnow.worker.ranges import Chooser
from winnow.worker.suites.task import is_scratch
from winnow.worker.user_code import UserCode, UserError


class View(NamedTuple):
    storage: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int
    argument: int


@dataclass(frozen=True)
class Inputs:
    storages: list[Tensor]  # Flat, and never handed to a model.
    views: list[View]
    # The arguments without their tensors. A pickle only ever travels from the problem's side to the candidate's.
    skeleton: bytes
    summary: list[protocol.Argument]  # For each argument, its dtype and shape or else its text.
    extras: staged.Extras | None = None  # See passes.py.
    chosen: dict[str, int] = field(default_factory=dict)  # At a point of a range.
    scratch_views: frozenset[int] = frozenset()  # Only there to be written.

    def scratch(self) -> set[int]:
        """The storages of those views."""
        return {self.views[view].storage for view in self.scratch_views}

    def hidden_scratch(self) -> set[int]:
        """Those that a suite adds for candidates. Its reference never sees them, so they need no copy."""
        views = (self.views[view] for view in self.scratch_views)
        return {view.storage for view in views if view.argument >= len(self.summary)}

    def with_storages(self, change: Callable[[int, Tensor], Tensor]) -> "Inputs":
        hidden = self.hidden_scratch()
        storages = [one if index in hidden else change(index, one) for index, one in enumerate(self.storages)]
        return replace(self, storages=storages)

    def with_values_of(self, other: "Inputs", argument: int | None) -> "Inputs":
        """For that argument, or for all. Nothing is copied."""
        mixed = self.with_storages(
            lambda index, own: other.storages[index] if argument in self.arguments_of(index) | {None} else own
        )
        return mixed if argument is not None else replace(mixed, skeleton=other.skeleton)

    def with_hidden_argument(self, tensors: list[Tensor]) -> "Inputs":
        """One more, which forward does not get. Each tensor must be new, and alone in its storage."""
        file = io.BytesIO()
        packer = _Packer(file, first_view=len(self.views))
        packer.argument = len(self.summary)
        packer.dump(tensors)
        views = [view._replace(storage=view.storage + len(self.storages)) for view in packer.views]
        return replace(
            self,
            storages=self.storages + list(packer.storages.values()),
            views=self.views + views,
            skeleton=self.skeleton + file.getvalue(),
        )

    def forward_storages(self) -> dict[int, Tensor]:
        """Those that forward gets."""
        used = {view.storage for view in self.views if view.argument < len(self.summary)}
        return {index: self.storages[index] for index in sorted(used)}

    def size(self) -> int:
        """Of what a call has to read."""
        scratch = self.scratch()
        return sum(storage.nbytes for index, storage in enumerate(self.storages) if index not in scratch)

    def arguments_of(self, storage: int) -> set[int]:
        return {view.argument for view in self.views if view.storage == storage}

    @functools.cached_property
    def offsets(self) -> list[int]:
        """Where each storage lies in the exchange, between guard bands, and last where the outputs begin."""
        offsets = [GUARD_BYTES]
        for storage in self.storages:
            offsets.append(aligned(offsets[-1] + storage.nbytes + GUARD_BYTES))
        return offsets

    def digest(self) -> str:
        """Enough of the values to tell two draws apart."""
        samples = (
            storage[:: len(storage) // 256 + 1].clone().cpu() for storage in self.forward_storages().values()
        )
        data = b"".join(
            sample.contiguous().view(torch.uint8).numpy().tobytes() for sample in samples if len(sample)
        )
        return hashlib.sha256(self.skeleton + data).hexdigest()

    @functools.cached_property
    def form(self) -> staged.Form:
        return {
            "storages": [
                (offset, len(storage), dtype_name(storage.dtype))
                for offset, storage in zip(self.offsets, self.storages, strict=False)
            ],
            "views": self.views,
            "skeleton": base64.b64encode(self.skeleton).decode(),
            "outputs_offset": self.offsets[-1],
            "extras": self.extras,
            "scratch": sorted(self.scratch()),
            "output_dtypes": [],
        }


class _Packer(pickle.Pickler):
    def __init__(self, file: io.BytesIO, first_view: int = 0) -> None:
        super().__init__(file)
        self._first_view = first_view
        self.storages: dict[tuple[int, torch.dtype], Tensor] = {}
        self.views: list[View] = []
        self.scratch_views: set[int] = set()
        self.argument = 0
        self._seen: dict[int, int] = {}

    def persistent_id(self, value: Any) -> int | None:
        if not isinstance(value, Tensor) or value.layout != torch.strided:
            return None
        if id(value) not in self._seen:
            tensor = value.detach().resolve_conj().resolve_neg()
            key = (tensor.untyped_storage().data_ptr(), tensor.dtype)
            if key not in self.storages:
                self.storages[key] = tensor.new_empty(0).set_(tensor.untyped_storage())
            storage = list(self.storages).index(key)
            self._seen[id(value)] = self._first_view + len(self.views)
            if is_scratch(value):
                self.scratch_views.add(len(self.views))
            offset = int(tensor.storage_offset())
            self.views.append(View(storage, tuple(tensor.shape), tensor.stride(), offset, self.argument))
        return self._seen[id(value)]


class _Unpacker(pickle.Unpickler):
    tensors: list[Tensor]

    def persistent_load(self, index: int) -> Tensor:
        return self.tensors[index]


def assemble(
    skeleton: bytes, views: list[View], storages: list[Tensor]
) -> tuple[tuple[Any, ...], list[Tensor]]:
    """The arguments over these storages, and the tensors among them. No tensor is a view in autograd's eyes."""
    tensors = [
        storages[view.storage].as_strided(view.shape, view.strides, view.offset).detach() for view in views
    ]
    return unpack(skeleton, tensors), tensors


def unpack(skeleton: bytes, tensors: list[Tensor]) -> tuple[Any, ...]:
    """The arguments, with one tensor for each of their views."""
    file = io.BytesIO(skeleton)
    unpacker = _Unpacker(file)
    unpacker.tensors = tensors
    arguments = []
    while file.tell() < len(skeleton):
        arguments.append(unpacker.load())
    return tuple(arguments)


def pack(arguments: Sequence[Any]) -> Inputs:
    file = io.BytesIO()
    packer = _Packer(file)
    for packer.argument, argument in enumerate(arguments):
        packer.dump(argument)
    summary = [_summarise(argument, None) for argument in arguments]
    storages, scratch = list(packer.storages.values()), frozenset(packer.scratch_views)
    return Inputs(storages, packer.views, file.getvalue(), summary, scratch_views=scratch)


def _summarise(value: Any, cast: torch.dtype | None) -> protocol.Argument:
    if isinstance(value, Tensor):
        dtype = cast if cast is not None and value.is_floating_point() else value.dtype
        return {"text": dtype_name(dtype), "shape": list(value.shape), "strided": not value.is_contiguous()}

    def listed(items: Sequence[Any]) -> str:
        parts = (_summarise(item, cast) for item in items[:16])
        return ", ".join(
            part["text"] + ("" if part["shape"] is None else str(part["shape"])) for part in parts
        )

    if isinstance(value, list | tuple):
        text = f"[{listed(value)}]"
    elif isinstance(value, int | float | str | None):
        text = repr(value)[:80]
    else:
        held = [place.value for place in places({"": value}) if isinstance(place.value, Tensor)]
        text = type(value).__name__ + (f"({listed(held)})" if held else "")
    return {"text": text, "shape": None, "strided": False}


class Drawer:
    """Calls the problem's get_inputs()."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        # Filling gigabytes takes a GPU milliseconds and a CPU seconds, but not every get_inputs() can work there.
        self._on_device = problem.device.type == "cuda" and problem.suite is None

    def draw(self, draw: protocol.Draw) -> Inputs:
        """As the problem gives it, before any variation."""
        seed, nominal, declared = draw["seed"], draw["nominal"], self._problem.declared
        popcorn.settings = popcorn.DrawSettings(nominal, draw["variant"] == "graph")
        if (point := draw["point"]) is None:
            return self._draw_anywhere(
                seed, nominal, functools.partial(declared.inputs, draw["input_set"], draw["recorded"])
            )
        choosers: list[Chooser] = []

        def in_range() -> Any:
            choosers.append(Chooser(point, seed))
            return declared.input_ranges[draw["input_set"]](choosers[-1])

        return replace(self._draw_anywhere(seed, nominal, in_range), chosen=choosers[-1].chosen)

    def _draw_anywhere(self, seed: int, nominal: bool, get_inputs: Callable[[], Any]) -> Inputs:
        if self._on_device:
            try:
                with self._problem.device:
                    return self._draw(seed, nominal, get_inputs)
            except UserError as error:
                if error.fault["fatal"]:
                    raise
        inputs = self._draw(seed, nominal, get_inputs)
        self._on_device = False
        return inputs

    def _draw(self, seed: int, nominal: bool, get_inputs: Callable[[], Any]) -> Inputs:
        problem = self._problem
        seed_all(seed, problem.device)
        if nominal:
            random.seed(0)  # A problem that draws its own sizes mostly does it with this.
        with UserCode("inputs"):
            drawn = get_inputs()
            arguments = [drawn] if isinstance(drawn, Tensor) else list(drawn)
            inputs = pack(arguments).with_storages(
                lambda _, storage: storage.to(
                    problem.device,
                    problem.dtype if storage.is_floating_point() else None,
                    copy=storage.is_cpu,
                )
            )
        shown = arguments[: len(arguments) - (problem.suite.hidden_arguments if problem.suite else 0)]
        return replace(inputs, summary=[_summarise(argument, problem.dtype) for argument in shown])
