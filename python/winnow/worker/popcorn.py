"""`popcorn_pri`, the input helpers that PopcornBench's problems use without importing them."""

import os
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass
class DrawSettings:
    nominal: bool = True  # Sizes as written, for timing.
    rough_graphs: bool = False  # With empty rows and hubs.
    # Set here, for the judge.
    made_graph: bool = False
    drew_sizes: bool = False


settings = DrawSettings()

_SEQUENCES = "seq_len sequence_length max_seq_len max_len length time_steps num_tokens context_length S_MAX"
# For each name of a size that can be made awkward: what is added to an odd one, and the cap.
_ODD_STEPS = {
    name: (step, cap)
    for names, step, cap in (
        (_SEQUENCES, 2, 65536),
        ("batch_size batch B bs", 2, 64),
        ("M N K", 2, 8192),
        ("num_nodes num_edges num_vertices", 3, 6144),
    )
    for name in names.split()
}
_WIDTHS = {"in_channels", "out_channels", "channels", "hidden_dim", "d_model", "dim"}
_HEAD_COUNTS = (4, 8, 16)
_HUB_DEGREES = (97, 300, 2100)  # Beyond two warps, a usual block, and the largest block.


def _uniform(low: int, high: int) -> int:
    return int(torch.randint(low, high + 1, (), device="cpu"))


def trial_int(low: int, high: int) -> int:
    """Mostly a size, so the timed draws all get the middle."""
    settings.drew_sizes = True
    return (low + high) // 2 if settings.nominal else _uniform(min(low, high), max(low, high))


def _setting(name: str, given: float | None, default: float) -> float:
    return given if given is not None else float(os.environ.get(f"POPCORN2_{name}", default))


