"""Whether this machine can run what was compiled."""

import platform
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch


class Unusable(Exception):
    pass


def software() -> dict[str, str]:
    """All of it must be the same for a library that was built with PyTorch's own headers."""
    return {"PyTorch": str(torch.__version__), "Python": "{}.{}".format(*sys.version_info)}


def processor_features() -> set[str]:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    listed = next((line for line in lines if line.startswith(("flags", "Features"))), ":")
    return set(listed.partition(":")[2].split())


def _check_host(facts: Mapping[str, Any]) -> None:
    if not facts["extensions"]:
        return
    if (sys.platform, platform.machine()) != ("linux", facts["processor"]):
        raise Unusable(f"it was compiled for Linux on {facts['processor']}")
    if missing := set(facts["processor_features"]) - processor_features():
        raise Unusable(f"this processor lacks {', '.join(sorted(missing))}")
    if any(entry["path"] == "stock" for entry in facts["extensions"]):
        for name, version in software().items():
            if version != facts["software"][name]:
                raise Unusable(f"it was compiled for {name} {facts['software'][name]}, and this is {version}")


def usable_devices(facts: Mapping[str, Any]) -> tuple[str, list[torch.device]]:
    """One of the package's architectures, and the devices that have it. Raises Unusable."""
    _check_host(facts)
    if facts["device_type"] == "cpu":
        return "cpu", [torch.device("cpu")]
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    found = ["sm_{}{}".format(*torch.cuda.get_device_capability(index)) for index in range(count)]
    chosen = next((architecture for architecture in found if architecture in facts["architectures"]), None)
    if chosen is None:
        here = ", ".join(dict.fromkeys(found)) or "no GPU"
        raise Unusable(f"it is for {', '.join(facts['architectures'])}, and this machine has {here}")
    return chosen, [torch.device("cuda", index) for index in range(count) if found[index] == chosen]
