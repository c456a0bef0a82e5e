"""What one call of a problem would allocate, found without allocating it."""

import gc
import random
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

from winnow.worker import popcorn
from winnow.worker.native import Message
from winnow.worker.problem import Problem, seed_all
from winnow.worker.reference.role import Reference
from winnow.worker.sizes.stand_ins import Ledger, TooManyOperators
from winnow.worker.user_code import UserCode, UserError

# First nearly everything is a stand-in. Code that reads values gets a second try, with real tensors up to this.
_REAL_BYTES = (32, 32 << 20)
# One value normalises to 0 and two to ±1, whatever they were. With a few more, rounding still decides.
_FEWEST_NORMALISED = 8
_FIGURES = ("inputs", "weights", "outputs", "peak", "allocated", "unfolded", "work")


def _tensors(value: Any) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, Tensor) and leaf.layout == torch.strided]


def _bytes(tensors: list[Tensor]) -> int:
    return sum(
        {tensor.untyped_storage()._cdata: tensor.untyped_storage().nbytes() for tensor in tensors}.values()
    )


class _Rehearsal:
    """Loads the problem, builds its model and calls it, and keeps the figures as far as it gets."""

    def __init__(self, real_bytes: int) -> None:
        self.ledger = Ledger(real_bytes)
        self.figures = dict.fromkeys(_FIGURES, 0)
        self.shapes: list[list[int]] = []
        self.empty = False
        self.reached = "problem"

    def run(self, request: Message, scratch: str) -> None:
        device = torch.device("cpu")
        with self.ledger.watching():
            problem = Problem(request, device, scratch)
            self.reached = "constructor"
            model = problem.construct(problem.names["Model"], 0, "constructor")
            # The ledger has not seen weights that were mapped from a file.
            self._note(
                weights=max(self.ledger.live, _bytes(_tensors([*model.parameters(), *model.buffers()])))
            )
            if request["mode"] == "eval" or (request["mode"] == "auto" and not problem.declared.training):
                model.eval()
            for input_set in range(len(problem.declared.input_sets)):
                self.reached = "inputs"
                popcorn.settings = popcorn.DrawSettings()
                seed_all(0, device)
                random.seed(0)
                self._call(model, problem, input_set)

    def _call(self, model: torch.nn.Module, problem: Problem, input_set: int) -> None:
        self.ledger.start_counting()
        with UserCode("inputs"):
            drawn = problem.declared.inputs(input_set, recorded=False)
            arguments = [drawn] if isinstance(drawn, Tensor) else list(drawn)
        self._note(inputs=_bytes(_tensors(arguments)))
        self.shapes += [list(tensor.shape) for tensor in _tensors(arguments)]
        self.reached = "forward"
        self.ledger.start_counting()
        with UserCode("forward"):
            outputs = _tensors(model(*arguments))
        self._note(outputs=sum(tensor.nbytes for tensor in outputs))
        self.empty |= any(tensor.numel() == 0 for tensor in outputs)
        self.note_call()

    def note_call(self) -> None:
        ledger = self.ledger
        self._note(peak=ledger.peak, allocated=ledger.allocated, unfolded=ledger.unfolded, work=ledger.work)

    def guess_the_rest(self) -> None:
        """What it did not get to is taken to be as large as what it did."""
        if self.reached == "forward":
            self.note_call()
        else:
            self._note(**{"inputs" if self.reached == "inputs" else "weights": self.ledger.peak})
        inputs = self.figures["inputs"]
        self._note(outputs=inputs, peak=2 * inputs, allocated=2 * inputs)

    def _note(self, **figures: int) -> None:
        for name, value in figures.items():
            self.figures[name] = max(self.figures[name], value)


def _rehearse(request: Message, scratch: str, real_bytes: int) -> Message:
    rehearsal = _Rehearsal(real_bytes)
    outcome, message = "ran", ""
    try:
        rehearsal.run(request, scratch)
    except UserError as error:
        if isinstance(error.__context__, TooManyOperators):
            outcome = "cut_short"
        else:
            outcome = "unknown" if rehearsal.ledger.used_stand_ins else "fails"
            message = error.fault["message"]
        rehearsal.guess_the_rest()
    finally:
        # This worker goes on to other problems.
        torch.set_default_dtype(torch.float32)
        torch.set_default_device(None)
        torch.set_grad_enabled(False)
    return rehearsal.figures | {
        "outcome": outcome,
        "reached": rehearsal.reached,
        "message": message,
        "shapes": rehearsal.shapes,
        "degenerate": rehearsal.empty or rehearsal.ledger.narrowest_norm < _FEWEST_NORMALISED,
        "draws_sizes": popcorn.settings.drew_sizes,
    }


def answer(role: Reference, request: Message) -> Message:
    gc.freeze()  # Whole collections would walk all of PyTorch, again and again.
    try:
        first = _rehearse(request, role.scratch, _REAL_BYTES[0])
        return first if first["outcome"] != "unknown" else _rehearse(request, role.scratch, _REAL_BYTES[1])
    finally:
        gc.collect()