def jitter_int(
    default: int, *, min_ratio: float = 0.85, max_ratio: float = 1.15, minimum: int = 1, align: int = 1
) -> int:
    settings.drew_sizes = True
    if settings.nominal:
        return max(default, minimum)
    smallest, largest = (max(int(default * ratio), minimum) for ratio in (min_ratio, max_ratio))
    return max(_uniform(smallest, max(smallest, largest)) // align, 1) * align


def sample_input_mode(
    *, p_large_band: float | None = None, p_awkward: float | None = None, p_wide: float | None = None
) -> str:
    odds = {
        "large_band": _setting("P_LARGE_BAND", p_large_band, 0.6),
        "awkward": _setting("P_AWKWARD", p_awkward, 0.3),
        "wide": _setting("P_WIDE", p_wide, 0.1),
    }
    return list(odds)[int(torch.tensor(list(odds.values()), device="cpu").multinomial(1))]


def _awkward(size: int, name: str, pair_attention: bool) -> int:
    if name in _ODD_STEPS and size >= 2:
        step, cap = _ODD_STEPS[name]
        return min(
            size + (step if size % 2 else 1), 65 if pair_attention and name in _SEQUENCES.split() else cap
        )
    if name in _WIDTHS and (name != "dim" or size >= 32) and size >= 2:
        return min(size + (7 if size % 16 else 8), 512)
    return size


def trial_dim(
    center: int,
    name: str = "",
    *,
    mode: str | None = None,
    min_ratio: float | None = None,
    max_ratio: float | None = None,
    minimum: int = 1,
    align: int = 1,
    pair_attention: bool = False,
) -> int:
    mode = mode or sample_input_mode()
    if mode == "awkward" and not settings.nominal:
        return _awkward(center, name, pair_attention)
    if mode == "wide":
        low, high = _setting("JITTER_WIDE_MIN", None, 0.8), _setting("JITTER_WIDE_MAX", None, 1.2)
    else:
        low, high = _setting("JITTER_MIN", min_ratio, 0.9), _setting("JITTER_MAX", max_ratio, 1.1)
    return jitter_int(center, min_ratio=low, max_ratio=high, minimum=minimum, align=align)


def _size(center: int, name: str, mode: str | None, align: int = 1) -> int:
    return (
        jitter_int(center, align=align) if mode is None else trial_dim(center, name, mode=mode, align=align)
    )


def _indices(bound: int, count: int) -> Tensor:
    return torch.randint(bound, (count,), dtype=torch.int32)


def csr_row_ptr_from_degrees(degree: Tensor) -> Tensor:
    return torch.nn.functional.pad(degree.cumsum(0), (1, 0)).int()


def random_node_degrees(num_nodes: int, avg_degree: int, *, min_degree: int = 1, spread: int = 8) -> Tensor:
    settings.made_graph = True
    low, high = max(min_degree, avg_degree - spread), avg_degree + spread
    degrees = torch.randint(low, high + 1, (num_nodes,))
    if settings.nominal:
        # Each degree meets its mirror image, so that every timed graph has the same number of edges.
        half = degrees[: num_nodes // 2]
        middle = torch.full((num_nodes % 2,), (low + high) // 2)
        degrees = torch.cat([half, low + high - half, middle])[torch.randperm(num_nodes)]
    if settings.rough_graphs and num_nodes > 2:
        degrees[torch.rand(num_nodes) < 0.2] = 0
        for hub in _HUB_DEGREES:
            degrees[_uniform(1, num_nodes - 2)] = hub
        degrees[0] = degrees[-1] = 0
    return degrees.int()


def random_csr_row_ptr(num_nodes: int, avg_degree: int) -> Tensor:
    return csr_row_ptr_from_degrees(random_node_degrees(num_nodes, avg_degree))


def _rows(nodes: int, degree: int) -> tuple[Tensor, int]:
    """Row offsets, and the number of edges."""
    offsets = random_csr_row_ptr(nodes, degree)
    return offsets, int(offsets[-1])


def _near(choices: tuple[int, ...], wanted: int, reach: int) -> int:
    if settings.nominal:
        return min(choices, key=lambda choice: abs(choice - wanted))
    close = [choice for choice in choices if abs(choice - wanted) <= reach] or list(choices)
    return close[_uniform(0, len(close) - 1)]


def sample_multihead_dims(
    num_heads_default: int,
    head_dim_default: int,
    *,
    head_choices: tuple[int, ...] = _HEAD_COUNTS,
    dim_choices: tuple[int, ...] = (16, 32, 64),
) -> tuple[int, int]:
    return _near(head_choices, num_heads_default, 8), _near(dim_choices, head_dim_default, 32)


def make_csr_graph(
    nodes: int,
    degree: int,
    features: int,
    *,
    jitter_nodes: bool = True,
    jitter_feat: bool = True,
    mode: str | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    nodes = _size(nodes, "num_nodes", mode) if jitter_nodes else nodes
    features = _size(features, "feat_dim", mode, align=8) if jitter_feat else features
    offsets, edges = _rows(nodes, degree)
    return offsets, _indices(nodes, edges), torch.randn(nodes, features)


def make_csr_graph_with_edge_weights(
    nodes: int, degree: int, features: int, *, mode: str | None = None
) -> tuple[Tensor, ...]:
    offsets, columns, x = make_csr_graph(nodes, degree, features, mode=mode)
    return offsets, columns, torch.randn(len(columns)), x


def make_csr_degree_normalized_graph(
    nodes: int, degree: int, features: int, *, mode: str | None = None
) -> tuple[Tensor, ...]:
    offsets, columns, x = make_csr_graph(nodes, degree, features, mode=mode)
    return offsets, columns, x, (columns.bincount(minlength=len(x)) + 1).float()


def make_csr_fused_attention_value_graph(
    nodes: int, degree: int, features: int, *, mode: str | None = None
) -> tuple[Tensor, ...]:
    return make_csr_graph_with_edge_weights(nodes, degree, features, mode=mode)


def make_csr_multihead_spmm_graph(
    nodes: int, degree: int, heads: int, width: int, *, mode: str | None = None
) -> tuple[Tensor, ...]:
    nodes = _size(nodes, "num_nodes", mode)
    heads, width = sample_multihead_dims(heads, width)
    offsets, edges = _rows(nodes, degree)
    return offsets, _indices(nodes, edges), torch.randn(edges, heads), torch.randn(nodes, heads, width)


def make_csr_scalar_edge_scores(nodes: int, degree: int, *, mode: str | None = None) -> tuple[Tensor, ...]:
    offsets, edges = _rows(_size(nodes, "num_nodes", mode), degree)
    return offsets, torch.randn(edges)


def make_csr_multihead_edge_scores(
    nodes: int, degree: int, heads: int, *, mode: str | None = None
) -> tuple[Tensor, ...]:
    offsets, edges = _rows(_size(nodes, "num_nodes", mode), degree)
    return offsets, torch.randn(edges, _near(_HEAD_COUNTS, heads, 8))


def _tokens_and_width(tokens: int, hidden: int, mode: str | None) -> tuple[int, int]:
    return _size(tokens, "num_tokens", mode, align=64), _size(hidden, "hidden_dim", mode, align=16)


def moe_dispatch_inputs(tokens: int, hidden: int, experts: int, *, mode: str | None = None) -> list[Tensor]:
    tokens, hidden = _tokens_and_width(tokens, hidden, mode)
    experts = max(2, min(tokens, trial_dim(experts, "num_experts", mode=mode, minimum=2)))
    chosen = _indices(experts, tokens)
    offsets = csr_row_ptr_from_degrees(chosen.bincount(minlength=experts))
    place_when_grouped = chosen.argsort(stable=True).argsort()
    return [torch.randn(tokens, hidden), chosen, (place_when_grouped - offsets[chosen]).int(), offsets]


def moe_combine_inputs(
    tokens: int, hidden: int, fanout: int, *, mode: str | None = None
) -> list[Tensor | int]:
    tokens, hidden = _tokens_and_width(tokens, hidden, mode)
    fanout = trial_dim(fanout, "fanout", mode=mode)
    gates = torch.randn(tokens, fanout).softmax(1).flatten()
    return [torch.randn(tokens * fanout, hidden), _indices(tokens, tokens * fanout), gates, tokens]
