"""Plain references and random inputs for the tests of winnow.ops."""

import math

import numpy as np
import torch

FLOATS = [torch.float32, torch.float64, torch.float16, torch.bfloat16]


def reference_max(row_ptr, col_idx, features, empty_value=-math.inf):
    """The maxima and the argmax, row by row. NumPy's argmax takes the first NaN, or else the first maximum."""
    offsets, sources, numbers = (
        row_ptr.tolist(),
        col_idx.cpu().numpy(),
        features.detach().cpu().double().numpy(),
    )
    values = np.full((len(offsets) - 1, numbers.shape[1]), empty_value, dtype=np.float64)
    argmax = np.full(values.shape, -1)
    for row, (begin, end) in enumerate(zip(offsets, offsets[1:], strict=False)):
        if end > begin:
            neighbours = numbers[sources[begin:end]]
            values[row], argmax[row] = neighbours.max(0), begin + neighbours.argmax(0)
    return torch.from_numpy(values).to(features.dtype), torch.from_numpy(argmax)


def reference_gradient(gradient, argmax, col_idx, sources):
    rows, columns = (argmax.cpu() >= 0).nonzero(as_tuple=True)
    total = torch.zeros(sources, gradient.shape[1], dtype=torch.float64)
    targets = col_idx.cpu().long()[argmax.cpu()[rows, columns]]
    return total.index_put_((targets, columns), gradient.cpu().double()[rows, columns], accumulate=True)


def make_graph(rng, degrees, sources, device, dtypes=(torch.int32, torch.int32)):
    row_ptr = torch.from_numpy(np.concatenate([[0], np.cumsum(degrees)]))
    col_idx = torch.from_numpy(rng.integers(sources, size=int(row_ptr[-1])))
    return row_ptr.to(device, dtypes[0]), col_idx.to(device, dtypes[1])


def make_numbers(rng, shape, dtype, special_share=0.0):
    """Some are infinite, NaN of either sign, zero of either sign, subnormal or huge."""
    numbers = torch.from_numpy(rng.normal(rng.choice([0, -5]), size=shape)).to(dtype)
    limits = torch.finfo(dtype)
    specials = [math.nan, math.inf, -math.inf, 0.0, -0.0, limits.tiny / 4, -limits.tiny / 4, limits.min]
    choices = torch.tensor(specials, dtype=dtype)
    all_ones = torch.full((dtype.itemsize,), 255, dtype=torch.uint8).view(dtype)
    picked = torch.cat([choices, all_ones])[rng.integers(len(specials) + 1, size=shape)]
    return torch.where(torch.from_numpy(rng.random(shape) < special_share), picked, numbers)


def in_random_layout(rng, matrix, device):
    """The same numbers: dense, misaligned, with padded rows, transposed or with gaps between columns."""
    rows, width = matrix.shape
    pad = int(rng.choice([1, 2, 4, 8]))
    layouts = [
        (width, 1, 0),
        (width, 1, 0),
        (width, 1, pad),
        (width + pad, 1, 0),
        (1, rows, 0),
        (2 * width, 2, 0),
    ]
    row_stride, column_stride, offset = layouts[rng.integers(len(layouts))]
    size = offset + (rows - 1) * row_stride + (width - 1) * column_stride + 1
    storage = torch.empty(size, dtype=matrix.dtype, device=device)
    return storage.as_strided(matrix.shape, (row_stride, column_stride), offset).copy_(matrix)


def assert_same(got, expected):
    torch.testing.assert_close(got, expected, rtol=0, atol=0, equal_nan=True, check_device=False)
