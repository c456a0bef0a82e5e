import torch
import triton
import triton.language as tl

ROWS = 2
BLOCK = 2048
WARPS = 4


@triton.jit
def residual(a, x, b, out, rows, columns, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    row = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    starts = a + row[:, None].to(tl.int64) * columns
    sums = tl.zeros((ROWS, BLOCK), tl.float32)
    for first in range(0, columns, BLOCK):
        column = first + tl.arange(0, BLOCK)[None, :]
        tile = tl.load(starts + column, mask=(row[:, None] < rows) & (column < columns), other=0)
        piece = tl.load(x + column, mask=column < columns, other=0)
        sums += tile.to(tl.float32) * piece.to(tl.float32)
    # Threads exchange their sums once, after the loop.
    result = tl.load(b + row, mask=row < rows).to(tl.float32) - tl.sum(sums, 1)
    tl.store(out + row, result, mask=row < rows)


class ModelNew(torch.nn.Module):
    def forward(self, a, x, b):
        a, x, b = a.contiguous(), x.contiguous(), b.contiguous()
        out = torch.empty_like(b)
        residual[(triton.cdiv(len(a), ROWS),)](a, x, b, out, *a.shape, ROWS, BLOCK, num_warps=WARPS)
        return out
