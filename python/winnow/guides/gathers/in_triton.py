import torch
import triton
import triton.language as tl

PAIRS = 16
WARPS = 4


@triton.jit
def pair_dots(table, left, right, out, pairs, width, PAIRS: tl.constexpr, BLOCK: tl.constexpr):
    pair = tl.program_id(0) * PAIRS + tl.arange(0, PAIRS)
    # All indices first, so that all rows are then in flight together. Row 0 stands in past the end.
    first = tl.load(left + pair, mask=pair < pairs, other=0)[:, None]
    second = tl.load(right + pair, mask=pair < pairs, other=0)[:, None]
    column = tl.arange(0, BLOCK)[None, :]
    a = tl.load(table + first * width + column, mask=column < width, other=0)
    b = tl.load(table + second * width + column, mask=column < width, other=0)
    tl.store(out + pair, tl.sum(a.to(tl.float32) * b.to(tl.float32), 1), mask=pair < pairs)


class ModelNew(torch.nn.Module):
    def forward(self, table, left, right):
        table, left, right = table.contiguous(), left.contiguous(), right.contiguous()
        pairs, width = len(left), table.shape[1]
        out = table.new_empty(pairs)
        pair_dots[(triton.cdiv(pairs, PAIRS),)](
            table, left, right, out, pairs, width, PAIRS, triton.next_power_of_2(width), num_warps=WARPS
        )
        return out
