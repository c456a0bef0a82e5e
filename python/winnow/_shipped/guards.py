"""What the package does about the hazards that contract.json lists. src/export/guards.cpp says it in words.

Sizes and strides need nothing here, since the kernel only ever gets those that were verified.
"""

import contextlib
import functools
import operator
import warnings
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn

from . import trees
from .contract import Case, Contract

ALIGNMENT = 16  # Bytes: what a GPU's vector load needs. Every kernel gets this much.
_WIDE_ALIGNMENT = 64  # What AVX-512 needs, and what PyTorch's allocators give at least.


class Guards:
    def __init__(self, contract: Contract) -> None:
        hazards = set(contract.facts["hazards"])
        self._facts = contract.facts
        self._is_cuda = contract.device_type == "cuda"
        self.alignment = _WIDE_ALIGNMENT if "misaligned_input" in hazards else ALIGNMENT
        self._has_stale_weights = "stale_weights" in hazards
        self._breaks_capture = bool(hazards & {"graph_capture", "other_stream"})
        self._warmed_up: set[tuple[str, torch.device]] = set()
        self.trusts_weights = False  # The user has promised to call refresh().
        self.copies_results = "result_overwritten" in hazards
        self.lays_out_gradients = bool(hazards & {"strided_input", "misaligned_input"})
        self.needs_alignment = "misaligned_input" in hazards
        self.needs_default_stream = "other_stream" in hazards
        # A kernel that reuses its results' memory may do so for its gradients too.
        self.repeats_forward = bool(hazards & {"two_forwards", "second_backward", "result_overwritten"})

    def derives_from_weights(self) -> bool:
        return self._has_stale_weights or self._facts["weights"] != "borrowed"

    def watches_weights(self) -> bool:
        return self.derives_from_weights() and not self.trusts_weights

    def avoids_capture(self) -> bool:
        """The replay of a CUDA graph would not look at the weights."""
        return self._is_cuda and (self._breaks_capture or self.watches_weights())

    def needs_python(self) -> str | None:
        """Why a graph cannot hold the kernel's launches alone."""
        if self.derives_from_weights():
            return "it derives tensors from the weights"
        if self._breaks_capture:
            return "it does not survive another stream, or a CUDA graph"
        return "it returns the same memory again" if self.copies_results else None

    def forbidden_capture(self) -> str | None:
        if not self.avoids_capture() or not torch.cuda.is_current_stream_capturing():
            return None
        if self._breaks_capture:
            return "a CUDA graph is being captured, which the kernel does not survive"
        return "a CUDA graph is being captured, which would keep old weights: see watch_weights()"

    def is_first_warm_up(self, case: Case, tensors: Sequence[Tensor]) -> bool:
        """Calls on a side stream precede a capture. The reference needs one, as cuBLAS cannot start in a capture."""
        if not self.avoids_capture():
            return False
        device = tensors[0].device
        if (case.key, device) in self._warmed_up or is_on_default_stream(device):
            return False
        self._warmed_up.add((case.key, device))
        return True

    def is_misaligned(self, case: Case, index: int, tensor: Tensor) -> bool:
        """`index` counts the inputs and then the state."""
        return tensor.data_ptr() % self.alignment != 0 and (index >= len(case.aligned) or case.aligned[index])

    def align_weights(self, module: str, weights: Sequence[Tensor]) -> None:
        """Or else every call would copy them. `from_pretrained` leaves them wherever they lie in a mapped file."""
        for weight in weights:
            is_dense = type(weight) in (Tensor, nn.Parameter) and weight.layout == torch.strided
            if not is_dense or weight.data_ptr() % self.alignment == 0:
                continue
            # Such memory is PyTorch's own, and others may write through it.
            if weight.untyped_storage().resizable():
                warnings.warn(
                    f"a weight of {module or 'the model'} is a view that is not aligned to {self.alignment} "
                    "bytes, so each call of the kernel will copy it",
                    stacklevel=4,
                )
            else:
                with torch.inference_mode(weight.is_inference()):
                    weight.data = weight.data.clone()

    def needs_operator(self, case: Case, tensors: Sequence[Tensor]) -> bool:
        """The operator aligns what it is given, and its backward pass repeats the forward pass."""
        if self.repeats_forward and torch.is_grad_enabled() and any(t.requires_grad for t in tensors):
            return True
        if functools.reduce(operator.or_, map(Tensor.data_ptr, tensors)) % self.alignment == 0:
            return False
        return any(self.is_misaligned(case, index, tensor) for index, tensor in enumerate(tensors))

    def as_verified(self, gradient: Tensor) -> Tensor:
        """That of a sum is expanded, and that of a concatenation starts anywhere."""
        is_fine = gradient.is_contiguous() and gradient.data_ptr() % self.alignment == 0
        return gradient if is_fine else trees.contiguous_copy(gradient)

    def lay_out_gradients(self, gradients: Sequence[Tensor | None]) -> tuple[Tensor | None, ...]:
        return tuple(None if gradient is None else self.as_verified(gradient) for gradient in gradients)


def is_on_default_stream(device: torch.device) -> bool:
    return torch.cuda.current_stream(device) == torch.cuda.default_stream(device)


@contextlib.contextmanager
def on_default_stream(device: torch.device) -> Iterator[torch.cuda.Stream]:
    """In order with the caller's stream, which it gives. PyTorch's own work moves too, or the two would race."""
    callers, default = torch.cuda.current_stream(device), torch.cuda.default_stream(device)
    default.wait_stream(callers)
    try:
        with torch.cuda.stream(default):
            yield callers
    finally:
        callers.wait_stream(default)
