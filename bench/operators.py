"""Times winnow.ops side by side with PyTorch's ways to do the same, after checking that they agree.

python bench/operators.py --device cuda [--graph EDGES.gz ...] [--baseline CANDIDATE.py ...]
"""

import argparse
import math
import runpy
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import ops_graphs
import torch
from ops_graphs import Graph
from ops_timing import Calls, gpu_times, host_times
from torch import Tensor
from winnow.ops import CsrPlan, csr_max, masked_row_broadcast

# On the CPU, a slow form would take minutes on a graph with more edges.
SAMPLE_ABOVE_EDGES = 10_000_000
Baselines = dict[str, Callable[..., Tensor]]


def scatter_max(features: Tensor, sources: Tensor, targets: Tensor, rows: int) -> Tensor:
    index = targets[:, None].expand(-1, features.shape[1])
    out = features.new_full((rows, features.shape[1]), -math.inf)
    return out.scatter_reduce_(0, index, features.index_select(0, sources), "amax")


def pytorch_forms(graph: Graph, with_compile: bool) -> Calls:
    """Whatever depends on the graph alone is prepared outside the timed call."""
    x, row_ptr, col_idx = graph.features, graph.row_ptr, graph.col_idx
    targets = torch.repeat_interleave(row_ptr.diff().long())
    forms: Calls = {
        "embedding_bag": lambda: torch.nn.functional.embedding_bag(
            col_idx, x, row_ptr, mode="max", include_last_offset=True
        )
    }
    # These two hold a row of features for every edge.
    if len(col_idx) * x[0].nbytes < (0.6 * torch.cuda.mem_get_info()[1] if x.is_cuda else 8 << 30):
        forms["segment_reduce"] = lambda: torch.segment_reduce(
            x.index_select(0, col_idx), "max", offsets=row_ptr, unsafe=True
        )
        forms["scatter_reduce"] = partial(scatter_max, x, col_idx, targets, graph.rows)
    if with_compile:
        torch.compiler.reset()
        forms["torch.compile"] = partial(
            torch.compile(scatter_max, dynamic=False), x, col_idx, targets, graph.rows
        )
    if x.is_cpu:
        matrix = torch.sparse_csr_tensor(row_ptr, col_idx, torch.ones(len(col_idx)), (graph.rows, len(x)))
        forms["sparse.mm"] = partial(torch.sparse.mm, matrix, x, reduce="amax")
    return forms


