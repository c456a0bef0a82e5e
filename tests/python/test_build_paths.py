"""A candidate behaves the same whichever headers it was built with."""

import sys

import pytest
import torch
from building import SOURCES, installed, needs_nvcc
from tracing import own_calls

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("build_paths")]

MATRIX = torch.arange(8.0).reshape(2, 4)
DTYPES = [
    *(torch.float32, torch.float64, torch.float16, torch.bfloat16, torch.bool),
    *(torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64),
]
LAYOUTS = [
    MATRIX.t(),
    MATRIX[:, 1::2],
    MATRIX[1:],
    MATRIX[:1].expand(3, 4),
    MATRIX[:, :0],
    torch.ones(2, 3, 4, 5).to(memory_format=torch.channels_last),
    torch.ones(2, 1, 4, 5),
    torch.ones(2, 3, 4, 5, 2).to(memory_format=torch.channels_last_3d),
]
TENSORS = [MATRIX.to(dtype) for dtype in DTYPES] + LAYOUTS
VALUES = [
    3,
    -1,
    2**40,
    2.5,
    True,
    None,
    "text",
    torch.tensor(2),
    torch.tensor(2.5),
    [1, 2],
    (1, 2.5),
    [MATRIX],
]
EVERY_BIT_PATTERN = torch.arange(-(2**15), 2**15, dtype=torch.int16)

CALLS = [
    *(("describe", x) for x in [*TENSORS, torch.tensor(1.0), torch.nn.Parameter(MATRIX)]),
    *((name, x) for name in ("print", "allocate", "add_one") for x in TENSORS),
    *((name, x) for name in ("reshape", "compute", "subscript") for x in (MATRIX, MATRIX.double())),
    *((name, x) for name in ("corner", "parallel_rows") for x in (MATRIX, MATRIX.t(), MATRIX[:, 1::2])),
    *(("narrow_arithmetic", EVERY_BIT_PATTERN.view(dtype)) for dtype in (torch.float16, torch.bfloat16)),
    *((name, how, MATRIX) for name in ("fail", "fail_unwrapped") for how in range(16)),
    ("has_gpu",),
    ("masks", MATRIX),
    ("by_name", MATRIX),
    ("first_bytes", MATRIX[1:].to(torch.float8_e4m3fn), MATRIX[1:].to(torch.float8_e5m2)),
    ("borrow", MATRIX),
    ("parallel_rows", MATRIX[:, :1]),
    ("recovers", MATRIX),
    ("maybe_add", MATRIX),
    ("maybe_add", MATRIX, MATRIX[0], None),
    ("take_dtype", torch.bfloat16),
    ("undefined",),
    ("absolute", -2.5),
    ("unlocked", torch.tensor(5)),
    ("square", torch.nn.Parameter(MATRIX)),
]


@pytest.fixture(scope="module")
def worker(tmp_path_factory):
    with installed(tmp_path_factory.mktemp("inbox"), mode="auto") as worker:
        yield worker


def build_cpp(worker, *flags):
    source = (SOURCES / "both_paths.cpp").read_text()
    module = worker.load_inline(
        "both_paths", source, extra_cflags=["-fopenmp", *flags], no_implicit_headers=True
    )
    module.request, module.build = worker.request, worker.last
    return module


@pytest.fixture(scope="module")
def light(worker):
    module = build_cpp(worker)
    assert module.build["path"] == "fast", module.build["fallback_reason"]
    return module


@pytest.fixture(scope="module")
def stock(worker):
    module = build_cpp(worker, "-DBEYOND_THE_LIGHT_HEADERS")
    assert module.build["path"] == "stock"
    return module


def outcome(function, *arguments, **keywords):
    try:
        return function(*arguments, **keywords)
    except (RuntimeError, IndexError, ValueError, TypeError) as error:
        return error


def assert_same(got, expected, where="result"):
    assert type(got) is type(expected), (where, got, expected)
    if isinstance(expected, torch.Tensor):
        torch.testing.assert_close(
            got,
            expected,
            rtol=0,
            atol=0,
            equal_nan=True,
            check_stride=True,
            msg=lambda text: f"{where}: {text}",
        )
        assert got.requires_grad == expected.requires_grad, where
    elif isinstance(expected, list | tuple):
        for index, pair in enumerate(zip(got, expected, strict=True)):
            assert_same(*pair, f"{where}[{index}]")
    elif isinstance(expected, dict):
        assert_same([*got.items()], [*expected.items()], where)
    elif isinstance(expected, Exception):
        # pybind11 lists C++ signatures for a wrong argument, and the light path words that more briefly.
        assert isinstance(expected, TypeError) or str(got) == str(expected)
    else:
        assert got == expected, where


@pytest.mark.parametrize("call", CALLS, ids=lambda call: call[0])
def test_calls_agree(light, stock, call):
    name, *arguments = call
    expected = outcome(getattr(stock, name), *arguments)
    assert_same(outcome(getattr(light, name), *arguments), expected)
    may_fail = name.startswith(("fail", "parallel")) or (
        name == "add_one" and arguments[0].dtype == torch.bool
    )
    assert may_fail or not isinstance(expected, Exception), expected


@pytest.mark.parametrize(
    "kind", ["int", "size", "float", "bool", "string", "vector", "tuple", "sizes", "tensors"]
)
def test_arguments_convert_alike(light, stock, kind):
    for value in VALUES:
        if kind == "sizes" and value is VALUES[-1]:
            continue  # Both refuse a list of matrices, with different exceptions.
        got, expected = (outcome(getattr(module, f"take_{kind}"), value) for module in (light, stock))
        assert_same(got, expected, repr(value))


