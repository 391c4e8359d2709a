"""One side moves a definition to another module, and the other edits it."""

import pytest

from stuart.merge.trees import merge_trees
from tests.support.trees import edited, tree_of

F = "def f(x):\n    y = x\n    return y\n"
G = "def g():\n    return 2\n"
BASE = tree_of({"p/__init__.py": "", "p/a.py": f"{F}\n\n{G}"})
MOVED = {"p/a.py": G, "p/b.py": F}


def with_edit(new, imports=""):
    return {"p/a.py": f"{imports}{F.replace('y = x', new)}\n\n{G}"}


def merges(moved, edit):
    """The conflicts and the texts, which must not depend on whose side the move is."""
    results = []
    for sides in ([moved, edit], [edit, moved]):
        ours, theirs = (edited(BASE, side) for side in sides)
        merged = merge_trees(BASE, ours, theirs)
        tree = ours.changed(merged.changes)
        texts = {file.path: file.text for file in tree.files() if file.text}
        results.append(merged.conflicting_names or texts)
    assert results[0] == results[1]
    return results[0]


@pytest.mark.parametrize(
    ("new", "imports", "needed"),
    [
        ("y = len(x)", "", ""),
        ("y = math.floor(x)", "import math\n\n\n", "import math\n\n\n"),
        ("y = g()", "", "from p.a import g\n\n\n"),
    ],
)
def test_the_edit_follows_the_move_with_its_imports(new, imports, needed):
    expected = {"p/a.py": G, "p/b.py": needed + F.replace("y = x", new)}
    assert merges(MOVED, with_edit(new, imports)) == expected


def test_the_edit_follows_a_move_that_renames_too():
    moved = MOVED | {"p/b.py": F.replace("f(", "h(")}
    assert merges(moved, with_edit("y = 1"))["p/b.py"] == "def h(x):\n    y = 1\n    return y\n"


def test_both_edits_stand_if_the_mover_changed_another_line():
    moved = MOVED | {"p/b.py": F.replace("return y", "return -y")}
    assert merges(moved, with_edit("y = 1"))["p/b.py"] == "def f(x):\n    y = 1\n    return -y\n"


def test_the_edit_follows_a_renamed_module():
    edit = with_edit("y = math.pi * g()", "import math\n\n\n")
    assert merges({"p/a.py": None, "p/b.py": f"{F}\n\n{G}"}, edit) == {"p/b.py": edit["p/a.py"]}


@pytest.mark.parametrize(
    ("moved", "new"),
    [
        ({"p/b.py": F.replace("y = x", "y = 3")}, "y = 1"),
        ({"p/b.py": f"g = 0\n{F}"}, "y = g()"),
        ({"p/b.py": f"len = 0\n{F}"}, "y = len(x)"),
        ({"p/a.py": f"from p.b import f\n\n\n{G}"}, "y = g()"),
        ({"p/c.py": F}, "y = 1"),
    ],
    ids=["same line", "other meaning", "hidden builtin", "import cycle", "two copies"],
)
def test_it_stays_a_conflict_where_the_edit_might_mean_something_else(moved, new):
    assert merges(MOVED | moved, with_edit(new)) == ["p.a:f"]


def test_it_stays_a_conflict_if_the_edit_changed_an_import_that_moved_too():
    user = "from {} import pi\n\n\ndef f():\n    return pi + {}\n"
    rest = "\n\nTAU = 2 * pi\n"
    base = tree_of({"a.py": user.format("math", 0) + rest})
    moved = edited(base, {"a.py": "from math import pi\n" + rest, "b.py": user.format("math", 0)})
    edit = edited(base, {"a.py": user.format("numpy", 1) + rest})
    assert merge_trees(base, moved, edit).conflicting_names == ["a:f"]


@pytest.mark.parametrize("other", [{"p/a.py": G}, {"p/a.py": G, "p/c.py": F}])
def test_a_move_conflicts_with_a_removal_or_another_move(other):
    merged = merge_trees(BASE, edited(BASE, other), edited(BASE, MOVED))
    (conflict,) = merged.conflicts
    assert conflict.names == ("p.b:f",)
    assert f"\n{F}=======\n" in conflict.marked.text


def test_the_same_move_on_both_sides_is_no_conflict():
    assert merges(MOVED, MOVED | {"p/c.py": "X = 1\n"}) == MOVED | {"p/c.py": "X = 1\n"}
