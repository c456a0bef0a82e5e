"""The rewriting behind --set, on texts alone."""

import random

import pytest
from winnow.worker.sizes import constants


def values_after(text, *settings):
    result = constants.rewrite(text, list(settings))
    assert result["text"].count("\n") == text.count("\n")
    names = {}
    exec(result["text"], names)
    return names


@pytest.mark.parametrize(
    ("text", "settings", "expected"),
    [
        ("N = 2048 * 4\nM = N // 2\n", ["N=10"], {"N": 10, "M": 5}),
        ("shape = (4096,)\n", ["shape=(3, 4)"], {"shape": (3, 4)}),
        ("shape = 1, 2\n", ["shape=3,4"], {"shape": (3, 4)}),
        ("a, b = 1, 2\n", ["b=7"], {"a": 1, "b": 7}),
        ("a, (b, *c) = 1, (2, 3)\n", ["a=5", "b=7"], {"a": 5, "b": 7, "c": [3]}),
        ("s = (1, 2)\na, b = s  # both\nc = a\n", ["a=9"], {"a": 9, "b": 2, "c": 9}),
        ("h = w = 64\n", ["h=8"], {"h": 8, "w": 64}),
        ("h = w = 64\n", ["h=8", "w=9"], {"h": 8, "w": 9}),
        ("h = w = 64\nx = h\nh, w = 32, 32\nh *= 2\n", ["h=8"], {"x": 8, "h": 8, "w": 32}),
        ("n: int = 4\n", ["n = 5", "n=6"], {"n": 6}),
        ("sizes = [\n  1,  # one\n  2,\n]\nafter = 3\n", ["sizes=[5]"], {"sizes": [5], "after": 3}),
        ("b = 2\nshape = (b, 224)\n", ["shape[1]=8", "b=3"], {"shape": (3, 8)}),
        ("layers = [9] * 3\n", ["layers[1]=2"], {"layers": [9, 2, 9]}),
        ("if False:\n    n = 1\nelse:\n    n = 2\n", ["n=3"], {"n": 3}),
        ("é = 'ü'; n = 1\n\x0c\nm = 2\n", ["n=2", "m=4"], {"é": "ü", "n": 2, "m": 4}),
        ("a = 'x'; b = 1\n", ["a='''\nb = 2''' # c", "b=1e999"], {"a": "\nb = 2", "b": float("inf")}),
    ],
)
def test_every_way_to_write_a_constant(text, settings, expected):
    names = values_after(text, *settings)
    assert {name: names[name] for name in expected} == expected


@pytest.mark.parametrize(
    "value", ["", "big", "print(1)", "1; import os", "1\nx = 2", "[n for n in ()]", "f'{1}'"]
)
def test_a_value_is_never_code(value):
    assert (
        "must be a literal"
        in constants.answer({"text": "n = 1\n", "settings": [f"n={value}"]})["bad_setting"]
    )


def test_locals_and_the_main_block_hold_no_constants():
    text = "n = 1\ndef f():\n    m = 2\nclass C:\n    m = 3\nif __name__ == '__main__':\n    m = 4\n"
    refused = constants.rewrite(text, ["m=1"])
    assert (refused["unknown"], refused["names"]) == ("m", ["n"])


def test_the_value_that_it_has_is_no_change():
    text = "n = 2 * 4\nm = 1\n"
    result = constants.rewrite(text, ["n=8", "m=True"])
    assert result["changes"] == [{"name": "m", "from": "1", "to": "True"}]


def test_any_mix_of_assignments_takes_any_settings():
    draw = random.Random(3)
    forms = [
        "{0} = 1",
        "{0} = {1} = 2",
        "{0}, {1} = 3, 4",
        "{0} = {1} = {2} = (5 +\n 1)",
        "{0}, {1} = divmod(9, 2)",
    ]
    for _ in range(200):
        lines = [draw.choice(forms).format(*draw.sample("abcd", 3)) for _ in range(4)]
        text = "a = b = c = d = 0\n" + "".join(line + draw.choice(["\n", "; ", "  # n\n"]) for line in lines)
        wanted = {name: draw.randint(10, 11) for name in draw.sample("abcd", 2)}
        before, after = values_after(text), values_after(text, *(f"{n}={v}" for n, v in wanted.items()))
        assert {name: after[name] for name in "abcd"} == {
            name: wanted.get(name, before[name]) for name in "abcd"
        }
