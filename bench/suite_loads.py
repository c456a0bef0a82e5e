"""Whether every problem file of a checkout loads: it is imported, built and called as --fit does it.

    python bench/suite_loads.py CHECKOUT... [--skip level4]

Large tensors have no memory there, so this shows that a file finds all that it uses, not that it is sound.
Level 4 downloads dozens of large models, unless it is skipped or HF_HUB_OFFLINE=1 is set.
"""

import argparse
import collections
import tempfile
from pathlib import Path

from winnow.worker import native
from winnow.worker.sizes import footprint

ENTRY = {
    "reference": "Model",
    "init_inputs": "get_init_inputs",
    "inputs": "get_inputs",
    "candidate": "ModelNew",
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("checkouts", nargs="+", type=Path)
    parser.add_argument("--skip", nargs="*", default=[], help="names of folders")
    arguments = parser.parse_args()

    native.operate("open_device", "cpu")
    files = [
        path for checkout in arguments.checkouts for path in sorted(checkout.glob("KernelBench/**/*.py"))
    ]
    texts = {path.read_text(): path for path in files if not set(path.parts) & set(arguments.skip)}
    outcomes = collections.Counter()
    with tempfile.TemporaryDirectory() as scratch:
        for text, path in texts.items():
            if "def get_inputs" not in text:
                continue
            source = {"name": path.name, "text": text, "folder": str(path.parent)}
            setup = {"problem": {"source": source, "entry": ENTRY}, "precision": "default", "mode": "auto"}
            found = footprint.measure(setup, scratch)
            stage = found["fault"]["stage"] if found["fault"] else "forward"
            outcomes[stage, found["outcome"]] += 1
            if found["fault"]:
                print(path, stage, found["outcome"], *found["fault"]["message"].split(), flush=True)
    for (stage, outcome), count in sorted(outcomes.items()):
        print(f"{count:5} got as far as {stage}: {outcome}")


if __name__ == "__main__":
    main()
