"""Swaps the exported kernel into GPT-2, checks the logits, and times the whole model. It needs no winnow."""

import copy
import importlib.util
import statistics
import time

import fast_mlp
import torch
from gpt2 import load, options

ROUNDS = 21


def milliseconds(model, tokens, calls):
    start = time.perf_counter()
    for _ in range(calls):
        model(tokens, use_cache=False)
    if tokens.is_cuda:
        torch.cuda.synchronize()
    return 1e3 * (time.perf_counter() - start) / calls


def check(name, model, tokens, wanted, kernel_calls):
    before = fast_mlp.kernel_calls()
    logits = model(tokens, use_cache=False).logits
    assert fast_mlp.kernel_calls() - before == kernel_calls, f"{name}: a layer fell back to the reference"
    tolerance = 2e-2 if wanted.dtype == torch.float16 else 1e-4
    torch.testing.assert_close(logits, wanted, rtol=tolerance, atol=tolerance)
    return float((logits - wanted).abs().max())


chosen = options(__doc__)
original, batches = load(chosen.device, chosen.small)
swapped = copy.deepcopy(original)
layers = fast_mlp.swap(swapped)
print(
    f"swapped {len(layers)} layers; winnow is {'' if importlib.util.find_spec('winnow') else 'not '}installed"
)

backend = "aot_eager" if chosen.small else "inductor"
models = {
    "eager": original,
    "eager, swapped": swapped,
    "compiled": torch.compile(original, fullgraph=True, dynamic=False, backend=backend),
    "compiled, swapped": torch.compile(swapped, fullgraph=True, dynamic=False, backend=backend),
}
with torch.no_grad():
    for tokens in batches:
        wanted = original(tokens, use_cache=False).logits
        errors = {
            name: check(name, model, tokens, wanted, len(layers) if "swapped" in name else 0)
            for name, model in models.items()
        }
        # In turns, so that a change in the machine's load or clock meets all alike.
        times = {name: [] for name in models}
        for _ in range(ROUNDS):
            for name, model in models.items():
                times[name].append(milliseconds(model, tokens, calls=5 if tokens.is_cuda else 1))
        print(f"\n{list(tokens.shape)} tokens, logits up to {float(wanted.abs().max()):.2f}")
        for name, samples in times.items():
            low, median, high = statistics.quantiles(samples, n=4)
            print(
                f"  {name:18} {median:8.2f} ms (quartiles {low:.2f} to {high:.2f}), logits off by {errors[name]:.1e}"
            )
