import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

TILE_M = 128
TILE_N = 256
TILE_K = 64
WARPS = 8
STAGES = 3


@triton.jit
def quadratic(a, b, out, m, n, k, TILE_M: tl.constexpr, TILE_N: tl.constexpr, TILE_K: tl.constexpr):
    across = tl.cdiv(n, TILE_N)
    tiles = tl.cdiv(m, TILE_M) * across
    # One program for each SM. With flatten, the next tile's loads start during this tile's epilogue.
    for tile in tl.range(tl.program_id(0), tiles, tl.num_programs(0), flatten=True):
        row, column = tile // across * TILE_M, tile % across * TILE_N
        sums = tl.zeros((TILE_M, TILE_N), tl.float32)
        for step in range(tl.cdiv(k, TILE_K)):
            # No masks: TMA reads zeros past an edge, and writes nothing there.
            sums = tl.dot(a.load([row, step * TILE_K]), b.load([column, step * TILE_K]).T, sums)
        out.store([row, column], ((sums + 1) * (sums + 1)).to(out.dtype))


class ModelNew(torch.nn.Module):
    def forward(self, a, b):
        (m, k), n = a.shape, len(b)
        out = a.new_empty(m, n)
        described = (
            TensorDescriptor.from_tensor(a.contiguous(), [TILE_M, TILE_K]),
            TensorDescriptor.from_tensor(b.contiguous(), [TILE_N, TILE_K]),
            TensorDescriptor.from_tensor(out, [TILE_M, TILE_N]),
        )
        grid = (torch.cuda.get_device_properties(a.device).multi_processor_count,)
        quadratic[grid](*described, m, n, k, TILE_M, TILE_N, TILE_K, num_warps=WARPS, num_stages=STAGES)
        return out
