"""Unchanged models of `transformers`, small and with random weights."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import winnow
from test_capture import load

transformers = pytest.importorskip("transformers")

EXAMPLE = Path(__file__).parents[2] / "examples" / "llama"


@pytest.mark.slow
def test_the_llama_example_runs_its_kernel_at_every_step(tmp_path):
    options = ["--small", "--device", "cpu", "--prompts", "8", "13", "24", "--steps", "5", "--modes", "eager"]
    done = subprocess.run(
        [sys.executable, EXAMPLE / "run.py", tmp_path, *options], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "the first 6 of 6 tokens are the same, with 10 kernel calls for 5 steps of 2 layers" in done.stdout
    assert "prefill of 13" in done.stdout and "prefill of 13, eager: 2 fell back" not in done.stdout
    (contract,) = tmp_path.glob("exports/*/*/contract.json")
    assert json.loads(contract.read_text())["handed_over"] == [1], "the prompts"


@pytest.mark.slow
def test_the_same_kernel_is_right_for_qwen_with_a_growing_cache(tmp_path, judged):
    sizes = {"hidden_size": 32, "intermediate_size": 48, "num_attention_heads": 4, "num_key_value_heads": 2}
    model = transformers.Qwen2ForCausalLM(
        transformers.Qwen2Config(**sizes, num_hidden_layers=2, vocab_size=64)
    ).eval()

    def workload():
        model.generate(torch.randint(64, (1, 6)), min_new_tokens=9, max_new_tokens=9)

    problem = winnow.capture(model, "model.layers.1", workload=workload, out=tmp_path)
    assert sum(load(problem).INPUT_WEIGHTS) == 9
    result = judged(problem, (EXAMPLE / "cpu_layer.py").read_text(), "--require-kernel", "--trials", 1).json
    assert result["verdict"] == "correct", result["findings"][0]
    assert any("keys_size_2 = 13" in trial["draw"] for trial in result["trials"]["draws"])


VIT_MLP = """
import torch
from torch.utils.cpp_extension import load_inline
extension = load_inline("gelu", '''
torch::Tensor gelu(torch::Tensor x) {
  auto y = torch::empty_like(x);
  const float* from = x.data_ptr<float>();
  float* to = y.data_ptr<float>();
  for (int64_t i = 0, n = x.numel(); i < n; ++i) to[i] = 0.5f * from[i] * std::erfc(from[i] * -0.70710678f);
  return y;
}''', functions=["gelu"])
class ModelNew(Model):
    def forward(self, x):
        return self.fc2(extension.gelu(self.fc1(x)))
"""


@pytest.mark.slow
def test_a_vision_transformer_from_a_file_runs_its_kernel_at_a_batch_never_captured(tmp_path):
    sizes = {"hidden_size": 16, "num_attention_heads": 2, "image_size": 28, "num_hidden_layers": 2}
    transformers.Dinov2Model(transformers.Dinov2Config(**sizes)).save_pretrained(tmp_path / "saved")
    model = transformers.Dinov2Model.from_pretrained(tmp_path / "saved").eval()
    images, kernel = torch.randn(3, 3, 28, 28), tmp_path / "mlp.py"
    kernel.write_text(VIT_MLP)
    name = next(name for name, _ in model.named_modules() if name.endswith(".mlp"))
    problem = winnow.capture(
        model, name, workload=lambda: (model(images[:1]), model(images)), out=tmp_path / "in"
    )
    result = winnow.export(
        problem, kernel, out=tmp_path / "out", name="vit_mlp", device="cpu", require_kernel=True
    )
    assert result["package"], result["findings"]
    (found,) = winnow.compare(
        model, lambda: model(images[:2]), tmp_path / "out", modes=["eager"], measure_seconds=0
    ).measurements
    assert (found.outputs.verdict, found.kernel_calls, found.fallbacks) == ("right", 2, {})
    assert all(weight.data_ptr() % 16 == 0 for weight in model.get_submodule(name).parameters())
