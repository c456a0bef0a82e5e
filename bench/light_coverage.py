"""How many of a folder's load_inline solutions build on the light headers, and how long they take.

    python bench/light_coverage.py FOLDER [--architecture 90] [--jobs 1] [--sample N] [--stock]

Each file is run up to its first load_inline, unconfined, so use a folder that you trust. A solution counts
if its library builds and loads. With --stock, the others are built with PyTorch's headers too, since a
solution that builds nowhere says nothing about coverage. No GPU is needed.
"""

import argparse
import os
import random
import statistics
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from winnow.worker.sandboxed import extensions, standalone_build


class Asked(BaseException):
    """Ends a solution at its first request."""


def first_request(path: Path) -> dict[str, Any] | None:
    def stop(request: dict[str, Any]) -> dict[str, Any]:
        raise Asked(request)

    extensions.install(stop)
    scope: dict[str, Any] = {"__name__": "solution"}
    try:
        exec(compile(path.read_text(), path, "exec"), scope)
    except Asked as asked:
        request: dict[str, Any] = asked.args[0]
        return request
    except (SyntaxError, NameError, ImportError, TypeError) as error:
        print(f"{path.name}: {error}")
    return None


def attempt(path: Path, request: dict[str, Any], mode: str, architecture: int) -> float | None:
    """The seconds that the build took, if it worked."""
    with tempfile.TemporaryDirectory() as inbox:
        built = standalone_build.build(request, Path(inbox), mode, architecture, path.read_text())
        try:
            if "message" not in built:
                extensions.load_built(request["name"], built)
                print(f"{path.name} ({mode}): built in {built['seconds']:.1f} s", flush=True)
                return float(built["seconds"])
        except ImportError as error:
            built["message"] = str(error)
    print(f"{path.name} ({mode}): {built['message'].splitlines()[0]}", flush=True)
    return None


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--architecture", type=int, default=90)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--sample", type=int)
    parser.add_argument("--stock", action="store_true")
    options = parser.parse_args()

    paths = [path for path in sorted(options.folder.glob("*.py")) if "load_inline(" in path.read_text()]
    if options.sample:
        paths = random.Random(0).sample(paths, min(options.sample, len(paths)))
    requests = {path: request for path in paths if (request := first_request(path))}
    if not requests:
        parser.error(f"no file in {options.folder} calls load_inline when it is imported")

    def attempt_all(chosen: list[Path], mode: str) -> dict[Path, float]:
        with ThreadPoolExecutor(options.jobs) as pool:
            times = pool.map(lambda path: attempt(path, requests[path], mode, options.architecture), chosen)
            return {path: seconds for path, seconds in zip(chosen, times, strict=True) if seconds is not None}

    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(WINNOW_CACHE_DIR=cache, WINNOW_CACHE_MB="0")
        light = attempt_all(list(requests), "fast")
        processor = os.times()
        print(f"{len(paths)} files, {len(requests)} requests, {len(light)} built on the light headers")
        if light:
            used = (processor.children_user + processor.children_system) / len(requests)
            print(f"median build {statistics.median(light.values()):.2f} s, mean CPU time {used:.2f} s")
        if options.stock:
            stock = attempt_all([path for path in requests if path not in light], "stock")
            print(f"{len(stock)} of the others built on PyTorch's headers")


if __name__ == "__main__":
    main()
