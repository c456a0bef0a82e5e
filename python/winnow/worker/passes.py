"""What is judged besides forward's result: gradients under --backward, and the buffers and caches that a call changes.

The reference worker looks at a draw once. What it finds, the `extras`, travels with the inputs, and both sides then
run the same wrapper. The gradients of the outputs are one more argument, so that making them is never timed.
"""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map

from winnow._held import Held
from winnow.worker import staged
from winnow.worker.outputs import Completed, Extra, tensors_in
from winnow.worker.user_code import refusal
from winnow.worker.weights import Slot

Forward = Callable[..., Any]


class _Alias(torch.autograd.Function):
    """Autograd lets nobody change a leaf in place. This has the leaf's memory, and may be changed."""

    @staticmethod
    def forward(_: Any, leaf: Tensor) -> Tensor:
        return leaf.detach()

    @staticmethod
    def backward(_: Any, *gradients: Tensor) -> Tensor:
        return gradients[0]


def _distinct_tensors(arguments: Any) -> list[Tensor]:
    return list({id(leaf): leaf for leaf in tree_leaves(arguments) if isinstance(leaf, Tensor)}.values())


def _tracked(arguments: Any, tensors: list[Tensor], changed: list[bool]) -> tuple[Any, list[Tensor]]:
    """The arguments with autograd following `tensors`, and the leaf of each."""
    leaves = [tensor.detach().requires_grad_() for tensor in tensors]
    given = {
        id(tensor): _Alias.apply(leaf) if in_place else leaf
        for tensor, leaf, in_place in zip(tensors, leaves, changed, strict=True)
    }
    return tree_map(lambda value: given.get(id(value), value), arguments), leaves


class GradientFinder:
    """Stands in for the reference's forward, to learn what has a gradient."""

    def __init__(self, forward: Forward, argument_names: list[str], wanted: Callable[[Tensor], bool]) -> None:
        self._forward = forward
        self._names = argument_names
        self._wanted = wanted
        self.inputs: list[tuple[int, str, bool]] = []  # The position, the name, and whether it is changed.
        self.outputs: dict[int, Tensor] = {}

    def __call__(self, *arguments: Any) -> Any:
        chosen = {i: tensor for i, tensor in enumerate(_distinct_tensors(arguments)) if self._wanted(tensor)}
        with torch.enable_grad():
            given, leaves = _tracked(arguments, list(chosen.values()), [True] * len(chosen))
            versions = [leaf._version for leaf in leaves]
            result = self._forward(*given)
        self.inputs = [
            (position, self._name_of(tensor, arguments), leaf._version != version)
            for (position, tensor), leaf, version in zip(chosen.items(), leaves, versions, strict=True)
        ]
        self.outputs = {
            i: output.detach() for i, output in enumerate(tensors_in(result)) if output.requires_grad
        }
        if not self.outputs:
            raise refusal(
                "exception", "forward", "no output has a gradient, so --backward has nothing to judge"
            )
        return result

    def _name_of(self, tensor: Tensor, arguments: tuple[Any, ...]) -> str:
        index = next(i for i, value in enumerate(arguments) if any(tensor is t for t in tree_leaves(value)))
        name = f"input {index}" + (f" ({self._names[index]})" if index < len(self._names) else "")
        return name if arguments[index] is tensor else f"a tensor in {name}"


class Recorded(NamedTuple):
    result: Any
    sources: list[Tensor]
    output_gradients: list[Tensor]


@contextlib.contextmanager
def recording() -> Iterator[None]:
    # On the caller's thread, so that waking autograd's own adds no noise to the time.
    with torch.enable_grad(), torch.autograd.set_multithreading_enabled(False):
        yield