def contenders(graph: Graph, with_compile: bool) -> Calls:
    """For a huge graph on the CPU, only the forms within 1.5 times of the best on its first rows."""
    if graph.features.is_cuda or len(graph.col_idx) <= SAMPLE_ABOVE_EDGES:
        return pytorch_forms(graph, with_compile)
    trial = host_times(pytorch_forms(graph.first_rows(graph.rows // 500), with_compile), False, most=3)
    print("on the first 0.2% of the rows:", ", ".join(f"{name} {time:,.0f}" for name, time in trial.items()))
    forms = pytorch_forms(graph, with_compile)
    return {name: call for name, call in forms.items() if trial[name] <= 1.5 * min(trial.values())}


def load_baseline(path: Path) -> Callable[..., Tensor]:
    """A ModelNew that takes (row_ptr, col_idx, features), built with winnow's quick load_inline."""
    from winnow.worker.sandboxed import extensions, standalone_build

    major, minor = torch.cuda.get_device_capability() if torch.cuda.is_available() else (0, 0)
    with tempfile.TemporaryDirectory() as inbox:

        def build(request: dict) -> dict:
            built = standalone_build.build(request, Path(inbox), architecture=10 * major + minor)
            if "library" not in built:
                raise SystemExit(f"{path} does not build: {built['message']}")
            return built

        extensions.install(build)
        return runpy.run_path(str(path))["ModelNew"]()


def print_times(times: dict[str, float]) -> None:
    for name, time in times.items():
        print(f"  {name:<28}{time:>14,.2f} us", flush=True)


def bench_graph(graph: Graph, baselines: Baselines, with_compile: bool, copy_rate: float) -> float:
    """Returns the speedup over PyTorch's best form."""
    print(f"\n{graph}")
    inputs = graph.row_ptr, graph.col_idx, graph.features
    x = graph.features
    plan = CsrPlan(graph.row_ptr, graph.col_idx)
    forms = contenders(graph, with_compile)
    calls: Calls = {
        "plan.max": partial(plan.max, x),
        # On the CPU this is the same call as with a plan.
        **({"csr_max(validate=False)": partial(csr_max, *inputs, validate=False)} if x.is_cuda else {}),
        "csr_max": partial(csr_max, *inputs),
        **{name: partial(model, *inputs) for name, model in baselines.items()},
        **forms,
    }
    # The forms disagree about empty rows.
    filled = graph.row_ptr.diff() > 0
    ours = plan.max(x)
    for name, call in list(calls.items()):
        if ((call() != ours).any(1) & filled).any():
            print(f"  {name} DISAGREES with plan.max, and is not timed")
            del calls[name]
    if not forms.keys() & calls.keys():
        raise SystemExit(f"no PyTorch form confirms the result on {graph.name}")
    calls["making the plan"] = partial(CsrPlan, graph.row_ptr, graph.col_idx)
    if x.is_cuda or len(graph.col_idx) <= SAMPLE_ABOVE_EDGES:
        argmax = plan.max(x, return_argmax=True)[1]
        calls["plan.max with argmax"] = partial(plan.max, x, return_argmax=True)
        calls["backward"] = partial(torch.ops.winnow.csr_max_backward, x, argmax, graph.col_idx, len(x))

    times = gpu_times(calls) if x.is_cuda else host_times(calls, False)
    print_times(times)
    time = times["plan.max"]
    best = min(forms.keys() & times.keys(), key=times.__getitem__)
    rivals = [best, *(baselines.keys() & times.keys())]
    print("  plan.max against", ", ".join(f"{name}: {times[name] / time:.2f}x" for name in rivals))
    print(f"  gathers {len(graph.col_idx) * x[0].nbytes / time / 1e3:,.0f} GB/s")
    # On the CPU the copy is mostly page faults, and no limit.
    if x.is_cuda:
        needed = sum(tensor.nbytes for tensor in (*inputs, ours))
        print(f"  {needed / copy_rate / time:.0%} of the bandwidth limit")
    if x.is_cuda and time < 100:
        print("  by the host's clock:")
        print_times(host_times(calls, True))
    return times[best] / time


def bench_broadcast(rows: int, width: int, device: str) -> float:
    """Returns the bytes that a copy reads and writes in a microsecond."""
    print(f"\nmasked_row_broadcast: {rows:,} x {width:,}")
    x, mask = torch.rand(rows, width, device=device), torch.rand(width, device=device) < 0.5
    calls: Calls = {
        "masked_row_broadcast": partial(masked_row_broadcast, x, mask),
        "torch.where": lambda: torch.where(mask, x[0], x),
        "copy": x.clone,
    }
    if not torch.equal(calls["masked_row_broadcast"](), calls["torch.where"]()):
        raise SystemExit("masked_row_broadcast and torch.where disagree")
    times = gpu_times(calls) if x.is_cuda else host_times(calls, False)
    print_times(times)
    if x.is_cuda and times["copy"] < 100:
        print("  by the host's clock:")
        print_times(host_times(calls, True))
    return 2 * x.nbytes / times["copy"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--device", choices=("cpu", "cuda"), default="cuda" if torch.cuda.is_available() else "cpu"
    )
    parser.add_argument(
        "--generated", nargs="*", choices=ops_graphs.GENERATED, default=list(ops_graphs.GENERATED)
    )
    parser.add_argument("--graph", nargs="+", type=Path, default=[], help='files of "source target" lines')
    parser.add_argument("--width", type=int, default=128, help="of the features for those files")
    parser.add_argument(
        "--baseline", nargs="+", type=Path, default=[], help="candidate files to compare with"
    )
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--no-compile", action="store_true", help="leave out torch.compile")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "Sparse|.*Profiler clears events")
    torch.set_num_threads(options.threads)
    device = options.device
    hardware = torch.cuda.get_device_name() if device == "cuda" else f"CPU, {options.threads} threads"
    print(f"{hardware}; PyTorch {torch.__version__}; float32 features, int32 indices")

    baselines = {path.stem: load_baseline(path) for path in options.baseline}
    bench_broadcast(18, 44, device)
    copy_rate = bench_broadcast(262_144, 1024, device)
    bench = partial(
        bench_graph, baselines=baselines, with_compile=not options.no_compile, copy_rate=copy_rate
    )
    for path in options.graph:
        bench(ops_graphs.read(path, options.width, device))
    if speedups := [bench(ops_graphs.generate(name, device)) for name in options.generated]:
        print(f"\ngeometric mean against PyTorch's best, generated graphs: {geometric_mean(speedups):.2f}x")


if __name__ == "__main__":
    main()
