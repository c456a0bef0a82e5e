import math

import torch
import triton
import triton.language as tl

QUERIES = 128
KEYS = 64
WARPS = 8
STAGES = 3


@triton.jit
def absorb(query, k, v, left, scale, top, total, sums, KEYS: tl.constexpr, EDGE: tl.constexpr):
    """One tile of keys, of which `left` exist. Only a tile at the edge pays for masks."""
    inside = tl.arange(0, KEYS) < left
    key = tl.load(k, mask=inside[:, None], other=0) if EDGE else tl.load(k)
    scores = tl.dot(query, key.T)
    if EDGE:
        scores = tl.where(inside[None, :], scores, -float("inf"))
    new_top = tl.maximum(top, tl.max(scores, 1) * scale)
    weights = tl.exp2(scores * scale - new_top[:, None])
    shrink = tl.exp2(top - new_top)
    value = tl.load(v, mask=inside[:, None], other=0) if EDGE else tl.load(v)
    sums = tl.dot(weights.to(value.dtype), value, sums * shrink[:, None])
    return new_top, total * shrink + tl.sum(weights, 1), sums


@triton.jit
def attend(q, k, v, out, queries, keys, scale, DIM: tl.constexpr, QUERIES: tl.constexpr, KEYS: tl.constexpr):
    head = tl.program_id(1).to(tl.int64)
    rows = tl.program_id(0) * QUERIES + tl.arange(0, QUERIES)[:, None]
    features = tl.arange(0, DIM)[None, :]
    at = (head * queries + rows) * DIM + features
    query = tl.load(q + at, mask=rows < queries, other=0)
    k, v = k + head * keys * DIM, v + head * keys * DIM
    tile = tl.arange(0, KEYS)[:, None] * DIM + features
    top = tl.full((QUERIES,), -float("inf"), tl.float32)
    total = tl.zeros((QUERIES,), tl.float32)
    sums = tl.zeros((QUERIES, DIM), tl.float32)
    whole = keys // KEYS * KEYS
    for first in range(0, whole, KEYS):
        here = first * DIM + tile
        top, total, sums = absorb(query, k + here, v + here, KEYS, scale, top, total, sums, KEYS, False)
    if whole < keys:
        last = whole * DIM + tile
        top, total, sums = absorb(
            query, k + last, v + last, keys - whole, scale, top, total, sums, KEYS, True
        )
    tl.store(out + at, sums * (1 / total)[:, None], mask=rows < queries)


class ModelNew(torch.nn.Module):
    def forward(self, q, k, v):
        q, k, v = q.contiguous(), k.contiguous(), v.contiguous()
        batch, heads, queries, dim = q.shape
        out = torch.empty_like(q)
        scale = math.log2(math.e) / math.sqrt(dim)  # The hardware's exponential is exp2.
        attend[(triton.cdiv(queries, QUERIES), batch * heads)](
            q, k, v, out, queries, k.shape[2], scale, dim, QUERIES, KEYS, num_warps=WARPS, num_stages=STAGES
        )
        return out
