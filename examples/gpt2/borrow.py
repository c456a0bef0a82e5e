"""Makes a virtual environment that has this one's packages, by way of links, but for winnow."""

import sys
import venv
from pathlib import Path

folder = Path(sys.argv[1]).absolute()
venv.create(folder, symlinks=True)
packages = next(folder.glob("lib/python*/site-packages"))
# From sys.path, since this environment may itself borrow its packages through a .pth file.
for home in [path for path in sys.path if path.endswith(("site-packages", "dist-packages"))]:
    for entry in Path(home).glob("*"):
        if "winnow" not in entry.name and entry.suffix != ".pth" and not (packages / entry.name).exists():
            (packages / entry.name).symlink_to(entry)
