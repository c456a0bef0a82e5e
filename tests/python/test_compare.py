"""`winnow.compare`, on packages that are made up here. test_optimize.py has exported ones."""

import copy
import fcntl
import itertools
import json
import random
import time
import types
from collections import Counter

import pytest
import torch
import winnow
from torch import nn
from winnow._compare import timing

# Dynamo alone decides about graphs, breaks and limits, and Inductor would take a minute.
TRACED = {"compiled": {"backend": "eager"}}


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.up, self.down, self.pause = nn.Linear(16, 32), nn.Linear(32, 16), 0

    def forward(self, x):
        if self.pause:
            time.sleep(self.pause)
        return x + self.down(torch.relu(self.up(x)))


class Speaker(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(1)
        self.embed, self.head = nn.Embedding(50, 16), nn.Linear(16, 50)
        self.blocks = nn.Sequential(Block(), Block())

    def forward(self, tokens):
        return {"logits": self.head(self.blocks(self.embed(tokens)))}

    def generate(self, steps=4, stop=None):
        tokens = torch.tensor([[3, 7]], device=self.head.weight.device)
        while tokens.shape[1] < 2 + steps and tokens[0, -1] != stop:
            tokens = torch.cat([tokens, self(tokens[:, -2:])["logits"][:, -1:].argmax(-1)], 1)
        return tokens


def right(block, x):
    return x + block.down(block.up(x).clamp(min=0))


def package_of(kernel, kind=Block, refuses=lambda x: None):
    """With the public names of an exported one, which counts as it is traced, too."""
    counts = Counter()

    @torch.compiler.assume_constant_result
    def count(reason):
        counts[reason] += 1

    def forward(module, x):
        count(reason := refuses(x))
        return kind.forward(module, x) if reason else kernel(module, x)

    swapped = type(kind.__name__, (kind,), {"forward": forward})

    def change(model, old, new, names=()):
        found = {n: m for n, m in model.named_modules() if type(m) is old and (not names or n in names)}
        for module in found.values():
            module.__class__ = new
        return [*found]

    def swap(model, *names):
        if not (found := change(model, kind, swapped, names)):
            raise ValueError(f"the model has no {kind.__name__}")
        return found

    package = types.ModuleType("made_up")
    package.swap, package.restore = swap, lambda model: change(model, swapped, kind)
    package.kernel_calls = lambda: counts[None]
    package.fallbacks = lambda: {reason: number for reason, number in counts.items() if reason}
    return package


@pytest.fixture(autouse=True)
def short_turns(monkeypatch):
    monkeypatch.setattr("winnow._compare.side._SHORTEST_TURN", 1e-9)


def compared(model, package, workload=None, modes=("eager",), **options):
    workload = workload or model.generate
    return winnow.compare(model, workload, package, modes=modes, measure_seconds=0, progress=False, **options)


def test_each_workload_is_timed_and_checked():
    model = Speaker()
    for block in model.blocks:
        block.pause = 0.01
    tokens = torch.tensor([[1, 2, 3]])
    workloads = {"decode": lambda: model.generate(2), "prefill": lambda: model(tokens)}
    result = compared(model, package_of(right), workloads)
    decode, prefill = result.at("eager", "decode"), result.at("eager", "prefill")
    assert result.modules == ["blocks.0", "blocks.1"]
    assert decode.stock_us.quartiles[0] >= 40_000 and prefill.stock_us.quartiles[0] >= 20_000
    assert decode.swapped_us.median < decode.stock_us.median and decode.speedup > 2
    assert (decode.kernel_calls, prefill.kernel_calls) == (4, 2)
    assert (decode.outputs.verdict, decode.outputs.calls_checked, decode.same_result) == ("right", 2, True)
    assert json.loads(json.dumps(result, allow_nan=False)) == result
    assert "prefill" in str(result) and "right" in str(result)


def test_judges_are_kept_off_the_device_while_a_model_is_timed(tmp_path, monkeypatch):
    monkeypatch.setenv("WINNOW_LOCK_DIR", str(tmp_path))

    def is_locked():
        with (tmp_path / "winnow-cpu.lock").open("a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False

    model, seen = Speaker(), []

    def workload():
        seen.append(is_locked())
        return model.generate(2)

    compared(model, package_of(right), workload)
    assert (seen[0], all(seen[-20:]), is_locked()) == (False, True, False)

    with (tmp_path / "winnow-cpu.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
        monkeypatch.setenv("WINNOW_LOCK_TIMEOUT", "0")
        with pytest.raises(winnow.InfrastructureError, match="gave up waiting"):
            compared(model, package_of(right))


def test_outcomes_need_the_whole_interval():
    def outcome(ratios):
        return timing.summarise([(ratio, 1.0) for ratio in ratios])["outcome"]

    assert outcome([1.2] * 9 + [0.5]) == "faster"
    assert outcome([1.2] * 8 + [0.5] * 2) == "tie"
    assert outcome([0.9] * 10) == "slower"
    assert outcome([1.005] * 100) == "tie"


def test_equal_sides_on_a_noisy_drifting_machine_tie():
    noise, outcomes = random.Random(0), Counter()
    for _ in range(300):
        clock = itertools.count(1, 0.01)

        def turn(clock=clock):
            return next(clock) * noise.lognormvariate(0, 0.2)

        outcomes[timing.race(turn, turn, 0)["outcome"]] += 1
    assert outcomes["tie"] >= 285


def test_only_a_vague_tie_is_measured_further():
    def raced(stock_times):
        times = itertools.chain(stock_times, itertools.repeat(stock_times[-1]))
        found = timing.race(lambda: next(times), lambda: 1.0, 0)
        return found["outcome"], found["rounds"]

    assert raced([0.5, 0.5, 1.5]) == ("faster", 20)
    assert raced([0.99, 0.99, 1.02]) == ("tie", 10)


def test_the_sides_alternate_and_spoilt_turns_do_not_count():
    order, times = [], iter([None, *[2.0] * 10])
    pairs = timing.take_turns(lambda: order.append("a") or 1.0, lambda: order.append("b") or next(times), 0)
    assert pairs == [(1.0, 2.0)] * 10
    assert "".join(order) == "ab" + "abba" * 5
    assert timing.take_turns(lambda: 1.0, lambda: None, 0) is None


def test_a_near_tie_is_no_error_and_later_steps_are_still_checked():
    model = Speaker()
    with torch.no_grad():  # Tokens 0 and 1 tie, but for the last feature.
        model.head.weight[1] = model.head.weight[0]
        model.head.weight[:2, -1], model.head.bias[:2] = torch.tensor([0, 1.0]), 9
        model.embed.weight[:, -1] = 0
        for block in model.blocks:
            block.down.weight[-1], block.down.bias[-1] = 0, 0
    hair = torch.eye(16)[-1] * 5e-6
    found = compared(model, package_of(lambda block, x: right(block, x) + hair)).at("eager")
    assert (found.same_result, found.outputs.verdict, found.outputs.calls_checked) == (False, "right", 4)

    calls = itertools.count()
    late = package_of(lambda block, x: right(block, x) + hair + (next(calls) % 8 == 7))
    assert compared(model, late).at("eager").outputs.verdict == "wrong"


@pytest.mark.parametrize("dtype, error", [(torch.float32, 2e-3), (torch.bfloat16, 0.1)])
def test_rounding_passes_and_a_small_error_does_not(dtype, error):
    model = Speaker().to(dtype)

    def precise(block, x):
        return right(copy.deepcopy(block).double(), x.double()).to(dtype)

    outputs = compared(model, package_of(precise)).at("eager").outputs
    assert outputs.verdict == "right" and 0 < outputs.error < outputs.allowed
    scaled = compared(model, package_of(lambda block, x: right(block, x) * (1 + error)))
    assert scaled.at("eager").outputs.verdict == "wrong"
    assert "the outputs are wrong: output.logits is off by" in str(scaled)


def spoil_one_row(block, x):
    y = right(block, x)
    y[0, -1] *= 1.2
    return y


@pytest.mark.parametrize(
    "kernel, message",
    [
        (spoil_one_row, "in one row"),
        (lambda block, x: right(block, x) * torch.nan, "NaNs"),
        (lambda block, x: right(block, x)[:, :1], "should be torch.bfloat16[1, 2000, 50]"),
    ],
)
def test_wrong_outputs_are_named(kernel, message):
    model, tokens = Speaker().bfloat16(), torch.arange(2000)[None] % 50
    outputs = compared(model, package_of(kernel), lambda: model(tokens)).at("eager").outputs
    assert outputs.verdict == "wrong" and message in outputs.message


def test_a_workload_that_does_not_repeat_itself_is_unchecked():
    model, runs = Speaker(), itertools.count()
    tokens = compared(model, package_of(right), lambda: model(torch.tensor([[next(runs) % 50]])))
    assert tokens.at("eager").outputs.verdict == "unchecked"
    own = torch.Generator()
    floats = compared(model, package_of(right), lambda: model.blocks(torch.randn(4, 16, generator=own)))
    assert floats.at("eager").outputs.verdict == "unchecked"
    seeded = compared(model, package_of(right), lambda: model.blocks.forward(torch.randn(4, 16)))
    assert seeded.at("eager").outputs.verdict == "right"


def test_a_side_that_stops_early_is_not_called_faster():
    model = Speaker()
    stop = min(set(range(50)) - set(model.generate()[0].tolist()))
    package = package_of(lambda block, x: 100 * model.head.weight[stop].expand_as(x))
    found = compared(model, package, lambda: model.generate(stop=stop)).at("eager")
    assert found.outcome is None and "4 times and the swapped one 1 times" in found.error


def test_fallbacks_and_kernels_that_never_ran_are_reported():
    model = Speaker()
    package = package_of(right, refuses=lambda x: "too long" if x.shape[1] > 2 else None)
    workloads = {"short": model.generate, "long": lambda: model(torch.tensor([[1, 2, 3]]))}
    result = compared(model, package, workloads)
    assert [(one.kernel_calls, one.fallbacks) for one in result.measurements] == [
        (8, {}),
        (0, {"too long": 2}),
    ]
    assert "never ran" in str(result) and "long, eager: 2 fell back: too long" in str(result)


def test_a_compilers_error_keeps_its_cause():
    def fails(block, x):
        lines = ["In a subprocess:", "", "Name=attend", "Traceback (most recent call last):", "  File x"]
        raise RuntimeError("\n".join([*lines, "TypeError: fp64", "", 'For more, set TORCH_LOGS="+dynamo"']))

    model = Speaker()
    result = compared(model, package_of(fails), lambda: model(torch.tensor([[1, 2]])))
    assert result.at("eager").error.endswith("RuntimeError: In a subprocess: Name=attend TypeError: fp64")


def test_the_model_is_left_as_it_was_even_by_a_kernel_that_raises():
    model, tokens = Speaker(), torch.tensor([[1, 2]])
    model.blocks.append(nn.BatchNorm1d(2))
    package = package_of(lambda block, x: 1 / 0)
    package.swap(model, "blocks.1")
    before = [(type(module), set(vars(module))) for module in model.modules()]
    state, generator = copy.deepcopy(model.state_dict()), torch.get_rng_state()
    result = compared(model, package, torch.enable_grad()(lambda: model(tokens)["logits"].sum().backward()))
    assert model.head.weight.grad is None
    assert result.at("eager").error == "the swapped model raised ZeroDivisionError: division by zero"
    assert [(type(module), set(vars(module))) for module in model.modules()] == before
    torch.testing.assert_close(model.state_dict(), state, rtol=0, atol=0)
    assert torch.equal(torch.get_rng_state(), generator)


def test_compiling_is_not_timed_and_graph_breaks_are_reported(monkeypatch):
    events, take_turns = [], timing.take_turns
    monkeypatch.setattr(timing, "take_turns", lambda *given: events.append("timing") or take_turns(*given))

    def breaking(block, x):
        torch._dynamo.graph_break()
        return right(block, x)

    model = Speaker()
    modes = {"mine": {"backend": lambda graph, _: events.append("compiling") or graph}}
    result = compared(model, package_of(breaking), lambda: model.generate(1), modes)
    found = result.at("mine")
    assert events == sorted(events) and set(events) == {"compiling", "timing"}
    assert found.kernel_calls and found.outputs.verdict == "right"
    assert (found.compilation.stock.graphs, found.compilation.stock.graph_breaks) == (1, [])
    assert "the swapped model has graph breaks" in str(result)


def test_the_recompile_limit_is_each_sides_own_and_is_reported():
    model = Speaker()
    modes = {"compiled": {"backend": "eager", "dynamic": False}}

    def lengths(count):
        return lambda: [model(torch.ones(1, 2 + more, dtype=torch.long)) for more in range(count)]

    with torch._dynamo.config.patch(cache_size_limit=2):
        result = compared(model, package_of(right), {"two": lengths(2), "three": lengths(3)}, modes)
    limits = [[log.hit_recompile_limit for log in one.compilation.values()] for one in result.measurements]
    assert limits == [[False, False], [True, True]]
    assert "three, compiled: the stock model hit the recompile limit" in str(result)


def test_a_workload_that_compiles_by_itself_is_eager_in_eager_mode():
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=50, **sizes)).eval()
    config = transformers.CompileConfig(backend="aot_eager", mode=None)
    config._compile_all_devices = True  # As on a GPU.
    kind, seen = type(model.model.layers[0].mlp), []

    @torch.compiler.assume_constant_result
    def note(length, is_compiling):
        seen.append((length, is_compiling))

    def kernel(mlp, x):
        note(x.shape[1], torch.compiler.is_compiling())
        return kind.forward(mlp, x)

    def workload():
        options = {"cache_implementation": "static", "compile_config": config, "do_sample": False}
        return model.generate(torch.tensor([[3, 4, 5]]), min_new_tokens=3, max_new_tokens=3, **options)

    eager = compared(model, package_of(kernel, kind), workload)
    assert set(seen) == {(3, False), (1, False)}
    assert "the workload's own torch.compile (compiled) was turned off" in str(eager)
    seen.clear()
    found = compared(model, package_of(kernel, kind), workload, TRACED).at("compiled")
    assert set(seen) == {(3, False), (1, True)}  # generate() leaves its prefill eager.
    assert (found.outputs.verdict, found.outputs.calls_checked, found.same_result) == ("right", 3, True)
    assert not hasattr(model, "_compiled_call")


@pytest.mark.parametrize("mode", ["max-autotune", "max-autotune-no-cudagraphs", None])
def test_the_workloads_own_mode_is_read(mode):
    model = Speaker()
    model.blocks[1].compile(mode=mode)
    assert compared(model, package_of(right)).at("eager").own_mode == (mode or "compiled")


@pytest.mark.gpu
def test_as_a_cuda_graph():
    model = Speaker().cuda()
    modes = {"graph": {"backend": "cudagraphs"}}
    found = compared(model, package_of(right), modes=modes).at("graph")
    assert (found.error, found.outputs.verdict, found.outputs.calls_checked) == (None, "right", 4)
    wrong = compared(model, package_of(lambda block, x: right(block, x) * 1.1), modes=modes)
    assert wrong.at("graph").outputs.verdict == "wrong"


@pytest.mark.parametrize(
    "change, message",
    [
        ({"workload": torch.ones(1)}, "callable without arguments"),
        ({"workload": {}}, "empty"),
        ({"workload": lambda: None}, "never called the model"),
        ({"package": "no_such_package"}, "No module named"),
        ({"package": "json"}, "has no swap"),
        ({"package": "./nowhere"}, "holds no package"),
        ({"package": package_of(right, nn.GELU)}, "does not fit the model: the model has no GELU"),
        ({"modes": ["fast"]}, "there is no mode 'fast'"),
        ({"modes": ["reduce-overhead"]}, "not on a GPU"),
        ({"modes": {"mine": {"fulgraph": True}}}, "fulgraph"),
        ({"measure_seconds": -1}, "measure_seconds"),
    ],
)
def test_bad_input(change, message):
    model = Speaker()
    with pytest.raises(winnow.UsageError, match=message):
        winnow.compare(model, **{"workload": model.generate, "package": package_of(right), **change})
