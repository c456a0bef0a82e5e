"""Prints what `winnow doctor` wants to know of this Python, as a line of JSON. It imports no package."""

import importlib.metadata
import importlib.util
import json
import runpy
import sys
import sysconfig
from pathlib import Path


def versions_of(modules: list[str]) -> dict[str, str]:
    """Of those that can be imported. The version is empty where no distribution has a fitting name."""
    distributions = {
        (found.metadata["Name"] or "").lower().replace("-", "_"): found
        for found in reversed(list(importlib.metadata.distributions()))
    }
    versions = {}
    for module in modules:
        try:
            present = importlib.util.find_spec(module) is not None
        except ModuleNotFoundError:  # Its parent is missing.
            present = False
        if present:
            # CuPy is cupy_cuda13x, and the CuTe DSL is nvidia_cutlass_dsl.
            part = f"_{module.replace('.', '_')}_"
            names = sorted((name for name in distributions if part in f"_{name}_"), key=len)
            versions[module] = distributions[names[0]].version if names else ""
    return versions


def cuda_of_torch() -> str | None:
    spec = importlib.util.find_spec("torch")
    file = Path(spec.origin).with_name("version.py") if spec and spec.origin else None
    return runpy.run_path(str(file)).get("cuda") if file and file.exists() else None


if __name__ == "__main__":
    headers = Path(sysconfig.get_path("include", scheme="posix_prefix"))
    facts = {
        "python": sysconfig.get_python_version(),
        "has_headers": (headers / "Python.h").exists(),
        "torch_cuda": cuda_of_torch(),
        "modules": versions_of(sys.argv[1:]),
    }
    print(json.dumps(facts))
