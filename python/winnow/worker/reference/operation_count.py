"""Counts what the reference does in one call, for the audit and the speed of light."""

from typing import Any

from torch.utils._python_dispatch import TorchDispatchMode

from winnow.worker import protocol
from winnow.worker.dispatch import Operator, operator_name, plain_tensors, watching


class OperationCount:
    def __init__(self) -> None:
        # Not at the top: it imports Triton, which a candidate's worker may never need.
        from torch.utils.flop_counter import flop_registry

        self._formulas = flop_registry
        self._operators = 0
        self._elements = 0
        self._host_reads = 0
        self._matrix_flops = 0

    def watching(self) -> TorchDispatchMode:
        return watching(self._count)

    def _count(self, operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        result = operator(*args, **kwargs)
        if not getattr(operator, "is_view", False):
            self._operators += 1
            self._elements += max((tensor.numel() for tensor in plain_tensors((args, result))), default=0)
        self._host_reads += operator_name(operator) == "aten::_local_scalar_dense"
        formula = self._formulas.get(getattr(operator, "overloadpacket", None))
        if formula is not None:
            self._matrix_flops += int(formula(*args, **kwargs, out_val=result))
        return result

    def to_message(self) -> protocol.Operations:
        return {
            "operators": self._operators,
            "elements": self._elements,
            "host_reads": self._host_reads,
            "matrix_flops": self._matrix_flops,
        }
