"""The operations that PyTorch's fused attention needs: those of the query-key pairs that are not masked."""

import math
from fractions import Fraction
from itertools import pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor

Named = dict[str, Any]  # An operator's arguments, by the names in its schema.

# Masks add -inf, the dtype's lowest value, -1e9 or -1e4, which bfloat16 rounds to -9984.
MASKED_BELOW = -9e3
_CHUNK = 1 << 24
_FROM_TOP_LEFT, _FROM_BOTTOM_RIGHT = 1, 2  # The efficient kernels' custom_mask_type.


def true_share(flags: Tensor) -> Fraction:
    """In chunks, since a GPU counts in a copy of eight bytes for each flag."""
    count = sum(int(chunk.count_nonzero()) for chunk in flags.reshape(-1).split(_CHUNK))
    return Fraction(count, max(flags.numel(), 1))


def _kept(mask: Tensor) -> Tensor:
    """Without the dimensions that only repeat. A NaN masks nothing."""
    mask = mask[tuple(slice(1 if stride == 0 else None) for stride in mask.stride())]
    return mask if mask.dtype == torch.bool else ~(mask < MASKED_BELOW)


class _Band(NamedTuple):
    """How many keys a query sees on each side of its own place. None is all of them."""

    before: int | None
    after: int | None
    ends_aligned: bool  # With unequal lengths, the last query's place is the last key's.

    def diagonals(self, queries: int, keys: int) -> tuple[int, int]:
        own = keys - queries if self.ends_aligned else 0
        return (
            -queries if self.before is None else own - self.before,
            keys if self.after is None else own + self.after,
        )

    def pairs(self, queries: int, keys: int, mask: Tensor | None = None) -> Fraction:
        """The mean over the batch and the heads."""
        low, high = self.diagonals(queries, keys)
        if mask is None or mask.is_meta or mask.numel() == 0:
            rows = (min(keys, row + high + 1) - max(0, row + low) for row in range(queries))
            return Fraction(sum(max(0, seen) for seen in rows))
        kept = _kept(mask)
        if self.before is not None or self.after is not None:
            kept = kept.expand(*kept.shape[:-2], queries, keys).tril(high).triu(low)
        return queries * keys * true_share(kept)


def _first(given: Named, *names: str) -> Any:
    return next((given[name] for name in names if given.get(name) is not None), None)


def _band(name: str, given: Named) -> _Band:
    if "custom_mask_type" in given:
        kind, window = given["custom_mask_type"], given.get("window_size")
        causal = kind in (_FROM_TOP_LEFT, _FROM_BOTTOM_RIGHT)
        return _Band(window - 1 if window else None, 0 if causal else None, kind == _FROM_BOTTOM_RIGHT)
    sides = (given.get("window_size_left"), given.get("window_size_right"))
    before, after = (None if side is None or side < 0 else side for side in sides)
    flash_on_gpu = "flash" in name and "for_cpu" not in name
    return _Band(before, 0 if given.get("is_causal") else after, ends_aligned=flash_on_gpu)


def _lengths(offsets: Tensor) -> list[int]:
    return [end - start for start, end in pairwise(offsets.tolist())]


def _pairs_of_all_heads(name: str, given: Named) -> Fraction:
    """Grouped queries share keys and values, but each query head has products of its own."""
    query, key, band = given["query"], given["key"], _band(name, given)
    heads_first = name.startswith("_scaled_dot_product") or "cudnn" in name
    if query.is_nested:
        sequences = zip(query.unbind(), key.unbind(), strict=True)
        return sum((q.size(0) * band.pairs(q.size(1), k.size(1)) for q, k in sequences), Fraction())
    offsets = _first(given, "cum_seq_q", "cu_seqlens_q")
    if offsets is not None and (query.dim() == 3 or not heads_first):  # Sequences, packed end to end.
        used = _first(given, "seqused_k", "seqlen_k")
        keys = _lengths(_first(given, "cum_seq_k", "cu_seqlens_k")) if used is None else used.tolist()
        return int(query.size(-2)) * sum(map(band.pairs, _lengths(offsets), keys), Fraction())
    along = -2 if heads_first else 1
    queries: int = query.size(along)
    heads: int = math.prod(query.shape[:-1]) // max(queries, 1)
    return heads * band.pairs(queries, key.size(along), _first(given, "attn_mask", "attn_bias", "bias"))


def attention(name: str, given: Named, _: Any) -> int:
    """Backward has four products to forward's two. That a kernel computes the scores again is its choice."""
    products = 2 if name.endswith("backward") else 1
    width = given["query"].size(-1) + given["value"].size(-1)
    return int(2 * products * width * _pairs_of_all_heads(name, given))


def flex_attention(name: str, args: tuple[Any, ...]) -> int:
    """It has no schema. Its block mask ends with the mask's function, and `args` with what that captures."""
    from torch.nn.attention.flex_attention import create_mask  # The model has imported it already.

    query, key, value = args[:3]
    block_mask = next(value for value in args if isinstance(value, tuple))
    batch, heads, queries, _ = query.shape

    def keeps(sample: Tensor, head: Tensor, row: Tensor, column: Tensor) -> Any:
        return block_mask[-1](sample, head, row, column, *args[-1])

    mask = create_mask(keeps, batch, heads, queries, key.size(2), query.device)
    return attention(
        f"_scaled_dot_product_{name}", {"query": query, "key": key, "value": value, "bias": mask}, None
    )


def attention_layer(_name: str, given: Named, _: Any) -> int:
    """nn.MultiheadAttention's and nn.TransformerEncoderLayer's fast path, which is for self-attention only."""
    source, mask, width = _first(given, "query", "src"), given.get("mask"), given["embed_dim"]
    lengths = [len(sequence) for sequence in source.unbind()]
    weights = ("qkv_weight", "proj_weight", "ffn_weight_1", "ffn_weight_2")
    linear = sum(lengths) * sum(given[name].numel() for name in weights if name in given)
    kept = Fraction(1) if mask is None else true_share(mask == 0)  # Here a mask marks what is left out.
    return int(2 * (linear + 2 * width * kept * sum(length**2 for length in lengths)))


FUSED = (
    "_scaled_dot_product_flash_attention",
    "_scaled_dot_product_flash_attention_for_cpu",
    "_scaled_dot_product_efficient_attention",
    "_scaled_dot_product_cudnn_attention",
    "_scaled_dot_product_fused_attention_overrideable",
    "_flash_attention",
    "_efficient_attention",
    "_cudnn_attention",
)
