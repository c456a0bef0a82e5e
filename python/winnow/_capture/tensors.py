"""Tensors on their way into a safetensors file, which holds neither strides nor shared memory."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from winnow._capture.namespace import Unsavable

_ALIGNMENT = 16  # Elements. A kernel must meet a recorded tensor as badly aligned as it was.


def require_plain(tensor: Tensor, place: str) -> None:
    if nn.parameter.is_lazy(tensor):
        raise Unsavable(place, "has no shape yet, since its lazy module has never run")
    if type(tensor) not in (Tensor, nn.Parameter):
        raise Unsavable(place, f"is a {type(tensor).__name__}")
    oddities = {
        "sparse": tensor.layout != torch.strided,
        "nested": tensor.is_nested,
        "quantized": tensor.is_quantized,
        "meta": tensor.is_meta,
    }
    for oddity, applies in oddities.items():
        if applies:
            raise Unsavable(place, f"is a {oddity} tensor")


def describe(tensor: Tensor) -> str:
    text = f"{str(tensor.dtype).removeprefix('torch.')}{list(tensor.shape)}"
    return text if tensor.is_contiguous() else f"{text} with strides {tensor.stride()}"


def storable(tensor: Tensor) -> Tensor:
    """A contiguous copy on the CPU. A complex number becomes a pair."""
    copy = tensor.detach().to("cpu", memory_format=torch.contiguous_format, copy=True).contiguous()
    copy = copy.resolve_conj().resolve_neg()
    return torch.view_as_real(copy) if copy.is_complex() else copy


def is_data(tensor: Tensor) -> bool:
    """As opposed to indices and masks, which may be floats as well."""
    if not (tensor.is_complex() or tensor.is_floating_point()):
        return False
    values = (storable(tensor) if tensor.is_complex() else tensor.detach()).flatten().double()
    values = values[values.isfinite()]
    return bool((values.frac() != 0).any()) and len(values[:: len(values) // 65536 + 1].unique()) > 3


def _end(tensor: Tensor) -> int:
    reach = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
    return int(tensor.storage_offset()) + (reach + 1 if tensor.numel() else 0)


@dataclass
class Packed:
    saved: dict[str, Tensor]
    expressions: list[str]  # For each tensor, in terms of a dict called `saved`.


def pack(tensors: dict[str, Tensor]) -> Packed:
    """Saves the memory under the tensors, so that views of one buffer are such views again."""
    tensors = {name: tensor.detach().resolve_conj().resolve_neg() for name, tensor in tensors.items()}
    groups: dict[object, list[str]] = {}
    for name, tensor in tensors.items():
        memory = (tensor.device, tensor.untyped_storage().data_ptr(), tensor.dtype)
        groups.setdefault(memory if tensor.numel() else name, []).append(name)

    saved, expressions = {}, {}
    for names in groups.values():
        key, first = names[0], tensors[names[0]]
        start = min(int(tensors[name].storage_offset()) for name in names) // _ALIGNMENT * _ALIGNMENT
        text = f"torch.view_as_complex(saved[{key!r}])" if first.is_complex() else f"saved[{key!r}]"
        is_whole = len(names) == 1 and first.is_contiguous() and first.storage_offset() == start
        if is_whole or not first.numel():
            saved[key], expressions[key] = storable(first), text
            continue
        end = max(_end(tensors[name]) for name in names)
        saved[key] = storable(first.as_strided((end - start,), (1,), start))
        for name in names:
            view = tensors[name]
            expressions[name] = (
                f"{text}.as_strided({(*view.shape,)}, {view.stride()}, {view.storage_offset() - start})"
            )
    return Packed(saved, [expressions[name] for name in tensors])
