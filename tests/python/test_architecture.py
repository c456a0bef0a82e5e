"""Holds the code to what the docs say of it."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def first_cells(page):
    """The names in backticks that start each row of the page's tables."""
    rows = [
        line.split("|")[1]
        for line in (ROOT / "docs" / page).read_text().splitlines()
        if line.startswith("| `")
    ]
    return [re.findall("`([^`]+)`", row) for row in rows]


def sources(folder, *suffixes):
    return [path for path in (ROOT / folder).rglob("*") if path.suffix in suffixes]


def test_includes_point_down_the_table_of_folders():
    rows = {
        name: row
        for row, names in enumerate(first_cells("architecture.md"))
        for name in names
        if name.startswith("src/")
    }
    assert [name for name in rows if not [*ROOT.glob(name), *ROOT.glob(name + ".hpp")]] == []

    def part_of(path):
        parts = [name for name in rows if str(path).startswith((name + "/", name + "."))]
        assert parts, f"{path} has no row"
        return max(parts, key=len)

    upward = []
    for path in sources("src", ".cpp", ".hpp", ".cu", ".cuh"):
        own = part_of(path.relative_to(ROOT))
        for included in re.findall('#include "(.+)"', path.read_text()):
            if (ROOT / "src" / included).exists():
                other = part_of(Path("src", included))
                if other != own and rows[other] <= rows[own]:
                    upward.append(f"{path.relative_to(ROOT)} includes {included}")
    assert upward == []


def test_the_page_of_findings_has_every_code_once():
    codes = re.findall(r'CODE\(\w+, "(\w+)"\)', (ROOT / "src/judge/result/codes.hpp").read_text())
    assert "wrong_output" in codes
    assert sorted(name for names in first_cells("reference/findings.md") for name in names) == sorted(codes)


def test_only_loaded_candidate_sends_a_candidate_to_a_worker():
    senders = [
        path.name for path in sources("src", ".cpp", ".hpp") if "protocol::LoadCandidate" in path.read_text()
    ]
    assert senders == ["loaded_candidate.cpp"]


def test_trusted_and_sandboxed_workers_import_nothing_of_each_other():
    for folder, forbidden in (("reference", "sandboxed"), ("sizes", "sandboxed"), ("sandboxed", "reference")):
        files = sources(f"python/winnow/worker/{folder}", ".py")
        assert files
        assert [path.name for path in files if f"winnow.worker.{forbidden}" in path.read_text()] == []
