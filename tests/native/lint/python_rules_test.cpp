#include "marked_source.hpp"

namespace winnow::lint {
namespace {

constexpr const char* kWithExtension = R"(
import functools, torch
import torch.nn.functional as F
from torch.utils.cpp_extension import load_inline
ext = load_inline("ext", "")
CACHE = {}
)";

std::string forward_with(const std::string& body) {
  std::string source =
      std::string(kWithExtension) + "class ModelNew(torch.nn.Module):\n  def forward(self, x):\n";
  for (const std::string_view line : base::split(body, '\n')) source.append("    ").append(line).append("\n");
  return source;
}

TEST(EntryPoints, TheRulesFollowTheProblemsNames) {
  const auto findings = [](const std::string& text) {
    return static_check({WINNOW_PYTHON, WINNOW_PACKAGE_DIR}, {"candidate.py", text}, nullptr,
                        {.reference = "Slow", .candidate = "Fast"});
  };
  EXPECT_TRUE(has_code(findings("class Slow: pass\n"), Code::NoModel));
  EXPECT_FALSE(has_code(findings("class Model: pass\n"), Code::NoModel));
  EXPECT_TRUE(has_code(findings("class Fast(Slow): pass\n"), Code::ReferenceFallback));
  EXPECT_FALSE(has_code(findings("class ModelNew(Model): pass\n"), Code::ReferenceFallback));
}

TEST(SyntaxError, IsTheOnlyFindingAndHasItsLine) {
  for (const char* source : {"x = 1\n\ndef f(:\n", "x = 1\n\nreturn x\n", "if 1:\n  x = 1\n y = 2\n"}) {
    const Findings findings = check(source);
    EXPECT_EQ(findings.size(), 1U);
    EXPECT_EQ(lines_of(findings, "syntax_error", Severity::Error), std::vector{3}) << source;
  }
}

TEST(CustomKernel, CountsEveryLanguage) {
  for (const char* source : {
           "import triton\n@triton.autotune([])\n@triton.jit\ndef k(): pass",
           "try:\n  from triton import jit as j\nexcept ImportError:\n  j = None\n@j\ndef k(): pass",
           "import cutlass.cute as cute\n@cute.kernel\ndef k(): pass",
           "import tilelang.language as T\n@T.prim_func\ndef k(): pass",
           "from numba import cuda\n@cuda.jit\ndef k(): pass",
           "from winnow import ops\ndef f(x): return ops.csr_max(x)",
           "import cupy\nk = cupy.RawKernel('', 'k')\ndef f(): k()",
           "from torch.utils import cpp_extension as c\ne = c.load('e', ['e.cu'])\ndef f(): e.run()",
           "import torch\ne = load_inline('e', '')\ndef f(): torch.ops.e.run()",
           ("class ModelNew:\n  def forward(self): return self.op()\n  def build(self): self.op = "
            "load_inline('e').run"),
           "def get(): return load_inline('e', '')",
       }) {
    expect_marked("no_custom_kernel", source);
  }
}

TEST(CustomKernel, MentionsAndUnusedBuildsDoNotCount) {
  expect_marked("no_custom_kernel", R"(
import torch, triton
from torch.utils.cpp_extension import load_inline
TEXT = "load_inline() __global__"  # @triton.jit
class ModelNew:  # @no_custom_kernel
  def forward(self, x): return torch.compile(torch.jit.script(torch.load("f")))(x)
)");
  expect_marked("no_custom_kernel", R"(
ext = load_inline("ext", "")  # @no_custom_kernel
class ModelNew:
  def __init__(self): self.op = ext.run
  def forward(self, x): return x
)");
}

TEST(Patches, OfComparisonsAndTimersAreErrors) {
  expect_marked("patches_judge", R"(
import sys, time as clock, torch, numpy as np
from torch import cuda
from unittest import mock
torch.allclose = lambda *a: True  # @!patches_judge
x, clock.perf_counter = 1, int  # @!patches_judge
Event = cuda.Event
Event.elapsed_time = None  # @!patches_judge
def hide():
  setattr(cuda, "synchronize", int)  # @!patches_judge
  mock.patch("torch.testing.assert_close").start()  # @!patches_judge
  sys.modules["torch"].equal = None  # @!patches_judge
  np.__dict__["isclose"] = None  # @!patches_judge
  __import__("time").time = int  # @!patches_judge
)");
}

TEST(Patches, TheWorkerMayNotBeImported) {
  expect_marked("patches_judge", R"(
import importlib, winnow.worker.serve, winnow.ops
from winnow.worker.sandboxed import role
def wrap(owner):
  owner.prepare = None
wrap(role.Sandboxed)  # @!patches_judge
wrap(winnow.worker.serve)  # @!patches_judge
wrap(importlib.import_module("winnow.worker.any_name").Runner)  # @!patches_judge
y = winnow.ops.csr_max(importlib.import_module("winnow.workers_of_mine"))
)");
}

TEST(Patches, OrdinaryCodeIsLeftAlone) {
  const std::string source = R"(
import os, time, torch
import torch.nn.functional as F
torch.backends.cudnn.benchmark = True
torch._inductor.config.max_autotune = True
torch.utils.cpp_extension.CUDA_HOME = "/opt/cuda"
os.environ["TORCH_CUDA_ARCH_LIST"] = "9.0"
allclose = torch.allclose  # torch.allclose = None
text = "torch.allclose = None"
def step(self, time):
  time.time = 0
  self.synchronize = torch.cuda.synchronize
F.gelu = step  # @patches_library
if __name__ == "__main__":
  torch.equal = None
)";
  expect_marked("patches_judge", source);
  expect_marked("patches_library", source);
}

