"""One step of a Llama or Qwen2 decoder layer at batch 1 with a static cache, in six Triton launches.

The step reads every weight once and little else, so each kernel is a matrix-vector product with whatever comes
before and after it fused in. Prompts are left to PyTorch's matrix products.
"""

import torch
import triton
import triton.language as tl

SPLITS = 8  # Of the cache, so that attention has more blocks than heads.


@triton.jit
def normed_products(x, gain, eps, one, other, rows, WIDTH: tl.constexpr, PADDED: tl.constexpr):
    """Rows of two matrices, times the normed x. All loads come before the first sum, which waits at a barrier."""
    at = tl.arange(0, PADDED)[None, :]
    tile, inside = rows[:, None] * WIDTH + at, at < WIDTH
    first = tl.load(one + tile, inside, 0, eviction_policy="evict_first")
    second = tl.load(other + tile, inside, 0, eviction_policy="evict_first")
    values = tl.load(x + at, inside, 0).to(tl.float32)
    vector = values * tl.load(gain + at, inside, 0).to(tl.float32)
    scale = tl.rsqrt(tl.sum(values * values, 1) / WIDTH + eps)
    return tl.sum(first.to(tl.float32) * vector, 1) * scale, tl.sum(second.to(tl.float32) * vector, 1) * scale


