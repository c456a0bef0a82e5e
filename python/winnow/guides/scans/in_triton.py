import torch
import triton
import triton.language as tl

BLOCK = 2048
WARPS = 4


@triton.jit
def higher(earlier, later):
    return tl.maximum(earlier, later, tl.PropagateNan.ALL)


@triton.jit
def drawdown(x, out, columns, BLOCK: tl.constexpr):
    start = tl.program_id(0).to(tl.int64) * columns
    carry = -float("inf")  # The result of all earlier pieces.
    for first in range(0, columns, BLOCK):
        column = first + tl.arange(0, BLOCK)
        piece = tl.load(x + start + column, mask=column < columns, other=-float("inf")).to(tl.float32)
        peaks = higher(carry, tl.associative_scan(piece, 0, higher))
        tl.store(out + start + column, peaks - piece, mask=column < columns)
        carry = higher(carry, tl.reduce(piece, 0, higher))


class ModelNew(torch.nn.Module):
    def forward(self, x):
        x = x.contiguous()
        out = torch.empty_like(x)
        drawdown[(len(x),)](x, out, x.shape[1], BLOCK, num_warps=WARPS)
        return out
