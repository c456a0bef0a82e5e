import importlib.util
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "gpt2"


@pytest.mark.slow
def test_from_a_hot_spot_to_an_installed_kernel(tmp_path, device):
    if not importlib.util.find_spec("transformers"):
        pytest.skip("transformers is not installed")
    done = subprocess.run(
        [EXAMPLE / "run.sh", tmp_path / "work", device, "--small"],
        env={**os.environ, "PYTHON": sys.executable},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"transformer\.h\.0\.mlp \(\+1\) +GPT2MLP +2 ", done.stdout)
    assert "swapped 2 layers; winnow is not installed" in done.stdout
    assert done.stdout.count("compiled, swapped") == 2
    assert "weak_problem" not in done.stdout
