import torch
import triton
import triton.language as tl

TILE_M = 128
TILE_N = 256
TILE_K = 64
WARPS = 8
STAGES = 3


@triton.jit
def scores(
    a, b, scale, out, m, n, K: tl.constexpr, TILE_M: tl.constexpr, TILE_N: tl.constexpr, TILE_K: tl.constexpr
):
    rows = tl.program_id(1) * TILE_M + tl.arange(0, TILE_M)
    columns = tl.program_id(0) * TILE_N + tl.arange(0, TILE_N)
    inner = tl.arange(0, TILE_K)
    # Rows past the edge wrap around, so that only the store needs a mask for them.
    left = a + (rows % m)[:, None] * K + inner[None, :]
    right = b + (columns % n)[None, :] * K + inner[:, None]
    sums = tl.zeros((TILE_M, TILE_N), tl.float32)
    for first in range(0, K, TILE_K):
        inside = inner < K - first
        sums = tl.dot(
            tl.load(left + first, mask=inside[None, :], other=0),
            tl.load(right + first, mask=inside[:, None], other=0),
            sums,
        )
    # The epilogue works on the float32 sums, in registers.
    sums *= tl.load(scale + columns, mask=columns < n).to(tl.float32)[None, :]
    wanted = (rows < m)[:, None] & (columns < n)[None, :]
    tl.store(out + rows[:, None] * n + columns[None, :], sums / (1 + tl.abs(sums)), mask=wanted)


class ModelNew(torch.nn.Module):
    def forward(self, a, b, scale):
        a, b, scale = a.contiguous(), b.contiguous(), scale.contiguous()
        (m, k), n = a.shape, len(b)
        assert max(m * k, n * k, m * n) < 2**31, "offsets have 32 bits"
        out = a.new_empty(m, n)
        grid = (triton.cdiv(n, TILE_N), triton.cdiv(m, TILE_M))
        scores[grid](a, b, scale, out, m, n, k, TILE_M, TILE_N, TILE_K, num_warps=WARPS, num_stages=STAGES)
        return out