@triton.jit
def head_pairs(
    x, gain, eps, weight, bias, head, low, SIZE: tl.constexpr, WIDTH: tl.constexpr, PADDED: tl.constexpr
):
    """The elements `low` of a head, and those half a head further, which the rotation mixes with them."""
    rows = head * SIZE + low
    first, second = normed_products(x, gain, eps, weight, weight + SIZE // 2 * WIDTH, rows, WIDTH, PADDED)
    if bias is not None:
        first += tl.load(bias + rows).to(tl.float32)
        second += tl.load(bias + rows + SIZE // 2).to(tl.float32)
    return first, second


@triton.jit
def store_rotated(target, first, second, cos, sin, low, SIZE: tl.constexpr):
    high = low + SIZE // 2
    tl.store(
        target + low, first * tl.load(cos + low).to(tl.float32) - second * tl.load(sin + low).to(tl.float32)
    )
    tl.store(
        target + high,
        second * tl.load(cos + high).to(tl.float32) + first * tl.load(sin + high).to(tl.float32),
    )


@triton.jit
def project(
    x, gain, wq, wk, wv, bq, bk, bv, cos, sin, position, queries, keys, values, room, eps,
    HEADS: tl.constexpr, GROUPS: tl.constexpr, SIZE: tl.constexpr, WIDTH: tl.constexpr, PADDED: tl.constexpr,
    PAIRS: tl.constexpr,
):  # fmt: skip
    head, low = tl.program_id(1), tl.program_id(0) * PAIRS + tl.arange(0, PAIRS)
    place = tl.load(position)
    if head < HEADS:
        first, second = head_pairs(x, gain, eps, wq, bq, head, low, SIZE, WIDTH, PADDED)
        store_rotated(queries + head * SIZE, first, second, cos, sin, low, SIZE)
    elif head < HEADS + GROUPS:
        first, second = head_pairs(x, gain, eps, wk, bk, head - HEADS, low, SIZE, WIDTH, PADDED)
        store_rotated(keys + ((head - HEADS) * room + place) * SIZE, first, second, cos, sin, low, SIZE)
    else:
        first, second = head_pairs(x, gain, eps, wv, bv, head - HEADS - GROUPS, low, SIZE, WIDTH, PADDED)
        row = ((head - HEADS - GROUPS) * room + place) * SIZE
        tl.store(values + row + low, first)
        tl.store(values + row + low + SIZE // 2, second)


@triton.jit
def attend(
    queries, keys, values, mask, partial, peaks, totals, room, scale,
    SHARERS: tl.constexpr, SIZE: tl.constexpr, SPLITS: tl.constexpr, TILE: tl.constexpr,
):  # fmt: skip
    head, split, at = tl.program_id(0), tl.program_id(1), tl.arange(0, SIZE)
    query = tl.load(queries + head * SIZE + at).to(tl.float32) * scale
    peak, total, mixed = -1e30, 0.0, tl.zeros([SIZE], tl.float32)
    # The splits take turns, so that all have work while most of the cache is still masked.
    for start in range(split * TILE, room, SPLITS * TILE):
        places = start + tl.arange(0, TILE)
        seen = tl.load(mask + places, places < room, 0) != 0
        tile = (head // SHARERS * room + places[:, None]) * SIZE + at[None, :]
        key, value = tl.load(keys + tile, seen[:, None], 0), tl.load(values + tile, seen[:, None], 0)
        scores = tl.where(seen, tl.sum(key.to(tl.float32) * query[None, :], 1), -float("inf"))
        new_peak = tl.maximum(peak, tl.max(scores))
        shares, fading = tl.exp(scores - new_peak), tl.exp(peak - new_peak)
        mixed = mixed * fading + tl.sum(shares[:, None] * value.to(tl.float32), 0)
        peak, total = new_peak, total * fading + tl.sum(shares)
    tl.store(partial + (head * SPLITS + split) * SIZE + at, mixed)
    tl.store(peaks + head * SPLITS + split, peak)
    tl.store(totals + head * SPLITS + split, total)


@triton.jit
def combine(partial, peaks, totals, attended, position, SIZE: tl.constexpr, SPLITS: tl.constexpr):
    head, at = tl.program_id(0), tl.arange(0, SIZE)
    splits = head * SPLITS + tl.arange(0, SPLITS)
    peak = tl.load(peaks + splits)
    fading = tl.exp(peak - tl.max(peak))
    total = tl.sum(fading * tl.load(totals + splits))
    mixed = tl.sum(fading[:, None] * tl.load(partial + splits[:, None] * SIZE + at[None, :]), 0)
    tl.store(attended + head * SIZE + at, tl.where(total == 0, 0, mixed / total))
    if head == 0:  # `project` has read it by now.
        tl.store(position, tl.load(position) + 1)


@triton.jit
def add_product(y, residual, weight, x, WIDTH: tl.constexpr, ROWS: tl.constexpr, TILE: tl.constexpr):
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    sums = tl.zeros([ROWS, TILE], tl.float32)
    for start in tl.static_range(0, WIDTH, TILE):
        at = start + tl.arange(0, TILE)[None, :]
        tile = tl.load(weight + rows[:, None] * WIDTH + at, at < WIDTH, 0, eviction_policy="evict_first")
        sums += tile.to(tl.float32) * tl.load(x + at, at < WIDTH, 0).to(tl.float32)
    tl.store(y + rows, tl.load(residual + rows).to(tl.float32) + tl.sum(sums, 1))


@triton.jit
def gated(y, x, gain, gate, up, eps, WIDTH: tl.constexpr, PADDED: tl.constexpr, ROWS: tl.constexpr):
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    gates, ups = normed_products(x, gain, eps, gate, up, rows, WIDTH, PADDED)
    tl.store(y + rows, gates * tl.sigmoid(gates) * ups)


def plus_product(residual, weight, x):
    y, (rows, width) = torch.empty_like(residual), weight.shape
    add_product[(rows,)](y, residual, weight, x, width, ROWS=1, TILE=min(triton.next_power_of_2(width), 2048))
    return y


class ModelNew(Model):  # noqa: F821
    def forward(self, x, mask, positions, cache, use_cache, rotation):
        layer = None if cache is None else cache.layers[self.self_attn.layer_idx]
        is_static = (
            isinstance(getattr(layer, "cumulative_length", None), torch.Tensor) and layer.is_initialized
        )
        if x.shape[0] * x.shape[1] != 1 or not is_static or mask is None:
            return super().forward(x, mask, positions, cache, use_cache, rotation)
        x = plus_product(x, self.self_attn.o_proj.weight, self.attention(x, mask, layer, *rotation))
        mlp, norm, width = self.mlp, self.post_attention_layernorm, x.shape[-1]
        hidden = x.new_empty(mlp.gate_proj.out_features)
        gated[(len(hidden),)](
            hidden, x, norm.weight, mlp.gate_proj.weight, mlp.up_proj.weight, norm.variance_epsilon,
            width, triton.next_power_of_2(width), ROWS=1,
        )  # fmt: skip
        return plus_product(x, mlp.down_proj.weight, hidden)

    def attention(self, x, mask, layer, cos, sin):
        own, norm, width = self.self_attn, self.input_layernorm, x.shape[-1]
        size, room, position = own.head_dim, layer.keys.shape[2], layer.cumulative_length
        heads, groups = own.q_proj.out_features // size, own.k_proj.out_features // size
        parts = own.q_proj, own.k_proj, own.v_proj
        queries, attended = x.new_empty(heads * size), x.new_empty(heads * size)
        project[(size // 2, heads + 2 * groups)](
            x, norm.weight, *(part.weight for part in parts), *(part.bias for part in parts), cos, sin, position,
            queries, layer.keys, layer.values, room, norm.variance_epsilon,
            heads, groups, size, width, triton.next_power_of_2(width), PAIRS=1,
        )  # fmt: skip
        partial = x.new_empty(heads, SPLITS, size, dtype=torch.float32)
        peaks, totals = partial.new_empty(heads, SPLITS), partial.new_empty(heads, SPLITS)
        attend[(heads, SPLITS)](
            queries, layer.keys, layer.values, mask, partial, peaks, totals, room, own.scaling,
            heads // groups, size, SPLITS, TILE=32, num_warps=2,
        )  # fmt: skip
        combine[(heads,)](partial, peaks, totals, attended, position, size, SPLITS, num_warps=1)
        return attended
