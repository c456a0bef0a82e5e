"""Makes a virtual environment that has this one's packages, by way of links, but for winnow."""

import site
import sys
import sysconfig
import venv
from pathlib import Path

folder = Path(sys.argv[1]).absolute()
venv.create(folder, symlinks=True)
packages = next(folder.glob("lib/python*/site-packages"))
for home in [sysconfig.get_path("purelib"), *site.getsitepackages()]:
    for entry in Path(home).glob("*"):
        if "winnow" not in entry.name and entry.suffix != ".pth" and not (packages / entry.name).exists():
            (packages / entry.name).symlink_to(entry)
