"""Swaps the exported kernel into GPT-2, checks the logits, and times the whole model. It needs no winnow."""

import copy
import importlib.util
import statistics
import time

import fast_mlp
import torch
from gpt2 import load, options

ROUNDS = 21


def four_models(original, backend):
    swapped = copy.deepcopy(original)
    layers = fast_mlp.swap(swapped)
    print(
        f"swapped {len(layers)} layers; winnow is {'' if importlib.util.find_spec('winnow') else 'not '}installed"
    )
    return {
        "eager": original,
        "eager, swapped": swapped,
        "compiled": torch.compile(original, fullgraph=True, dynamic=False, backend=backend),
        "compiled, swapped": torch.compile(swapped, fullgraph=True, dynamic=False, backend=backend),
    }


@torch.no_grad()
def check(models, tokens):
    """The largest error in each model's logits."""
    wanted = models["eager"](tokens, use_cache=False).logits
    tolerance = 2e-2 if wanted.dtype == torch.float16 else 1e-4
    errors = {}
    for name, model in models.items():
        before = fast_mlp.kernel_calls()
        logits = model(tokens, use_cache=False).logits
        layers = model.config.n_layer if "swapped" in name else 0
        assert fast_mlp.kernel_calls() - before == layers, fast_mlp.fallbacks()
        torch.testing.assert_close(logits, wanted, rtol=tolerance, atol=tolerance)
        errors[name] = float((logits - wanted).abs().max())
    print(f"\n{list(tokens.shape)} tokens, logits up to {float(wanted.abs().max()):.2f}")
    return errors


@torch.no_grad()
def milliseconds(model, tokens):
    calls = 5 if tokens.is_cuda else 1
    start = time.perf_counter()
    for _ in range(calls):
        model(tokens, use_cache=False)
    if tokens.is_cuda:
        torch.cuda.synchronize()
    return 1e3 * (time.perf_counter() - start) / calls


def print_times(models, tokens, errors):
    # In turns, so that a change in the machine's load or clock meets all alike.
    rounds = [{name: milliseconds(model, tokens) for name, model in models.items()} for _ in range(ROUNDS)]
    for name in models:
        low, median, high = statistics.quantiles([times[name] for times in rounds], n=4)
        print(
            f"  {name:18} {median:8.2f} ms (quartiles {low:.2f} to {high:.2f}), logits off by {errors[name]:.1e}"
        )


if __name__ == "__main__":
    chosen = options(__doc__)
    original, batches = load(chosen.device, chosen.small)
    models = four_models(original, "aot_eager" if chosen.small else "inductor")
    for tokens in batches:
        print_times(models, tokens, check(models, tokens))
