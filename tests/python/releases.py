"""released/ has a folder for each release, with what that release wrote. Never edit or renew one.

project/     a problem, two kernels, a scripted model and a sweep file
store.sql    the project's store: a run, the sweep's run, and a run that its model's failure left unfinished.
             It is a dump with the pragmas in front, and @PROJECT@ in place of the project's folder.
captured/    a module's problem, captured with two batches
*.txt        the lists of public_names.py
"""

import contextlib
import shutil
import sqlite3
from pathlib import Path

RELEASES = sorted((Path(__file__).parent / "released").iterdir())
FIRST = RELEASES[0]


def restore_store(release, project, file):
    database = sqlite3.connect(file)
    database.executescript((release / "store.sql").read_text().replace("@PROJECT@", str(project)))
    return contextlib.closing(database)


def restore_project(release, folder):
    shutil.copytree(release / "project", folder, dirs_exist_ok=True)
    shutil.copytree(release / "captured", folder / "captured")
    (folder / ".winnow").mkdir()
    with restore_store(release, folder, folder / ".winnow/runs.sqlite"):
        pass
