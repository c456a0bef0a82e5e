"""What one call of a problem would allocate, found without allocating it."""

import gc
import random
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

from winnow.worker import popcorn, protocol
from winnow.worker.operation import Handlers
from winnow.worker.problem import Problem, seed_all
from winnow.worker.reference.role import Reference
from winnow.worker.sizes.stand_ins import Ledger, TooManyOperators
from winnow.worker.user_code import UserCode, UserError, own_imports

# First nearly everything is a stand-in. Code that reads values gets a second try, with real tensors up to this.
_REAL_BYTES = (32, 32 << 20)
# One value normalises to 0 and two to ±1, whatever they were. With a few more, rounding still decides.
_FEWEST_NORMALISED = 8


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
        self.found = protocol.Footprint(
            outcome="ran",
            inputs=0,
            weights=0,
            outputs=0,
            peak=0,
            allocated=0,
            unfolded=0,
            work=0,
            degenerate=False,
            draws_sizes=False,
            shapes=[],
            fault=None,
        )
        self.reached = "problem"

    def run(self, setup: protocol.ProblemSetup, scratch: str) -> None:
        device = torch.device("cpu")
        with self.ledger.watching():
            problem = Problem(setup, device, scratch)
            self.reached = "constructor"
            model = problem.construct(problem.reference_class, 0, "constructor")
            # The ledger has not seen weights that were mapped from a file.
            self._note(
                weights=max(self.ledger.live, _bytes(_tensors([*model.parameters(), *model.buffers()])))
            )
            if setup["mode"] == "eval" or (setup["mode"] == "auto" and not problem.declared.training):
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
        self.found["shapes"] += [list(tensor.shape) for tensor in _tensors(arguments)]
        self.reached = "forward"
        self.ledger.start_counting()
        with UserCode("forward"):
            outputs = _tensors(model(*arguments))
        self._note(outputs=sum(tensor.nbytes for tensor in outputs))
        self.found["degenerate"] |= any(tensor.numel() == 0 for tensor in outputs)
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
        inputs = self.found["inputs"]
        self._note(outputs=inputs, peak=2 * inputs, allocated=2 * inputs)

    def _note(self, **figures: float) -> None:
        found: Any = self.found
        for name, value in figures.items():
            found[name] = max(found[name], value)


def _rehearse(setup: protocol.ProblemSetup, scratch: str, real_bytes: int) -> protocol.Footprint:
    rehearsal = _Rehearsal(real_bytes)
    found = rehearsal.found
    try:
        with own_imports():
            rehearsal.run(setup, scratch)
    except UserError as error:
        if error.fault["stage"] == "worker":
            raise
        if isinstance(error.__context__, TooManyOperators):
            found["outcome"] = "cut_short"
        else:
            found["outcome"] = "unknown" if rehearsal.ledger.used_stand_ins else "fails"
            found["fault"] = error.fault
        rehearsal.guess_the_rest()
    finally:
        # This worker goes on to other problems.
        torch.set_default_dtype(torch.float32)
        torch.set_default_device(None)
        torch.set_grad_enabled(False)
    found["degenerate"] |= rehearsal.ledger.narrowest_norm < _FEWEST_NORMALISED
    found["draws_sizes"] = popcorn.settings.drew_sizes
    return found


def measure(setup: protocol.ProblemSetup, scratch: str) -> protocol.Footprint:
    gc.freeze()  # Whole collections would walk all of PyTorch, again and again.
    try:
        first = _rehearse(setup, scratch, _REAL_BYTES[0])
        return first if first["outcome"] != "unknown" else _rehearse(setup, scratch, _REAL_BYTES[1])
    finally:
        gc.collect()


def handlers(role: Reference) -> Handlers:
    return protocol.MEASURE_FOOTPRINT.served_by(lambda request: measure(request["setup"], role.scratch))