class Passes:
    """`state` has this model's counterpart of each of the reference's parameters and buffers."""

    def __init__(
        self, forward: Forward, state: Mapping[str, Slot], extras: staged.Extras, arguments: Sequence[Any]
    ) -> None:
        self.held = Held({name: arguments[position] for position, name in extras["holders"]})
        self._forward = forward
        self._state = state
        self._extras = extras
        for name, _ in extras["parameters"]:
            if name not in state or not state[name].tensor.requires_grad:
                message = f"no trainable parameter holds the reference's {name} in the same order"
                raise refusal("missing_gradient", "forward", message)
        for name, _ in extras["buffers"]:
            if name not in state:
                message = f"the reference updates its buffer {name}, and the candidate has none like it"
                raise refusal("missing_buffer", "forward", message)
        self._parameters = [state[name].tensor for name, _ in extras["parameters"]]

    def __call__(self, *arguments: Any) -> Completed:
        if not self._extras["outputs"]:
            return Completed(self._forward(*arguments), self._buffers(), self.held.changes())
        with recording():
            return self.finish(self.record(*arguments))

    def record(self, *arguments: Any) -> Recorded:
        """The forward pass. This and finish() need recording()."""
        *forward_arguments, output_gradients = arguments
        tensors, inputs = _distinct_tensors(forward_arguments), self._extras["inputs"]
        given, leaves = _tracked(
            forward_arguments, [tensors[at] for at, _, _ in inputs], [changed for _, _, changed in inputs]
        )
        return Recorded(self._forward(*given), leaves + self._parameters, output_gradients)

    def finish(self, recorded: Recorded, keep_graph: bool = False) -> Completed:
        gradients = self._differentiate(*recorded, keep_graph)
        return Completed(
            recorded.result, self._gradients_and_buffers(recorded.sources, gradients), self.held.changes()
        )

    def _differentiate(
        self, result: Any, sources: list[Tensor], output_gradients: list[Tensor], keep_graph: bool
    ) -> tuple[Tensor | None, ...]:
        outputs = [tensor for i, tensor in enumerate(tensors_in(result)) if i in self._extras["outputs"]]
        if not sources or [output.shape for output in outputs] != [given.shape for given in output_gradients]:
            return (None,) * len(sources)  # The judge names a wrong shape better than autograd would.
        if not all(output.requires_grad for output in outputs):
            raise refusal("missing_gradient", "forward", "autograd has no record of how the output was made")
        # What torch.autograd.grad calls. That function first imports SymPy, which takes seconds.
        gradients: tuple[Tensor | None, ...] = torch.autograd.Variable._execution_engine.run_backward(
            tuple(outputs), tuple(output_gradients), keep_graph, False, tuple(sources), True, False
        )
        return gradients

    # These two are generators, so that they run when the clock has stopped.

    def _gradients_and_buffers(
        self, sources: list[Tensor], gradients: tuple[Tensor | None, ...]
    ) -> Iterator[Extra]:
        labels = [*((name, None) for _, name, _ in self._extras["inputs"]), *self._extras["parameters"]]
        for (name, shape), source, gradient in zip(labels, sources, gradients, strict=True):
            dense = torch.zeros_like(source) if gradient is None else gradient.to_dense()
            yield Extra(f"the gradient of {name}", "gradient", _shaped(dense, shape))
        yield from self._buffers()

    def _buffers(self) -> Iterator[Extra]:
        for name, shape in self._extras["buffers"]:
            yield Extra(f"buffer {name} after the call", "buffer", _shaped(self._state[name].tensor, shape))


def _shaped(tensor: Tensor, shape: list[int] | None) -> Tensor:
    """A candidate may keep a parameter flat, or without its dimensions of one."""
    return (
        tensor.reshape(shape) if shape is not None and tensor.numel() == torch.Size(shape).numel() else tensor
    )


def draw_output_gradients(outputs: list[Tensor], transposed: bool) -> list[Tensor]:
    """Autograd hands a backward function any layout, so one draw has an awkward one."""

    def drawn(output: Tensor) -> Tensor:
        order = list(range(output.dim()))[:: -1 if transposed else 1]
        shape = [output.shape[dimension] for dimension in order]
        return torch.randn(shape, dtype=output.dtype, device=output.device).permute(order)

    return [drawn(output) for output in outputs]
