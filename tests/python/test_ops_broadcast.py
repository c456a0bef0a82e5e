"""masked_row_broadcast against torch.where, on both devices."""

import math

import pytest
import torch
from ops_support import assert_same
from winnow.ops import masked_row_broadcast, masked_row_broadcast_

# One process, and so one CUDA context.
pytestmark = pytest.mark.xdist_group("ops")

SHAPES = [
    (18, 44),
    (1, 1),
    (7,),
    (5, 3),
    (33, 16),
    (9, 4, 8),
    (3, 5000),
    (1301, 130),
    (4, 0),
    (259, 7),
    (300,),
]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def as_bytes(tensor):
    return tensor.flatten().view(torch.uint8).view(*tensor.shape, tensor.element_size())


@pytest.mark.parametrize(
    "dtype", [torch.uint8, torch.float8_e4m3fn, torch.bfloat16, torch.float32, torch.int64, torch.complex128]
)
def test_every_bit_is_kept(device, dtype):
    for shape in SHAPES:
        for offset in (0, 1):
            size = (math.prod(shape) + offset + 1) * dtype.itemsize
            noise = torch.randint(256, (size,), dtype=torch.uint8, device=device)
            x, last = noise.view(dtype)[offset:-1].view(shape), noise[-1].item()
            mask = torch.rand(shape[1:], device=device) < 0.5
            row = int(torch.randint(-shape[0], shape[0], ()))
            before = as_bytes(x).clone()
            expected = torch.where(mask[..., None], before[row], before)

            assert torch.equal(as_bytes(masked_row_broadcast(x, mask, row)), expected)
            assert torch.equal(as_bytes(x), before)
            assert masked_row_broadcast_(x, mask, row) is x
            assert torch.equal(as_bytes(x), expected)
            assert noise[-1] == last


@pytest.mark.parametrize("mask_shape", [(), (6,), (4, 1), (1, 4, 6)])
def test_strided_inputs_and_masks_that_broadcast(device, mask_shape):
    whole = torch.randn(6, 4, 10, device=device)
    before = whole.clone()
    x = whole.permute(2, 1, 0)[::2]
    mask = torch.rand(mask_shape, device=device) < 0.6
    expected = torch.where(mask, x[2], x)
    assert_same(masked_row_broadcast(x, mask, 2), expected)
    assert_same(masked_row_broadcast_(x, mask, 2), expected)
    assert_same(whole[..., 1::2], before[..., 1::2])


def test_lazily_conjugated_and_negated_inputs(device):
    mask = torch.tensor([True, False, True], device=device)
    conjugate = torch.randn(4, 3, dtype=torch.complex64, device=device).conj()
    for x in (conjugate, conjugate.imag):
        assert_same(masked_row_broadcast(x, mask), torch.where(mask, x[0], x))


def test_a_mask_that_is_part_of_x(device):
    x = torch.rand(3000, 200, device=device) < 0.5
    expected = torch.where(x[1], x[0], x)
    assert_same(masked_row_broadcast_(x, x[1]), expected)


def test_no_rows(device):
    x = torch.ones(0, 3, device=device, requires_grad=True)
    masked_row_broadcast(x, torch.ones(3, dtype=torch.bool, device=device)).sum().backward()
    assert x.grad.shape == (0, 3)


def test_bad_arguments(device):
    x, mask = torch.ones(2, 3, device=device), torch.ones(3, dtype=torch.bool, device=device)
    for error, message, arguments in [
        (TypeError, "torch.bool", (x, mask.int())),
        (ValueError, "does not broadcast", (x, mask[:2])),
        (ValueError, "does not broadcast", (x, mask.expand(2, 3))),
        (ValueError, "at least one dimension", (x[0, 0], mask)),
        (ValueError, "is on meta", (x, mask.to("meta"))),
        (IndexError, "row 2 is out of range for 2 rows", (x, mask, 2)),
        (IndexError, "row -3", (x, mask, -3)),
    ]:
        for function in (masked_row_broadcast, masked_row_broadcast_):
            with pytest.raises(error, match=message):
                function(*arguments)


@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])
def test_gradcheck(device, dtype):
    x = torch.randn(3, 3, dtype=dtype, device=device, requires_grad=True)
    mask = torch.tensor([True, False, True], device=device)
    for function in (
        lambda x: masked_row_broadcast(x, mask, -2),
        lambda x: masked_row_broadcast_(x * 1, mask),
    ):
        assert torch.autograd.gradcheck(function, x)
        assert torch.autograd.gradgradcheck(function, x)


def test_autograd_notices_a_change_in_place(device):
    x = torch.randn(3, 2, device=device)
    product = torch.ones_like(x, requires_grad=True) * x
    masked_row_broadcast_(x, torch.tensor([True, False], device=device))
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        product.sum().backward()
