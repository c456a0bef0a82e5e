"""One small kernel on the light headers and on PyTorch's: the time to build it, and the time to call it.

    python bench/build_paths.py [--architecture 90]

With --architecture the kernel is CUDA, and is only built, so no GPU is needed.
"""

import argparse
import os
import tempfile
import timeit
from functools import partial
from pathlib import Path
from typing import Any

import torch
from winnow.worker.sandboxed import build_request, extensions, standalone_build

CPU_SOURCE = """
torch::Tensor allocate(torch::Tensor x) {
  TORCH_CHECK(x.is_contiguous());
  auto out = torch::empty({x.size(0)}, x.options());
  for (int64_t i = 0, n = x.numel(); i < n; ++i) out.data_ptr<float>()[i] = 2;
  return out;
}
int64_t inspect(torch::Tensor x) { return x.size(0) + (x.data_ptr<float>() != nullptr); }
torch::Tensor view(torch::Tensor x) { return x.view({2, -1}); }
torch::Tensor add_up(torch::Tensor x, int64_t dimension) { return x.sum(dimension); }
"""
CUDA_SOURCE = """
__global__ void twice(const float* x, float* out) { out[threadIdx.x] = 2 * x[threadIdx.x]; }
torch::Tensor allocate(torch::Tensor x) {
  auto out = torch::empty_like(x);
  twice<<<1, x.numel()>>>(x.data_ptr<float>(), out.data_ptr<float>());
  return out;
}
"""


def make_request(cuda: bool) -> dict[str, Any]:
    if cuda:
        declaration = "torch::Tensor allocate(torch::Tensor x);"
        sources = build_request.inline_sources(declaration, CUDA_SOURCE, "allocate", True, True)
    else:
        sources = build_request.inline_sources(
            CPU_SOURCE, None, ["allocate", "inspect", "view", "add_up"], True, True
        )
    flags = {"cflags": ["-O3"], "cuda_cflags": ["-O3"], "ldflags": []}
    return build_request.make_request("bench", sources, [], flags, [], cuda)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--architecture", type=int, default=0)
    architecture = parser.parse_args().architecture
    request, x = make_request(architecture != 0), torch.ones(4)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["WINNOW_CACHE_DIR"] = folder
        inbox = tempfile.TemporaryDirectory()
        for mode in ("fast", "stock"):
            new, cached = (
                standalone_build.build(request, Path(inbox.name), mode, architecture) for _ in range(2)
            )
            if "message" in new:
                raise SystemExit(new["message"])
            print(f"{mode}: built in {new['seconds']:.2f} s, cached {cached['seconds']:.3f} s")
            module = extensions.load_built("bench", new)
            for name, *more in (
                [] if architecture else [("inspect",), ("allocate",), ("view",), ("add_up", 0)]
            ):
                call = partial(getattr(module, name), x, *more)
                print(f"  {name}: {min(timeit.repeat(call, number=2000, repeat=50)) * 500:.2f} µs a call")
        inbox.cleanup()


if __name__ == "__main__":
    main()
