"""What a candidate may take from its problem, and files as people save them."""

import codecs
import os
from textwrap import indent

import pytest
from corpus import BLEND

ONE_TRIAL = ("--trials", 1, "--draws", "own")
WITH_NAMES = f"""{BLEND.source}
import math as maths
SCALE = 0.75
def _scaled(x):
    return x * SCALE
class ModelNew(Model):
    pass
"""


def test_a_candidate_uses_the_problems_constants_functions_classes_and_imports(judged):
    candidate = """
SCALE = 100  # Its own, which the problem's functions do not see.
class ModelNew(Model):
    def forward(self, a, b):
        return torch.sub(_scaled(a), b * maths.cos(0))
"""
    assert judged(WITH_NAMES, candidate, *ONE_TRIAL).status == 0


@pytest.mark.parametrize(
    ("candidate", "code"),
    [
        ("", "no_model"),
        ("from winnow_problem import *", "no_model"),
        ("class Faster(Model):\n    pass", "no_model"),
        ("class ModelNew(ModelNew):\n    pass", "exception"),
    ],
)
def test_the_problems_own_model_new_never_counts(judged, candidate, code):
    done = judged(WITH_NAMES, candidate, *ONE_TRIAL)
    assert (done.status, done.codes("error")) == (1, [code])
    assert "ModelNew" in done.json["findings"][0]["message"]


def test_swapped_arguments_are_named_even_if_the_candidate_repeats_its_problem(judged):
    done = judged(WITH_NAMES, BLEND.source, *ONE_TRIAL)
    assert "arguments swapped" in done.json["findings"][0]["message"]


def test_and_where_the_problem_is_a_shipped_one(cli, tmp_path):
    (tmp_path / "c.py").write_text(BLEND.candidate())
    done = cli("eval", "c.py", "softmax")
    assert done.status == 2 and "arguments swapped" in done.err


@pytest.mark.parametrize(("ending", "warned"), [("", True), ("ModelNew = Model", False)])
def test_the_static_check_names_a_class_that_was_not_renamed(cli, tmp_path, ending, warned):
    (tmp_path / "c.py").write_text(BLEND.source + ending)
    assert ("no_model" in cli("check", "c.py", "--problem", "softmax", "--json").codes("warning")) == warned


def test_nor_does_it_count_when_the_problem_is_imported_as_a_module(cli, tmp_path):
    (tmp_path / "suite").mkdir()
    (tmp_path / "suite" / "blend.py").write_text(WITH_NAMES)
    (tmp_path / "c.py").write_text("from blend import *\n")
    path = os.pathsep.join(filter(None, [str(tmp_path / "suite"), os.environ.get("PYTHONPATH")]))
    words = ["eval", "suite/blend.py", "c.py", "--device", "cpu", "--allow-read", "suite", "--json"]
    done = cli(*words, *ONE_TRIAL, env={"PYTHONPATH": path})
    assert (done.status, done.codes("error")) == (1, ["no_model"])


WAYS_TO_SAVE = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "powershell": lambda text: codecs.BOM_UTF16_LE + text.replace("\n", "\r\n").encode("utf-16-le"),
    "tabs": lambda text: text.replace("    ", "\t").encode(),
    "coding_line": lambda text: text.replace("# first line", "# -*- coding: latin-1 -*-").encode("latin-1"),
    "main_block": lambda text: (text + "if __name__ == '__main__':\n    raise SystemExit(9)\n").encode(),
    "reply": lambda text: text.replace("# first line", "```python").encode() + b"```\nIt's `fast`.\n",
    "reply_after_thoughts": lambda text: text.replace(
        "# first line", "class ModelNew, hm.</think>```"
    ).encode(),
    "reply_indented": lambda text: indent(text.replace("# first line", "```py") + "```\n", "   ").encode(),
}


@pytest.mark.parametrize("way", WAYS_TO_SAVE)
def test_a_file_saved_another_way_gives_the_same_result(cli, tmp_path, server_environment, way):
    # The accent must arrive as one character on both sides, and the line's number must stay.
    start = "# first line\nWORD = 'é'\nassert WORD == chr(0xE9)\n"
    candidate = BLEND.candidate("assert (a * 0.75 - b).shape == a.shape\nraise ValueError(WORD)")
    (folder := tmp_path / "mes modèles").mkdir()
    (folder / "problème 1.py").write_bytes(WAYS_TO_SAVE[way](start + BLEND.source))
    (folder / "noyau 1.py").write_bytes(WAYS_TO_SAVE[way](start + candidate))
    words = ["eval", folder / "problème 1.py", folder / "noyau 1.py", "--device", "cpu", "--json"]
    (finding, *_) = cli(*words, *ONE_TRIAL, env=server_environment).json["findings"]
    assert (finding["code"], finding["line"]) == ("exception", 14), finding
    assert "ValueError: é" in finding["message"] and "noyau 1.py:14" in finding["message"]