def test_keywords_overloads_and_attributes(light, stock):
    for value in (1, 1.0, True):
        assert light.overloaded(value) == stock.overloaded(value)
    for module in (light, stock):
        assert_same(module.maybe_add(scale=3, x=MATRIX), MATRIX * 3)
        for keywords in ({"x": MATRIX}, {"unknown": 1}):
            assert isinstance(outcome(module.maybe_add, MATRIX, **keywords), TypeError)
        assert isinstance(outcome(module.corner), TypeError)
        assert isinstance(outcome(module.corner, None), TypeError)
        assert (module.__name__, module.__doc__, module.BLOCK) == ("both_paths", "both paths", 64)
        assert module.same(MATRIX) is MATRIX
        assert str(outcome(module.fail, 16, MATRIX)).startswith(
            "Expected how != 16 to be true, but got false."
        )


def test_floats_round_as_in_pytorch(light):
    patterns = torch.randint(-(2**31), 2**31, (200_000,), generator=torch.Generator().manual_seed(1))
    halves = EVERY_BIT_PATTERN.view(torch.float16).float().sort().values
    ties = (halves[1:] + halves[:-1]) / 2
    x = torch.cat(
        [patterns.int().view(torch.float32), halves, ties, torch.tensor([65519.9, 65520.0, 2.0**-25])]
    )
    assert_same(light.round_floats(x), (x.half(), x.bfloat16()))


def test_parallel_loops_use_the_threads_of_pytorch(light, stock):
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        assert (light.threads_used(), stock.threads_used()) == (3, 3)
    finally:
        torch.set_num_threads(before)


def test_calls_leak_no_references(light):
    x = MATRIX.clone()
    before = sys.getrefcount(x)
    for name, *arguments in [
        ("compute", x),
        ("reshape", x),
        ("by_name", x),
        ("fail", 10, x),
        ("take_tensors", [x, 1]),
    ]:
        outcome(getattr(light, name), *arguments)
    del arguments
    assert sys.getrefcount(x) == before


def test_fallback_says_why_and_is_remembered(worker, stock):
    assert "class_" in stock.build["fallback_reason"]
    # Its operators cannot be registered twice, so it is built but not loaded.
    again = worker.build({**stock.request, "name": "renamed"})
    assert (again["cached"], again["fallback_reason"]) == (True, stock.build["fallback_reason"])


def test_the_judge_can_tell_a_kernel_from_calls_of_operators(light, stock):
    registered = torch.ops.winnow_both_paths
    assert_same(registered.add_one(MATRIX), MATRIX + 1)
    kernels = [light.add_one, stock.add_one, stock.Counter().next, torch.special.airy_ai]
    kernels += [registered.add_one, registered.add_one.default, registered.add_one_on_cpu]
    assert [len(own_calls(kernel, 100)) for kernel in kernels] == [1] * len(kernels)
    idle = [
        stock.by_operators,
        registered.by_operators,
        registered.by_operators_on_cpu,
        torch.special.bessel_y1,
    ]
    assert [own_calls(function, 100) for function in idle] == [[]] * len(idle)


CUDA_DECLARATIONS = """
torch::Tensor polynomial(torch::Tensor x);
std::vector<torch::Tensor> intrinsics(torch::Tensor x);
torch::Tensor transposed(torch::Tensor x);
torch::Tensor product(torch::Tensor a, torch::Tensor b);
std::vector<int64_t> context();
void launch_too_wide();
"""


def build_cuda(inbox, mode, architecture):
    functions = [line.split("(")[0].split()[-1] for line in CUDA_DECLARATIONS.strip().splitlines()]
    with installed(inbox, mode, architecture) as worker:
        source = (SOURCES / "both_paths.cu").read_text()
        return worker.load_inline("on_gpu", CUDA_DECLARATIONS, source, functions=functions), worker.last


@needs_nvcc
@pytest.mark.skipif(not torch.version.cuda, reason="this PyTorch has no CUDA libraries to load it with")
def test_the_cuda_source_builds_and_loads_without_a_gpu(tmp_path):
    module, built = build_cuda(tmp_path, "fast", 90)
    assert callable(module.product)
    assert "polynomial_kernel<at::Half>: " in built["remarks"]
    assert " 0 bytes spill stores" in built["remarks"]


@pytest.fixture(scope="module")
def on_gpu(tmp_path_factory):
    major, minor = torch.cuda.get_device_capability()
    return [
        build_cuda(tmp_path_factory.mktemp(mode), mode, major * 10 + minor)[0] for mode in ("fast", "stock")
    ]


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", DTYPES[:4], ids=str)
def test_device_arithmetic_agrees(on_gpu, dtype):
    x = torch.randn(1000, generator=torch.Generator().manual_seed(2)).to("cuda", dtype)
    got, expected = (module.polynomial(x) for module in on_gpu)
    assert_same(got, expected)
    torch.testing.assert_close(got, torch.where(x > 0, 3 * x + x * x, torch.finfo(dtype).min))


@pytest.mark.gpu
def test_intrinsics_accessors_and_cublas(on_gpu):
    x = MATRIX.cuda()
    for module in on_gpu:
        assert_same(module.intrinsics(x.half()), [x.half() * 1.5, x.bfloat16()])
        assert_same(module.transposed(x[:, ::2]), x[:, ::2].t().contiguous())
        assert_same(module.product(x, x.t().contiguous()), x @ x.t())


@pytest.mark.gpu
def test_streams_and_launch_errors(on_gpu):
    stream = torch.cuda.Stream()
    processors = torch.cuda.get_device_properties(0).multi_processor_count
    for module in on_gpu:
        assert module.context() == [0, 0, processors]
        with torch.cuda.stream(stream):
            assert module.context() == [stream.cuda_stream, stream.cuda_stream, processors]
        with pytest.raises(RuntimeError, match="CUDA error: invalid"):
            module.launch_too_wide()
