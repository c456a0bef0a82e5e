"""A problem, kernels whose time is set by a constant, and a script that gives each attempt of a search its own."""

import json

from agent_samples import QUICK

__all__ = ["QUICK", "kernel", "write_problem", "write_script"]

PROBLEM = """import time, torch
class Model(torch.nn.Module):
    def forward(self, x):
        time.sleep(0.001)
        return x * 2
def get_inputs():
    return [torch.randn(64, 8)]
def get_init_inputs():
    return []
"""


def kernel(pause, factor=2):
    """It sleeps `pause` milliseconds."""
    return f"""import time, torch
PAUSE = {pause}
class ModelNew(torch.nn.Module):
    def forward(self, x):
        if PAUSE:
            time.sleep(PAUSE / 1000)
        return x * {factor}
"""


def write_problem(folder):
    (folder / "twice.py").write_text(PROBLEM)
    return "twice.py"


def write_script(folder, note="attempt @ATTEMPT@"):
    """Each attempt has a wrong kernel and then a right one. That of the third is by far the fastest."""
    right = kernel("0 if @ATTEMPT@ == 3 else 5")
    checks = [
        {"name": "run_correctness", "arguments": {"kernel_code": code, "note": note}}
        for code in (kernel("@ATTEMPT@", factor=3), right)
    ]
    turns = [{"text": f"Plan@ATTEMPT@ {note}"}, *({"calls": [call]} for call in checks)]
    (folder / "script.json").write_text(json.dumps(turns))
    return "replay:script.json"
