"""FlashInfer's `dsa_topk_indexer` definitions. Their result is a choice of tokens, in any order and among ties."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from winnow.worker.suites.definition import Definition, flashinfer_errors, shape_of
from winnow.worker.suites.task import Task, TensorSpec, Workload

_CACHE = "k_index_cache_fp8"
_INPUTS = ("q_index_fp8", _CACHE, "weights", "seq_lens", "block_table")
_FP8 = torch.float8_e4m3fn
_SCALE_BYTES = torch.float32.itemsize


def is_indexer(task: Task) -> bool:
    names = {spec["name"] for spec in task["inputs"]}
    is_named = task["suite"] == "flashinfer" and task["name"].startswith("dsa_topk_indexer")
    return is_named and names.issuperset(_INPUTS) and len(task["outputs"]) == 1


def packed_cache(keys: Tensor) -> Tensor:
    """From [pages, tokens, width]. A page's bytes are all of its keys in fp8, and then each token's scale."""
    scales = keys.abs().float().amax(-1, keepdim=True).clamp(min=1e-4) / torch.finfo(_FP8).max
    parts = [part.flatten(1).view(torch.int8) for part in ((keys / scales).to(_FP8), scales)]
    return torch.cat(parts, 1).view(*keys.shape[:2], 1, -1)


def _keys_at(cache: Tensor, tokens: Tensor) -> Tensor:
    pages, page_size, _, width = cache.shape
    keys, scales = cache.reshape(pages, -1).tensor_split([-page_size * _SCALE_BYTES], 1)
    page, offset = tokens // page_size, tokens % page_size
    values = keys.view(pages, page_size, width - _SCALE_BYTES)[page, offset].view(_FP8)
    return values.float() * scales.view(pages, page_size, _SCALE_BYTES)[page, offset].view(torch.float32)


class TopkIndexer(Definition):
    def declarations(self) -> Mapping[str, Any]:
        return {**super().declarations(), "check_outputs": self.objection}

    def random_input(self, spec: TensorSpec, workload: Workload) -> Any:
        """Random bytes would make NaN and huge scales."""
        if spec["name"] != _CACHE:
            return super().random_input(spec, workload)
        pages, page_size, _, width = shape_of(spec, workload)
        shape = pages, page_size, width - _SCALE_BYTES
        return packed_cache(torch.randn(shape, dtype=torch.bfloat16, device=self.device))

    def objection(self, arguments: Sequence[Any], got: Tensor, expected: Tensor) -> str | None:
        given = dict(zip(self.argument_names(), arguments, strict=False))
        queries, cache, weights, lengths, tables = (given[name] for name in _INPUTS)
        offsets = torch.arange(cache.shape[1], device=cache.device)
        for row, length in enumerate(lengths.tolist()):
            # What is negative is padding.
            ours, theirs = (side[row][side[row] >= 0].long() for side in (got, expected))
            own_tokens = (tables[row].long()[:, None] * len(offsets) + offsets).flatten()[:length]
            if not torch.isin(ours, own_tokens).all():
                return f"row {row} names a token that is not of its sequence"
            if len(ours.unique()) != len(ours):
                return f"row {row} names a token twice"
            if len(ours) != len(theirs):
                return f"row {row} names {len(ours)} tokens, and the reference {len(theirs)}"
            products = queries[row].float() @ _keys_at(cache, torch.cat([ours, theirs])).T
            scores = (products.relu() * weights[row][:, None]).sum(0)
            ranked, wanted = scores.view(2, len(ours)).sort().values
            bad, error, _ = flashinfer_errors(ranked, wanted)
            if (bad | (ranked.isnan() != wanted.isnan())).any():
                worst = float(error.max())
                return f"the sorted scores of row {row}'s tokens are up to {worst:.3g} off the reference's"
        return None
