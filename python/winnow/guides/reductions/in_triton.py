import torch
import triton
import triton.language as tl

WARPS = 4


@triton.jit
def extremes(low, high, other_low, other_high):
    """Both in one reduction, which shares its barriers. tl.min and tl.max would also drop a NaN."""
    return tl.minimum(low, other_low, tl.PropagateNan.ALL), tl.maximum(high, other_high, tl.PropagateNan.ALL)


@triton.jit
def stretch(x, out, columns, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    inside = column < columns
    at = tl.program_id(0).to(tl.int64) * columns + column
    # The row is read once, and stays in registers for both reductions and the store.
    row = tl.load(x + at, mask=inside).to(tl.float32)
    padded = tl.where(inside, row, float("inf")), tl.where(inside, row, -float("inf"))
    low, high = tl.reduce(padded, 0, extremes)
    tl.store(out + at, (row - low) * (1 / (high - low)), mask=inside)


class ModelNew(torch.nn.Module):
    def forward(self, x):
        x = x.contiguous()
        rows, columns = x.shape
        out = torch.empty_like(x)
        stretch[(rows,)](x, out, columns, triton.next_power_of_2(columns), num_warps=WARPS)
        return out
