import random

import pytest

from stuart.gate.digest import digest, headline
from stuart.gate.verdict import Failure, Finding, Verdict


def failures(count, error="assert {} == 0"):
    return tuple(
        Failure(
            f"t.py::test_{index}",
            error.format(index),
            (f"t:test_{index}", "m:f"),
            "t: assert f() == 0",
        )
        for index in range(count)
    )


@pytest.mark.parametrize(
    ("verdict", "line"),
    [
        (Verdict(True), "no tests ran"),
        (Verdict(True, 1, 1), "1 test passed"),
        (Verdict(True, 519, 519), "519 tests passed"),
        (
            Verdict(True, 3, 2, known_failures=("a",), flaky=("b",)),
            "2 tests passed, 1 failed before too, 1 flaky",
        ),
        (Verdict(True, 40, 38, failures(2)), "2 of 40 tests failed: t.py::test_0, t.py::test_1"),
        (Verdict(False, findings=(Finding("mypy", "x\ny"),)), "1 problem found by mypy"),
    ],
)
def test_the_headline_is_one_line(verdict, line):
    assert headline(verdict) == line


def test_failures_that_differ_only_in_their_values_are_told_once():
    text = digest(Verdict(True, 301, 0, (*failures(300), *failures(1, "KeyError"))))
    assert text.count("assert 0 == 0") == 1 and "and 296 more" in text and "KeyError" in text
    assert len(text) < 500


def test_without_test_source_it_keeps_the_values_and_the_records():
    broken = Finding("syntax", "line 2: oops\n    assert secret(\n          ^", "tests/test_a.py")
    verdict = Verdict(True, 1, 0, failures(1), (broken,))
    text = digest(verdict, test_source=False)
    assert "assert 0 == 0" in text and "t:test_0 > m:f" in text and "oops" in text
    assert "assert f()" not in text and "secret" not in text
    assert "assert f()" in digest(verdict) and "secret" in digest(verdict)


def test_what_does_not_block_is_named_too():
    notes = {"known_failures": ("k1",), "flaky": ("f1",), "test_changes": ("c1",)}
    text = digest(Verdict(True, 2, 1, untested=("u1",), **notes))
    assert all(name in text for name in ("k1", "f1", "c1", "u1"))


def test_it_keeps_to_its_limit_and_always_has_room_for_the_first_error():
    chance = random.Random(0)
    for _ in range(200):
        words = ("".join(chance.choices("abc \n", k=chance.randrange(1, 900))) for _ in range(20))
        many = tuple(
            Failure(f"t.py::test_{index}", f"Oops{word}") for index, word in enumerate(words)
        )
        verdict = Verdict(True, 20, 0, many, known_failures=("k" * 500,) * 9)
        limit = chance.randrange(3000)
        text = digest(verdict, limit=limit)
        assert len(text) <= limit and (limit < 200 or "Oops" in text)
