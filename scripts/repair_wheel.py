"""Makes a wheel self-contained: it gets the libraries that it links, and their licences. Usage: WHEEL FOLDER"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path


def run_tool(*words: str | Path) -> None:
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])  # For patchelf.
    done = subprocess.run(
        [sys.executable, "-m", *words], env={**os.environ, "PATH": path}, capture_output=True, text=True
    )
    if done.returncode != 0:
        sys.exit(done.stdout + done.stderr)


def add_licences(unpacked: Path) -> None:
    """From Debian's packages. auditwheel has put a hash into each library's name."""
    patterns = ["*/" + re.sub(r"-[0-9a-f]{8}\.", ".", path.name) for path in unpacked.glob("*.libs/*")]
    if shutil.which("dpkg-query") is None:
        print("This is not Debian or Ubuntu: add the libraries' licences before you pass the wheel on.")
        return
    found = subprocess.run(["dpkg-query", "--search", *patterns], stdout=subprocess.PIPE, text=True).stdout
    folder = unpacked / "winnow" / "licenses"
    folder.mkdir(exist_ok=True)
    for package in {line.partition(":")[0] for line in found.splitlines()}:
        notice = Path("/usr/share/doc", package, "copyright")
        if not notice.exists():
            print(f"{notice} is missing: add that licence before you pass the wheel on.")
            continue
        shutil.copy(notice, folder / f"{package}.txt")
        for name in re.findall(r"/usr/share/common-licenses/([\w.-]*\w)", notice.read_text(errors="replace")):
            if (text := Path("/usr/share/common-licenses", name)).exists():
                shutil.copy(text, folder / f"{name}.txt")


def main(plain: str, folder: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        run_tool("auditwheel", "repair", "--wheel-dir", scratch, plain)
        (repaired,) = Path(scratch).glob("*.whl")
        run_tool("wheel", "unpack", "--dest", scratch, repaired)
        (unpacked,) = (path for path in Path(scratch).iterdir() if path.is_dir())
        add_licences(unpacked)
        Path(folder).mkdir(parents=True, exist_ok=True)
        run_tool("wheel", "pack", "--dest-dir", folder, unpacked)
        print(Path(folder, repaired.name))


if __name__ == "__main__":
    main(*sys.argv[1:])
