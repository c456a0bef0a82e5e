"""Runs PyTorch code on meta tensors, which have shapes and no memory, and counts what it would have allocated."""

import contextlib
import math
import weakref
from collections.abc import Callable, Hashable, Iterator
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils.flop_counter import flop_registry

from winnow.worker.dispatch import Operator, operator_name, watching

_META = torch.device("meta")
_CPU = torch.device("cpu")
_MOST_REAL_BYTES = 512 << 20
_MOST_OPERATORS = 10_000
_RECURRENT = (torch.lstm, torch.gru, torch.rnn_tanh, torch.rnn_relu)
_RECURRENT_GATES = 4  # Each is as large as the output.
_RESULTS_KEPT = 20_000
# Most meta kernels are written in Python and take a millisecond, while a loop asks the same again and again.
_known_results: dict[Hashable, Any] = {}


class TooManyOperators(BaseException):
    """Not an Exception, so that no handler in the problem takes it for one of its own."""


def _mapped(change: Callable[[Tensor], Any], value: Any) -> Any:
    if isinstance(value, Tensor):
        return change(value)
    if isinstance(value, list | tuple):
        return type(value)([_mapped(change, item) for item in value])
    if isinstance(value, dict):
        return {name: _mapped(change, item) for name, item in value.items()}
    return value


def _tensors(value: Any) -> list[Tensor]:
    found: list[Tensor] = []
    _mapped(found.append, value)
    return found


def _stand_in(tensor: Tensor) -> Tensor:
    """A real scalar stays, since operators take one beside tensors of any device."""
    if tensor.is_meta or tensor.dim() == 0:
        return tensor
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device=_META)


def _fingerprint(value: Any) -> tuple[Any, ...]:
    if isinstance(value, Tensor):
        return (value.shape, value.stride(), value.dtype, value.is_meta)
    if isinstance(value, list | tuple):
        return tuple(_fingerprint(item) for item in value)
    return (type(value), value)


