"""Max pooling over each node's neighbours in a CSR graph. A node without neighbours gets -inf."""

# ruff: noqa: F821 - the judge supplies popcorn_pri.

import torch


class Model(torch.nn.Module):
    def forward(self, row_ptr, col_idx, features):
        nodes, width = row_ptr.numel() - 1, features.shape[1]
        degrees = row_ptr.diff().long()
        targets = torch.repeat_interleave(degrees, output_size=col_idx.numel())
        pooled = features.new_full((nodes, width), float("-inf"))
        return pooled.scatter_reduce_(0, targets[:, None].expand(-1, width), features[col_idx], "amax")


def get_inputs():
    # About 640 nodes with about 16 neighbours and 80 features each; the indices are int32.
    return list(popcorn_pri.make_csr_graph(640, 16, 80))


def get_init_inputs():
    return []
