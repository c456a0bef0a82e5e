"""The stages of csr_max's default call, each on its own, to show where the host's time goes."""

import math
from functools import partial

import torch
from ops_graphs import Graph
from ops_timing import Calls
from winnow import _ops
from winnow.ops import csr_max
from winnow.ops._calls import can_skip_dispatcher, place_of
from winnow.ops._csr_operators import _DTYPES, _indices


def stages(graph: Graph) -> Calls:
    """What the first line takes beyond the next three is Python that reads the tensors."""
    row_ptr, col_idx, x = graph.row_ptr, graph.col_idx, graph.features
    out = x.new_empty(graph.rows, x.shape[1])

    def native(function, *plan):
        # The default keeps the output alive.
        return lambda _out=out: function(*arguments, *plan)

    arguments = (
        place_of(x),
        (_indices(row_ptr), _indices(col_idx), len(x)),
        (x.data_ptr(), _DTYPES[x.dtype], x.shape[1], x.stride(0)),
        (out.data_ptr(), 0, -math.inf),
    )
    # Such a graph takes a plan, whose cost the main table has.
    if not _ops.screened_csr_max(*arguments):
        return {}
    return {
        "csr_max": partial(csr_max, row_ptr, col_idx, x),
        "  avoiding the dispatcher": partial(can_skip_dispatcher, x, row_ptr, col_idx),
        "  allocating the output": partial(x.new_empty, *out.shape),
        "  native, with the check": native(_ops.screened_csr_max),
        "native, without the check": native(_ops.csr_max, None),
        "through the dispatcher": partial(torch.ops.winnow.csr_max.default, row_ptr, col_idx, x),
        "nothing (the clock's cost)": lambda: None,
    }