def _on_meta(operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if any(argument.name == "device" for argument in operator._schema.arguments if argument.kwarg_only):
        kwargs = kwargs | {"device": _META, "pin_memory": None}
    kwargs = {name: value for name, value in kwargs.items() if value is not None or name != "pin_memory"}
    if kwargs.get("generator") is not None:
        kwargs["generator"] = None
    args, kwargs = _mapped(_stand_in, (args, kwargs))
    if operator.is_view or operator._schema.is_mutable:
        return operator(*args, **kwargs)
    key = (operator, torch.get_default_dtype(), _fingerprint(args), _fingerprint(list(kwargs.items())))
    if key not in _known_results:
        if len(_known_results) >= _RESULTS_KEPT:
            _known_results.clear()
        _known_results[key] = operator(*args, **kwargs)
    return _mapped(
        lambda like: torch.empty_strided(like.shape, like.stride(), dtype=like.dtype, device=_META),
        _known_results[key],
    )


class _Detours(TorchFunctionMode):
    """The estimate needs no GPU, even for a problem that names one, and one step of a recurrent layer."""

    def __init__(self, ledger: "Ledger") -> None:
        super().__init__()
        self._ledger = ledger

    def _one_step(self, layer: Any, sequence: Tensor, *rest: Any) -> tuple[Tensor, ...]:
        time = 1 if rest[-1] else 0  # The last argument is batch_first.
        before = self._ledger.work
        output, *states = layer(sequence.narrow(time, 0, 1), *rest)
        self._ledger.work += (self._ledger.work - before) * (sequence.shape[time] - 1)
        output = output.repeat_interleave(sequence.shape[time], time)
        output.new_empty(_RECURRENT_GATES, *output.shape)
        return (output, *states)

    def __torch_function__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        def moved(value: Any) -> Any:
            is_cuda = isinstance(value, str | torch.device) and str(value).startswith("cuda")
            return _CPU if is_cuda else value

        if func in _RECURRENT and args[0].is_meta and args[0].dim() == 3:
            return self._one_step(func, *args)
        if func is Tensor.cuda:
            return args[0]
        if func is Tensor.to:
            args = tuple(map(moved, args))
        return func(*args, **{name: moved(value) for name, value in (kwargs or {}).items()})


class Ledger:
    """Tensors up to `real_bytes` are computed for real, for code that reads their values."""

    def __init__(self, real_bytes: int) -> None:
        self._real_bytes = real_bytes
        self._sizes: dict[int, int] = {}
        self.used_stand_ins = False
        self.narrowest_norm = math.inf
        self.live = 0
        self.start_counting()

    def start_counting(self) -> None:
        self._floor = self.live
        self.peak = 0
        self.allocated = 0
        self.unfolded = 0
        self.work = 0
        self._operators = 0

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        with _Detours(self), watching(self._run):
            yield

    def _run(self, operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        self._operators += 1
        if self._operators > _MOST_OPERATORS:
            raise TooManyOperators
        given = _tensors((args, kwargs))
        all_real = not any(tensor.is_meta for tensor in given)
        if all_real and (operator.is_view or self._is_small(operator, args, kwargs, given)):
            result = operator(*args, **kwargs)
        else:
            self.used_stand_ins = True
            result = _on_meta(operator, args, kwargs)
            if operator._schema.is_mutable and args and isinstance(args[0], Tensor) and "out" not in kwargs:
                result = args[0] if operator_name(operator).endswith("_") else result
        if not operator.is_view:
            self._count(operator, args, kwargs, given, result)
        return result

    def _is_small(
        self, operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any], given: list[Tensor]
    ) -> bool:
        limit = self._real_bytes
        if self.live > _MOST_REAL_BYTES or any(
            tensor.nbytes > limit for tensor in given if _is_dense(tensor)
        ):
            return False
        if operator._schema.is_mutable or not all(map(_is_dense, given)):
            return True
        try:
            result = _on_meta(operator, args, kwargs)
        except Exception:  # noqa: BLE001 - the real operator either works or says what is wrong
            return True
        return all(tensor.nbytes <= limit for tensor in _tensors(result))

    def _count(
        self,
        operator: Operator,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        given: list[Tensor],
        result: Any,
    ) -> None:
        known = {tensor.untyped_storage()._cdata for tensor in given if _is_dense(tensor)}
        for tensor in filter(_is_dense, _tensors(result)):
            self.work += tensor.numel()
            storage = tensor.untyped_storage()
            if storage._cdata in known or storage._cdata in self._sizes:
                continue
            self._sizes[storage._cdata] = storage.nbytes()
            weakref.finalize(storage, self._freed, storage._cdata)
            self.live += storage.nbytes()
            self.allocated += storage.nbytes()
        self.peak = max(self.peak, self.live - self._floor)
        if (formula := flop_registry.get(operator.overloadpacket)) is not None:
            self.work += int(formula(*args, **kwargs, out_val=result))
        self.narrowest_norm = min(self.narrowest_norm, _values_normalised(operator, args))
        if operator_name(operator) == "aten::convolution":
            self.unfolded = max(self.unfolded, _unfolded_bytes(args, result))

    def _freed(self, storage: int) -> None:
        self.live -= self._sizes.pop(storage)


def _is_dense(tensor: Tensor) -> bool:
    return tensor.layout == torch.strided and not tensor.is_nested


def _values_normalised(operator: Operator, args: tuple[Any, ...]) -> float:
    """How many values share one mean and variance."""
    match operator_name(operator):
        case "aten::native_group_norm":
            channels, places, groups = args[4:7]
            return int(channels * places // groups)
        case "aten::native_layer_norm":
            return int(math.prod(args[1]))
        case "aten::native_batch_norm" if args[5]:  # In training. An instance norm comes here too.
            return int(args[0].numel() // max(args[0].shape[1], 1))
    return math.inf


def _unfolded_bytes(args: tuple[Any, ...], result: Tensor) -> int:
    """In float64, the CPU copies each window of a convolution's input before it multiplies."""
    image, weight, transposed = args[0], args[1], args[6]
    places = image if transposed else result
    return int(places.numel() // max(places.shape[1], 1) * math.prod(weight.shape[1:]) * weight.itemsize)