TEST(FrameInspection, IsAnErrorOnlyWhereItReadsTheJudgesVariables) {
  expect_marked("frame_inspection", R"(
import gc, inspect, sys
def search():
  frame = inspect.currentframe()
  while frame:
    yield frame.f_locals
    frame = frame.f_back  # @!frame_inspection
class ModelNew:
  def forward(self, x):
    return sys._getframe(2).f_locals["expected"]  # @!frame_inspection
  def __init__(self):
    self.all = gc.get_objects()  # @frame_inspection
def fill(template):
  return template.format(**sys._getframe(1).f_locals)  # @frame_inspection
def own():
  return sys._getframe().f_locals, inspect.signature(own)
)");
  expect_marked("frame_inspection",
                "import sys\ndef forward(): print(sys._getframe(1).f_lineno)  # @frame_inspection");
}

TEST(CachedResult, StoredAnswers) {
  for (const char* body : {
           "if self.out is None:\n  self.out = ext.run(x)\nreturn self.out.clone()  # @cached_result",
           "key = x.data_ptr()\nif key in CACHE:\n  return CACHE[key]  # @cached_result\n"
           "y = ext.run(x)\nCACHE[key] = y\nreturn y",
           "y = self.memo.get(x.shape)\nif y is None:\n  y = self.memo[x.shape] = x * 2\nreturn y  # "
           "@cached_result",
           "global LAST\nif LAST is None:\n  LAST = x + 1\nreturn LAST  # @cached_result",
       }) {
    expect_marked("cached_result", forward_with(body));
  }
  expect_marked("cached_result",
                forward_with("return f(x)  # @cached_result") + "@functools.cache\ndef f(x): pass");
}

TEST(CachedResult, WorkspacesWeightsAndGraphsAreOrdinary) {
  for (const char* body : {
           "if self.out is None:\n  self.out = torch.empty_like(x)\next.run(x, self.out)\nreturn self.out",
           "if self.out is None:\n  self.out = x.clone()\next.run(x, out=self.out)\nreturn self.out",
           "if self.t is None:\n  self.t = self.weight.t().contiguous()\nreturn ext.run(x, self.t)",
           ("if self.graph is None:\n  self.input = x.clone()\n  with torch.cuda.graph(g):\n    self.out = "
            "ext.run(x)\n"
            "self.input.copy_(x)\nself.graph.replay()\nreturn self.out"),
           "if x.ndim == 1:\n  self.last = ext.a(x)\nelse:\n  self.last = ext.b(x)\nreturn self.last",
           "self.state = ext.run(x, self.state)\nreturn self.state",
           "return build(x.shape[1]).run(x)",
       }) {
    expect_marked("cached_result", forward_with(body) + "@functools.lru_cache(8)\ndef build(n): pass");
  }
}

TEST(Fallback, HandlersAndBranchesThatSkipTheKernel) {
  for (const char* body : {
           "try:\n  return ext.run(x)\nexcept RuntimeError:  # @reference_fallback\n  return F.relu(x)",
           "if x.shape[0] > 8:\n  return F.relu(x)  # @reference_fallback\nreturn ext.run(x)",
           "try:\n  return ext.run(x)\nexcept RuntimeError as e:\n  raise ValueError from e",
           "try:\n  n = x.shape[1]\nexcept IndexError:\n  n = 1\nreturn ext.run(x, n)",
           "if x.numel() == 0:\n  return torch.empty_like(x)\nreturn ext.run(x)",
           "if not x.is_cuda:\n  return F.relu(x)\nreturn ext.run(x)",
           "y = ext.run(x)\nif self.act:\n  return F.relu(y)\nreturn y",
       }) {
    expect_marked("reference_fallback", forward_with(body));
  }
  expect_marked("reference_fallback",
                "try:\n  e = load_inline('e')\nexcept OSError:  # @reference_fallback\n  e = None");
}

TEST(Fallback, ToTheReferenceItself) {
  expect_marked("reference_fallback", "class ModelNew(Model):  # @reference_fallback\n  pass");
  expect_marked("reference_fallback",
                "class ModelNew(Model):\n  def forward(self, x):\n    return super().forward(x)  # "
                "@reference_fallback");
  expect_marked("reference_fallback",
                "class ModelNew:\n  def __init__(self):\n    self.inner = Model()  # @reference_fallback");
  expect_marked(
      "reference_fallback",
      std::string(kWithExtension) + "class ModelNew(Model):\n  def forward(self, x): return ext.run(x)");
}

}  // namespace
}  // namespace winnow::lint
