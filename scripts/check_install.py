"""Installs winnow into a new environment outside the checkout, and uses it from another folder."""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MOST_WHEEL_BYTES = 64 << 20
# What a manylinux wheel may expect of any machine.
SYSTEM_LIBRARIES = r"ld-linux.*|lib(c|m|dl|rt|pthread|resolv|gcc_s|stdc\+\+|z)\.so.*"
USE_OPERATORS = """
import re, torch, winnow.ops
torch.set_num_threads(2)
x, rows = torch.randn(4096, 64), torch.arange(4097)
assert torch.equal(winnow.ops.csr_max(rows, rows[:-1], x), x)
runtimes = set(re.findall(r"/\\S*lib[gi]?omp[^/\\s]*", open("/proc/self/maps").read()))
assert len(runtimes) <= 1, f"several OpenMP runtimes: {runtimes}"
"""


def require(holds: object, complaint: str) -> None:
    if not holds:
        sys.exit(f"FAILED: {complaint}")


class Trial:
    """A temporary folder with a new environment, which borrows the packages of another to save a download."""

    def __init__(self, folder: Path, lender: str) -> None:
        self.folder = folder
        self.python = folder / "env" / "bin" / "python"
        (folder / "tmp").mkdir()
        self.variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        self.variables.update(WINNOW_CACHE_DIR=str(folder / "cache"), TMPDIR=str(folder / "tmp"))
        self.run(lender, "-m", "venv", "--without-pip", folder / "env")
        lent = self.run(lender, "-c", "import sys; print([p for p in sys.path if p.endswith('-packages')])")
        (self.packages,) = folder.glob("env/lib/python*/site-packages")
        (self.packages / "borrowed.pth").write_text(f"import sys; sys.path += {lent}")

    def run(self, *words: str | Path, **variables: str) -> str:
        done = subprocess.run(
            words, cwd=self.folder, env=self.variables | variables, capture_output=True, text=True
        )
        require(done.returncode == 0, f"{' '.join(map(str, words))}\n{done.stdout}{done.stderr}")
        return done.stdout

    def install(self, requirement: str | Path) -> None:
        pip = [self.python, "-m", "pip", "install", "--disable-pip-version-check"]
        # The folders lie as in the Makefile's build, so that ccache serves this one too.
        build = ["--config-settings=build-dir=build/wheel"]
        self.run(
            *pip, *build, "--ignore-installed", "--no-deps", requirement, CCACHE_BASEDIR=str(self.folder)
        )
        self.run(*pip, "--dry-run", "--no-index", "winnow-kernels")  # Its dependencies are met.
        found = self.run(self.python, "-c", "import winnow; print(winnow.__file__)")
        require(Path(found).is_relative_to(self.packages), f"winnow is imported from {found}")

    def winnow(self, *words: str) -> dict:
        return json.loads(self.run(self.python.with_name("winnow"), *words, "--json"))


def check_self_contained(trial: Trial, wheel: Path) -> None:
    require(wheel.stat().st_size < MOST_WHEEL_BYTES, f"{wheel} is larger than 64 MiB")
    report = " ".join(trial.run(sys.executable, "-m", "auditwheel", "show", wheel).split())
    tag = re.search(r'is consistent with the following platform tag: "(manylinux\w+)"', report)
    require(tag, report)
    package = trial.packages / "winnow"
    listing = trial.run("ldd", *package.glob("*.so"), *package.glob("bin/*"))
    for name, path in re.findall(r"(\S+) => (.*)", listing):
        inside = path.startswith(str(trial.packages))
        require(inside or re.fullmatch(SYSTEM_LIBRARIES, Path(name).name), f"{name} is not in the wheel")
    print(f"  {tag[1]}, {wheel.stat().st_size / 2**20:.1f} MiB, self-contained")


def check_main_job(trial: Trial) -> None:
    for source in (ROOT / "python" / "winnow").rglob("*"):
        name = source.relative_to(ROOT / "python")
        built = "__pycache__" in name.parts or name.parts[1] == "bin" or name.suffix == ".so"
        require(built or (trial.packages / name).exists(), f"{name} was not installed")

    shutil.copytree(ROOT / "examples", trial.folder / "work")
    problem, quick = "work/masked_row_broadcast.py", ["--device", "cpu", "--trials", "2"]
    result = trial.winnow("eval", problem, "work/scripted/masked_row_broadcast/cpp_fast.py", *quick)
    require(result["build"]["path"] == "fast" and result["kernel_share"] > 0, f"eval gave {result}")
    print(f"  eval: {result['verdict']}, with PyTorch {result['environment']['torch']}")

    model = "replay:work/scripted/submit_fast.json"
    run = trial.winnow("run", problem, "--model", model, "--no-stock-check", *quick)
    trial.winnow("report", "--out", "site")
    pages = "".join(page.read_text() for page in (trial.folder / "site").rglob("*.html"))
    require("Write C++ for the CPU" in pages, "the report does not show the run's prompt")
    print(f"  run: {run['outcome']}, and its report is written")

    first_kernel = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs" / "guide" / "first-verdict.md").read_text(), re.S
    )[0]
    (trial.folder / "kernel.py").write_text(first_kernel)
    result = trial.winnow("eval", "swiglu", "kernel.py", "--set", "batch_size=16", *quick)
    print(f"  the manual's first kernel, on a shipped problem: {result['verdict']}")

    trial.run(trial.python, "-c", USE_OPERATORS)
    print("  the operators share PyTorch's threads")


def check(way: str, lender: str) -> None:
    print(way, flush=True)
    with tempfile.TemporaryDirectory(prefix="winnow-install-") as folder:
        trial = Trial(Path(folder).resolve(), lender)
        if way == "git":
            trial.install(f"git+{ROOT.as_uri()}")
        elif way == "sdist":
            trial.run(sys.executable, "-m", "build", "--sdist", "--outdir", folder, ROOT)
            trial.install(next(Path(folder).glob("*.tar.gz")))
        else:
            trial.install(Path(way).resolve())
            check_self_contained(trial, Path(way).resolve())
        check_main_job(trial)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "ways", nargs="+", metavar="WAY", help="a wheel's file, sdist, or git (the last commit)"
    )
    parser.add_argument(
        "--python", default=sys.executable, help="an interpreter that has winnow's dependencies"
    )
    options = parser.parse_args()
    for way in options.ways:
        check(way, os.path.abspath(shutil.which(options.python) or options.python))


if __name__ == "__main__":
    main()
