"""However an editor saved a file, the core reads the same text."""

import json
import random

import pytest
import winnow
from corpus import BLEND
from winnow import _core


@pytest.fixture
def read(tmp_path):
    def read_saved(data):
        (tmp_path / "f.py").write_bytes(data)
        return json.loads(_core.load_candidate(b"{}", bytes(tmp_path / "f.py"), None))["text"]

    return read_saved


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_every_way_of_saving_gives_the_same_text(read, encoding, line_end):
    text = "# Größe: 3 µs – “café”\n" + BLEND.source
    assert read(text.replace("\n", line_end).encode(encoding)) == text


@pytest.mark.parametrize(("encoding", "word"), [("koi8-r", "ядро"), ("gbk", "矩阵"), ("latin-1", "é")])
def test_a_coding_line_holds_until_the_text_is_utf8(read, encoding, word):
    text = f"# -*- coding: {encoding} -*-\n# {word}\n"
    assert read(text.encode(encoding)) == text
    assert read(text.encode()) == text


@pytest.mark.parametrize(
    "text",
    ["", "é", "# 🚀\n", "# ±0.5°\n", "MZ = 8\n", 's = "+AGEAYgBj-"\n', "x = 1\n" * 600_000 + "# é\n"],
    ids=len,
)
def test_utf8_comes_back_unchanged(read, text):
    assert read(text.encode()) == text


@pytest.mark.parametrize(
    "data",
    [b"ab\0c", b"\xff\xfe\0", random.Random(1).randbytes(5000), BLEND.source.encode() + b"\0"],
    ids=len,
)
def test_binary_is_refused_by_name(read, data):
    with pytest.raises(winnow.UsageError, match=r"f\.py is not .*text; save it as UTF-8"):
        read(data)
