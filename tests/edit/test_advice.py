import pytest

from stuart.edit.patch import patch
from stuart.edit.put import put

LIBRARY = """\
def price(a): 1
class Cart:
    def __init__(self): pass
    def add(self, x): 1
"""
USER = """\
import lib
from lib import Cart, price as cost
def one(): cost(1)
def two(): lib.price(1, b=2)
def three(*more): lib.price(*more)
def four(): Cart().add(1)
def five(cart): Cart.add(cart, 1)
def six(thing): thing.add(1)
"""


def test_names_what_became_undefined_with_its_import(project_of):
    project = project_of({"lib.py": LIBRARY, "m.py": "def old(): missing\n"})
    project.do(put, "m", "def f(): return Path(price(1)), nowhere")
    assert project.advice() == [
        "Undefined name `Path` in m:f (line 4). Add `from pathlib import Path`.",
        "Undefined name `price` in m:f (line 4). Add `from lib import price`.",
        "Undefined name `nowhere` in m:f (line 4). Define it or import it.",
    ]


@pytest.mark.parametrize(
    ("old", "new", "callers"),
    [
        ("price(a)", "price(a, b)", ["one"]),
        ("price(a)", "price(a, b=0)", []),
        ("add(self, x)", "add(self)", ["four", "five", "six"]),
        ("__init__(self)", "__init__(self, size)", ["four"]),
    ],
)
def test_names_the_calls_that_no_longer_fit(project_of, old, new, callers):
    project = project_of({"lib.py": LIBRARY, "user.py": USER})
    project.do(patch, "lib", old, new)
    assert [note.split()[3] for note in project.advice()] == [
        f"user:{caller}" for caller in callers
    ]


def test_names_the_users_of_what_a_patch_took_away(project_of):
    project = project_of({"lib.py": LIBRARY, "user.py": USER})
    project.do(patch, "lib", "def price", "def rate")
    assert project.advice()[0].startswith("lib:price is gone, but is still used by user:")


def test_is_bounded(project_of):
    project = project_of("A = 1\n")
    project.do(put, "m", "B = " + ", ".join(f"n{number}" for number in range(100)))
    assert len(project.advice()) == 13


def test_calls_on_one_line_get_one_note(project_of):
    project = project_of({"m.py": "def f(a): 1\ndef g(): f(1) + f(2)\n"})
    project.do(patch, "m:f", "(a)", "(a, b)")
    assert project.advice() == ["The call in m:g (line 2) no longer fits m:f, which needs `b`."]
