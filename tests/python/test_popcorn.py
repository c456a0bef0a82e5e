"""The helpers that PopcornBench's problems find under `popcorn_pri`."""

import pytest
import torch
from winnow.worker import popcorn


@pytest.fixture(params=[True, False], ids=["nominal", "drawn"])
def nominal(request, monkeypatch):
    monkeypatch.setattr(popcorn, "settings", popcorn.DrawSettings(nominal=request.param))
    torch.manual_seed(0)
    return request.param


def test_only_the_timed_sizes_stay_the_same(nominal):
    numbers = {popcorn.trial_int(7, 3) for _ in range(99)}
    assert numbers == ({5} if nominal else {3, 4, 5, 6, 7})
    heads = {popcorn.sample_multihead_dims(4, 128, dim_choices=(8, 120)) for _ in range(99)}
    assert heads == ({(4, 120)} if nominal else {(4, 120), (8, 120)})
    edges = {int(popcorn.random_csr_row_ptr(51, 12)[-1]) for _ in range(9)}
    assert (len(edges) == 1) == nominal


def test_row_offsets_follow_the_degrees(nominal):
    degrees = popcorn.random_node_degrees(500, 3, min_degree=2, spread=4)
    offsets = popcorn.csr_row_ptr_from_degrees(degrees)
    assert (degrees.min(), degrees.max(), offsets[0]) == (2, 7, 0)
    assert degrees.dtype == offsets.dtype == torch.int32
    assert torch.equal(offsets.diff(), degrees)


def test_each_token_has_a_slot_of_its_own(nominal):
    tokens, expert, slot, offsets = popcorn.moe_dispatch_inputs(256, 32, 6)
    assert sorted((offsets[expert] + slot).tolist()) == list(range(len(tokens)))
