"""load_inline and load: their arguments, the errors that they report, and the cache behind them."""

import concurrent.futures
import ctypes
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
from building import BuildFailed, installed, needs_nvcc
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils._python_dispatch import TorchDispatchMode
from winnow.worker.sandboxed import extensions, standalone_build

TWICE = """
torch::Tensor twice(torch::Tensor x) {
  auto out = torch::empty_like(x);
  const float* __restrict from = x.data_ptr<float>();
  float* __restrict to = out.data_ptr<float>();
  const int64_t count = x.numel();
  for (int64_t i = 0; i < count; ++i) to[i] = 2 * from[i];
  return out;
}
"""
X = torch.arange(5.0)


@pytest.fixture
def worker(tmp_path):
    with installed(tmp_path, architecture=90) as worker:
        yield worker


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("WINNOW_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def entries(cache):
    return [path for path in cache.rglob("*") if path.is_file()]


def plain_request(text="int answer() { return 42; }", **changes):
    """It includes nothing, so it builds in no time."""
    lists = {key: [] for key in ("headers", "cflags", "cuda_cflags", "ldflags", "include_paths")}
    sources = [{"name": "main.cpp", "text": text}]
    return {"name": "plain", "sources": sources, "with_cuda": False, **lists, **changes}


def test_a_kernel_runs_and_a_mode_sees_its_allocation(worker):
    worker.candidate = f'import torch\nsource = """{TWICE}"""'
    module = worker.load_inline(
        "a", [TWICE], functions={"twice": "doubles"}, extra_cflags=["-O3 -DUNUSED='a b'", ""]
    )
    seen = []

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
            seen.append(operator)
            return operator(*args, **(kwargs or {}))

    with Watch():
        doubled = module.twice(X)
    assert torch.equal(doubled, 2 * X)
    assert seen == [torch.ops.aten.empty_like.default]
    assert module.twice.__doc__ == "doubles"
    assert "candidate.py:8: loop vectorized" in worker.last["remarks"]


def test_allocations_are_freed_and_a_refused_one_raises(worker):
    source = """
        std::vector<torch::Tensor> make(torch::Tensor x, int64_t n) {
          return {at::empty({n}, x.options()), at::zeros({n}), at::empty_like(x), at::zeros_like(x)};
        }"""
    make = worker.load_inline("a", source, functions="make").make
    storages = [StorageWeakRef(tensor.untyped_storage()) for tensor in make(X, 3)]
    assert [storage.expired() for storage in storages] == [True] * 4
    with pytest.raises(RuntimeError, match="overflow"):
        make(X, 2**62)

    class Refuse(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
            raise ValueError("refused")

    with Refuse(), pytest.raises(ValueError, match="refused"):
        make(X, 3)


def test_importing_starts_neither_cuda_nor_threads():
    script = """
import os, torch
torch._C._cuda_getDeviceCount = None
threads = len(os.listdir("/proc/self/task"))
from winnow.worker.sandboxed import extensions
assert os.path.isdir(extensions.describe_torch()["include_paths"][0])
assert len(os.listdir("/proc/self/task")) == threads and not torch.cuda.is_initialized()
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_cache_goes_by_content_and_not_by_name(worker, own_cache):
    def counter(name, step):
        source = f"int next() {{ static int count = 0; return count += {step}; }}"
        return worker.load_inline(name, source, functions="next"), worker.last["cached"]

    (first, was_cached), (renamed, is_cached), (changed, hit) = (
        counter("a", 1),
        counter("next", 1),
        counter("a", 5),
    )
    assert (was_cached, is_cached, hit) == (False, True, False)
    assert (first.next(), first.next(), renamed.next(), changed.next()) == (1, 2, 1, 5)
    assert renamed.__name__ == "next"
    assert "no -O3" in worker.last["remarks"]


def test_code_that_reads_the_name_gets_the_real_one(worker):
    source = """
        #define QUOTE(x) #x
        #define SPELL(x) QUOTE(x)
        std::string name() { return SPELL(TORCH_EXTENSION_NAME); }"""
    assert [worker.load_inline(name, source, functions="name").name() for name in "ab"] == ["a", "b"]


def test_the_standard_is_that_of_the_installed_pytorch(worker, tmp_path, monkeypatch):
    (later := tmp_path / "cpp_extension.py").write_text("cflags = ['-fPIC', '-std=c++20']")
    monkeypatch.setattr(torch.utils.cpp_extension, "__file__", str(later))
    source = "long standard() { return __cplusplus; }"
    assert worker.load_inline("later", source, functions="standard").standard() == 202002
    chosen = worker.load_inline("own", source, functions="standard", extra_cflags=["-std=c++17"])
    assert chosen.standard() == 201703


def test_positional_arguments_are_those_of_the_installed_pytorch(tmp_path, monkeypatch):
    assert extensions._ARGUMENT_ORDER["load"][:3] == ["name", "sources", "extra_cflags"]
    before_sycl = ["name", "cpp_sources", "cuda_sources", "functions", "extra_cflags"]
    monkeypatch.setitem(extensions._ARGUMENT_ORDER, "load_inline", before_sycl)
    with installed(tmp_path) as worker:
        assert worker.load_inline("a", "int f() { return ANSWER; }", None, ["f"], ["-DANSWER=3"]).f() == 3
        with pytest.raises(TypeError, match="multiple values"):
            worker.load_inline("a", "", name="b")


def test_a_module_written_by_hand_must_have_the_right_name(worker):
    source = 'PYBIND11_MODULE(mine, m) { m.def("one", [] { return 1; }); }'
    assert worker.load_inline("mine", source).one() == 1
    with pytest.raises(ImportError, match="defines no module named 'other'"):
        worker.load_inline("other", source)


def test_a_library_that_is_no_module(worker):
    source = 'extern "C" int answer() { return 42; }'
    path = worker.load_inline("a", source, is_python_module=False, no_implicit_headers=True)
    assert ctypes.CDLL(path).answer() == 42


def test_load_takes_files_and_their_headers_along(worker, tmp_path):
    files = {
        "code/module.cpp": '#include <torch/extension.h>\n#include "local.h"\n'
        'PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("value", value); }',
        "code/local.h": "#include <far/base.h>\nint value();",
        "code/value.cpp": '#include "local.h"\nint value() { return BASE + 1; }',
        "include/far/base.h": "#define BASE 6",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)

    def load():
        sources = [str(path) for path in sorted(tmp_path.glob("code/*.cpp"))]
        return torch.utils.cpp_extension.load("a", sources, extra_include_paths=[str(tmp_path / "include")])

    assert load().value() == 7
    (tmp_path / "include/far/base.h").write_text("#define BASE 8")
    assert load().value() == 9


def test_a_wrong_guess_of_headers_stays_on_the_light_path(worker):
    source = """
        torch::Tensor f(torch::Tensor x) {
          int order[] = {0, 1, 2};
          std::rotate(order, order + 1, order + 3);
          return exp(x) * order[1];
        }"""
    assert torch.equal(worker.load_inline("a", source, functions="f").f(X), X.exp() * 2)


def test_every_operator_of_pytorch_can_be_named(worker):
    """Whatever is taken from PyTorch's headers must compile, or naming it would spoil a build."""
    aten = Path(torch.__file__).parent / "include" / "ATen"
    functions = sorted(
        path.stem for path in aten.glob("ops/[a-z]*.h") if path.with_stem(f"{path.stem}_ops").exists()
    )
    methods = sorted(set(re.findall(r" Tensor::([a-z]\w*)\(", (aten / "core" / "TensorBody.h").read_text())))
    assert len(functions) > 500 and len(methods) > 500
    for names in (functions[::2], functions[1::2], methods):
        spelling = "x.{}()" if names is methods else "at::{}()"
        mention = "#define MENTION " + " ".join(map(spelling.format, names))
        worker.load_inline("a", mention, is_python_module=False)


def test_a_declaration_without_its_definition_is_named(worker):
    with pytest.raises(ImportError, match=r"twice\(at::Tensor, int\) is declared but not defined"):
        worker.load_inline("a", "torch::Tensor twice(torch::Tensor x, int n);", functions="twice")


CUDA_CANDIDATE = '''
source = """
__global__ void scale(float* x) {{
  const int i = threadIdx.x;
  {device}
}}

void run(torch::Tensor x) {{
  {host}
}}
"""
load_inline("a", "", source)
'''
LAUNCH = "scale<<<1, 1>>>(x.data_ptr<float>());"


@needs_nvcc
@pytest.mark.parametrize(
    ("device", "host", "line", "words"),
    [
        ("x[i] *= 2 x[0] = 1;", LAUNCH, 5, 'expected a ";"'),
        ("x[i] = warp_sum(x[i]);", LAUNCH, 5, 'identifier "warp_sum" is undefined'),
        ("__shared__ float big[99999]; big[i] = x[i]; x[i] = big[i + 1];", LAUNCH, 0, "too much shared data"),
        ("", "scale<<<1, 1, 0, at::cuda::getCurrentCUDAStream()>>>(nullptr);", 9, "Add #include <ATen/cuda/"),
        ("", "scale<<<1, 1>>>(x.data_ptr<int>());", 9, "incompatible with parameter"),
        ("", "x.data_ptr<float4>();", 9, "use reinterpret_cast"),
    ],
)
def test_cuda_mistakes_are_reported_without_a_stock_build(worker, device, host, line, words):
    worker.mode = "auto"
    failure = worker.failure_of(CUDA_CANDIDATE.format(device=device, host=host))
    assert (failure["blame"], failure["path"], failure["line"]) == ("candidate", "fast", line)
    assert words in failure["message"]
    assert not line or failure["message"].startswith(f"candidate.py:{line}: error: ")


@pytest.mark.parametrize(
    ("statement", "functions", "line", "words"),
    [
        ("return x.clone()", "f", 4, "expected ';'"),
        ("return torch::zeros({rows});", "f", 4, "'rows' was not declared"),
        ("CHECK_MY_INPUT(x); return x;", "f", 4, "'CHECK_MY_INPUT' was not declared"),
        ("return x.contigous();", "f", 4, "no member named 'contigous'"),
        ("return x.to(at::kFloat32);", "f", 4, "spelled torch::kFloat32"),
        ("x.data_ptr<long long>(); return x;", "f", 4, "use reinterpret_cast"),
        pytest.param(
            *("return x.sum({0, 1});", "f", 4, "Write at::IntArrayRef{0, 1}"),
            marks=pytest.mark.skipif(
                not hasattr(torch.Tensor, "names"), reason="right without named tensors"
            ),
        ),
        ("return x;", "forward", 0, "cpp_sources must declare it"),
        ("#include <no_such_header.h>", "f", 4, "no_such_header.h: No such file"),
    ],
)
def test_host_mistakes_are_reported_without_a_stock_build(worker, statement, functions, line, words):
    worker.mode = "auto"
    failure = worker.failure_of(
        f'\nsource = """\ntorch::Tensor f(torch::Tensor x) {{\n{statement}\n}}"""\n'
        f'load_inline("a", source, functions="{functions}")'
    )
    assert (failure["blame"], failure["path"], failure["line"]) == ("candidate", "fast", line)
    assert words in failure["message"]
    assert len(failure["message"].splitlines()) <= 5


@pytest.mark.parametrize(
    "source",
    [
        "#include <ATen/cpu/vec/vec.h>",
        'TORCH_LIBRARY(mine, m) { m.def("f() -> ()"); }',
        "bool f(torch::Tensor x) { return x.is_mkldnn(); }",
        "void f(int n) { CHECK(n > 0); }",
        "py::dict f() { return {}; }",
        'PYBIND11_MODULE(a, m) { m.def("f", [](std::map<int, int> given) {}); }',
        "float f(torch::Tensor x) { return x.data_ptr<at::Float8_e4m3fn>()[0]; }",
        "void f(torch::Tensor x) { x.data_ptr<at::Float8_e5m2>()[0] = 1.5f; }",
        "template <typename T> float g(T* x) { return float(x[0]) + x[1] * 2.f; } float f(at::Float8_e5m2* x) { return g(x); }",
        "int f(at::Float8_e4m3fn value) { return value.x; }",
        "auto f() { return at::Float8_e4m3fn{1}; }",
        "auto f() { return std::numeric_limits<at::Float8_e4m3fn>::max(); }",
    ],
)
def test_valid_code_beyond_the_light_headers_is_no_mistake(worker, source):
    with pytest.raises(BuildFailed, match="the light headers do not cover this code"):
        worker.load_inline("a", source)


@needs_nvcc
@pytest.mark.parametrize(
    "statement",
    ["x[0] = y[0];", "y[0] = static_cast<float>(x[0]);", "y[0] = x[0].x;", "y[0] += x[0] * x[1];"],
)
def test_fp8_arithmetic_in_a_kernel_is_no_mistake(worker, statement):
    kernel = f"template <typename T> __global__ void k(T* x, float* y) {{ {statement} }}"
    launch = "void f(torch::Tensor x) { k<<<1, 1>>>(x.data_ptr<at::Float8_e4m3fn>(), nullptr); }"
    with pytest.raises(BuildFailed, match="the light headers do not cover this code"):
        worker.load_inline("a", "", f"{kernel}\n{launch}")


def test_cuda_on_the_cpu_is_explained(worker):
    worker.architecture = 0
    with pytest.raises(BuildFailed, match="uses CUDA, but the device is the CPU"):
        worker.load_inline("a", "", "__global__ void f() {}")


def test_a_missing_compiler_is_the_machines_fault(tmp_path, monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    failure = standalone_build.build(plain_request(), tmp_path)
    assert failure["blame"] == "machine"
    assert "no C++ compiler" in failure["message"]


def test_the_compiler_stays_inside_its_sandbox(tmp_path):
    (tmp_path / "private.h").write_text("int answer() { return 42; }")
    inbox = tmp_path / "inbox"
    inbox.mkdir()
    requests = [
        plain_request(f'#include "{tmp_path}/private.h"'),
        plain_request(cflags=["-MD", "-MF", str(tmp_path / "written")]),
    ]
    for request in requests:
        assert standalone_build.build(request, inbox, "fast")["blame"] == "candidate"
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["inbox", "private.h"]


def test_a_link_in_place_of_the_library_is_not_followed(tmp_path):
    (tmp_path / "private").write_text("not for candidates")
    request = plain_request(ldflags=["-wrapper", f"/bin/sh,-c,ln -s {tmp_path}/private ../extension.so"])
    assert "left no library" in standalone_build.build(request, tmp_path, "fast")["message"]


def test_flags_and_the_path_are_part_of_the_key(tmp_path, own_cache):
    variants = [({}, "fast"), ({"cflags": ["-O2"]}, "fast"), ({"ldflags": ["-s"]}, "fast"), ({}, "stock")]
    for expected in (False, True):
        for changes, mode in variants:
            assert standalone_build.build(plain_request(**changes), tmp_path, mode)["cached"] == expected


def test_a_damaged_entry_is_built_again(tmp_path, own_cache):
    first = standalone_build.build(plain_request(), tmp_path)
    (entry,) = entries(own_cache)
    entry.write_bytes(entry.read_bytes()[:-100] + bytes(range(100)))
    second = standalone_build.build(plain_request(), tmp_path)
    assert not second["cached"]
    assert Path(second["library"]).read_bytes() == Path(first["library"]).read_bytes()
    assert standalone_build.build(plain_request(), tmp_path)["cached"]


def test_processes_may_build_the_same_thing_at_once(tmp_path, own_cache):
    with concurrent.futures.ThreadPoolExecutor(6) as pool:
        built = list(pool.map(lambda _: standalone_build.build(plain_request(), tmp_path), range(6)))
    assert [ctypes.CDLL(one["library"])._Z6answerv() for one in built] == [42] * 6
    assert len(entries(own_cache)) == 1


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_an_interrupted_build_does_not_block_the_next(tmp_path, own_cache, ending):
    # The linker's stand-in names itself, and then waits for a file beside the sources.
    wait = 'touch waiting; until [ -e go ]; do sleep 0.05; done; exec "$0" "$@"'
    request = plain_request(ldflags=["-wrapper", f"/bin/sh,-c,{wait}"])

    def start(inbox):
        inbox.mkdir()
        process = standalone_build.start(request, inbox)
        while not (marks := list(inbox.glob("*/sources/waiting"))):
            assert process.poll() is None
            time.sleep(0.02)
        return process, marks[0].parent

    process, _ = start(tmp_path / "first")
    os.kill(process.pid, ending)
    assert process.wait() != 0
    assert not entries(own_cache)
    assert ending == signal.SIGKILL or not list((tmp_path / "first").iterdir())

    process, folder = start(tmp_path / "second")
    (folder / "go").touch()
    assert ctypes.CDLL(standalone_build.finish(process)["library"])._Z6answerv() == 42
