"""How FlashInfer judges a sampler: by which tokens it draws, and how often."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from winnow.worker.suites.task import Function, Suite

_SINGLE_CALLS = 100
_SAMPLES_OF_A_ROW = 500_000
_ROWS_OF_A_CALL = 10_000
_NUCLEUS_SLACK = 0.05
_LARGEST_DISTANCE = 0.2


def allowed_tokens(probs: Tensor, top_k: Tensor | None, top_p: Tensor | None) -> Tensor:
    """Both limits are taken of the whole row. Ties with the last of the top k are in, and so is the likeliest."""
    ranked, order = probs.sort(-1, descending=True)
    allowed = torch.ones_like(probs, dtype=torch.bool)
    if top_k is not None:
        count = top_k.long().expand(len(probs))[:, None]
        allowed &= (count <= 0) | (probs >= ranked.gather(1, count.clamp(1, probs.shape[1]) - 1))
    if top_p is not None:
        mass = top_p.expand(len(probs))[:, None]
        within = (ranked.cumsum(-1) <= mass + _NUCLEUS_SLACK) | (mass <= 0) | (mass >= 1)
        within[:, 0] = True
        allowed &= torch.empty_like(within).scatter_(1, order, within)
    return allowed


def _frequencies(sampler: Function, arguments: Sequence[Any], probs: Tensor) -> Tensor:
    """The batch is repeated, so that few calls give many samples."""
    rows, vocabulary = probs.shape
    repeats = max(1, _ROWS_OF_A_CALL // rows)
    calls = math.ceil(_SAMPLES_OF_A_ROW / repeats)
    repeated = tree_map_only(
        Tensor, lambda one: torch.cat([one] * repeats) if one.ndim else one, [*arguments]
    )
    counts = torch.zeros_like(probs, dtype=torch.float32)
    for _ in range(calls):
        tokens = sampler(*repeated).reshape(repeats, rows).T.long()
        # A token outside the vocabulary must not fault the device. It is missing from its row instead.
        is_token = (tokens >= 0) & (tokens < vocabulary)
        counts.scatter_add_(1, tokens * is_token, is_token.float())
    return counts / (calls * repeats)


def objection(suite: Suite, sampler: Function, arguments: Sequence[Any]) -> str | None:
    given = dict(zip(suite.argument_names(), arguments, strict=False))
    probs = torch.atleast_2d(given["probs"])
    top_k, top_p = (
        torch.as_tensor(given[limit], device=probs.device) if limit in suite.task["name"].lower() else None
        for limit in ("top_k", "top_p")
    )
    allowed = allowed_tokens(probs, top_k, top_p)
    for _ in range(_SINGLE_CALLS):
        tokens = sampler(*arguments).reshape(len(probs), 1).long()
        if ((tokens < 0) | (tokens >= probs.shape[1])).any():
            return "a sample lies outside the vocabulary"
        if not allowed.gather(1, tokens).all():
            return "a sample lies outside the tokens that its row's limits allow"
    kept = probs.float() * allowed
    gaps = _frequencies(sampler, arguments, probs) - kept / kept.sum(-1, keepdim=True)
    distance = float(gaps.abs().sum(-1).max()) / 2
    if distance > _LARGEST_DISTANCE:
        return f"a row's samples are {distance:.3g} from its distribution in total variation, over {_LARGEST_DISTANCE}"
    return None
