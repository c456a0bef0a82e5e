"""Makes decoding faster in an unchanged `transformers` model, with one kernel file for its decoder layers.

    python examples/llama/run.py WORK                 # Llama 3.2 1B's shape, with random weights
    python examples/llama/run.py WORK --model NAME    # a Llama or Qwen2 from Hugging Face, or from a folder

It takes bf16 and cuda_layer.py on a GPU, and float32 and cpu_layer.py without one. WORK gets a page, and the
package if it helps. That serves a static cache as long as the first prompt and the steps together.
"""

import argparse
import json
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import transformers
import winnow

LLAMA_1B = {
    "hidden_size": 2048,
    "intermediate_size": 8192,
    "num_hidden_layers": 16,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "vocab_size": 128256,
    "max_position_embeddings": 131072,
    "rms_norm_eps": 1e-5,
    "tie_word_embeddings": True,
}
SMALL = LLAMA_1B | {
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "vocab_size": 256,
}


def read_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("work", type=Path)
    parser.add_argument("--model")
    parser.add_argument("--small", action="store_true", help="two narrow layers, with random weights")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument(
        "--prompts",
        type=int,
        nargs=3,
        default=[128, 1000, 2048],
        help="their lengths; the second is never captured",
    )
    parser.add_argument("--steps", type=int, default=64, help="of decoding, after the first prompt")
    parser.add_argument("--modes", nargs="+", help="of winnow.compare; the first decides")
    parser.add_argument(
        "--allowed-loss", type=float, default=0.05, help="the share of speed that a prompt may lose"
    )
    return parser.parse_args()


def load_model(arguments: argparse.Namespace) -> Any:
    dtype = torch.float32 if arguments.device == "cpu" else torch.bfloat16
    if arguments.model:
        return (
            transformers.AutoModelForCausalLM.from_pretrained(arguments.model, dtype=dtype)
            .to(arguments.device)
            .eval()
        )
    torch.manual_seed(0)
    with torch.device(arguments.device):
        config = transformers.LlamaConfig(**SMALL if arguments.small else LLAMA_1B)
        return transformers.AutoModelForCausalLM.from_config(config, dtype=dtype).eval()


def tokens(model: Any, length: int) -> torch.Tensor:
    generator = torch.Generator().manual_seed(length)
    return torch.randint(model.config.vocab_size, (1, length), generator=generator).to(model.device)


def prefill(model: Any, length: int) -> Callable[[], torch.Tensor]:
    prompt = tokens(model, length)
    return lambda: model(prompt, logits_to_keep=1).logits.argmax(-1)


@torch.no_grad()
def decoding(model: Any, length: int, steps: int) -> Callable[[], torch.Tensor]:
    """Greedy steps alone. `generate()` would add the prompt, and more time on the host than a step takes."""
    cache = transformers.StaticCache(model.config, length + steps)
    first = model(tokens(model, length), None, None, cache).logits[:, -1:].argmax(-1)

    def run() -> torch.Tensor:
        for layer in cache.layers:
            layer.cumulative_length.fill_(length)
        made = [first]
        for _ in range(steps):
            made.append(model(made[-1], None, None, cache).logits.argmax(-1))
        return torch.cat(made, 1)

    return run


def print_limit(model: Any, device: str, steps: int) -> None:
    command = [sys.executable, "-m", "winnow", "roofline", "--json", "--device", device]
    ceilings = json.loads(subprocess.check_output(command))["measured"]
    rate = max(ceilings["read_gb_s"], ceilings["copy_gb_s"])
    size = sum(weight.nbytes for weight in [*model.model.layers.parameters(), model.lm_head.weight])
    print(
        f"At {rate:,.0f} GB/s, reading {size / 1e6:,.1f} MB of weights {steps} times takes {steps * size / rate / 1e6:.3g} ms."
    )


def check_generate(model: Any, package: Any, length: int, steps: int) -> None:
    """At a near tie among the logits the texts may part. `compare` is what checks the outputs."""

    def generate() -> torch.Tensor:
        with torch.compiler.set_stance("force_eager"):  # A compiled step is counted only as it is traced.
            return model.generate(
                tokens(model, length), do_sample=False, min_new_tokens=steps + 1, max_new_tokens=steps + 1,
                cache_implementation="static",
            )  # fmt: skip

    before, calls = generate(), package.kernel_calls()
    layers = len(package.swap(model))
    same = int((generate() == before)[0, length:].cumprod(0).sum())
    package.restore(model)
    print(
        f"generate(): the first {same} of {steps + 1} tokens are the same, with "
        f"{package.kernel_calls() - calls} kernel calls for {steps} steps of {layers} layers."
    )


def main() -> int:
    arguments = read_arguments()
    on_cpu, (short, between, long), steps = arguments.device == "cpu", arguments.prompts, arguments.steps
    modes = arguments.modes or (["eager", "compiled"] if on_cpu else ["reduce-overhead", "eager"])
    model = load_model(arguments)
    decode = {f"{steps} steps": decoding(model, short, steps)}
    workloads = decode | {f"prefill of {length}": prefill(model, length) for length in (short, long)}
    kernels = {"model.layers.*": Path(__file__).with_name("cpu_layer.py" if on_cpu else "cuda_layer.py")}
    report = winnow.optimize(
        model,
        workloads,
        kernels=kernels,
        out=arguments.work,
        decide_in=modes[0],
        modes=modes,
        allowed_loss=arguments.allowed_loss,
    )
    print(report)
    (attempt,) = report.attempts
    if attempt.export is None:
        return 1
    package = winnow.load_package(report.package or attempt.export)  # The rest is worth knowing either way.
    print(winnow.compare(model, {f"prefill of {between}": prefill(model, between)}, package, modes=modes))
    print_limit(model, arguments.device, steps)
    check_generate(model, package, short, steps)
    if not (on_cpu or arguments.modes):  # It tunes for minutes, so the prompts are left out.
        print(winnow.compare(model, decode, package, modes=["max-autotune"]))
    return 0


if __name__ == "__main__":
    sys.exit(main())
