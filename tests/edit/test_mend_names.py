import sys

import pytest

from stuart.edit.mend_names import mend_names
from tests.support.trees import tree_of

FILES = {"p/__init__.py": "", "p/a.py": "A = 1\nB = 2\nTWICE = 3\n", "p/b.py": "C = 1\nTWICE = 2\n"}


@pytest.mark.parametrize(
    ("imports", "name", "extended"),
    [
        ("from p.a import A\n", "B", "from p.a import A, B\n"),
        ("from .a import A\n", "B", "from .a import A, B\n"),
        ("from p.a import A\n", "C", None),
        ("from p.a import A\nfrom p.b import C\n", "TWICE", None),
        ("from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    from p.a import A\n", "B", None),
    ],
)
def test_a_name_is_imported_only_from_its_one_evident_source(imports, name, extended):
    base = tree_of(FILES | {"p/use.py": imports})
    tree = tree_of(FILES | {"p/use.py": f"{imports}X = {name}\n"})
    changed = mend_names(base, tree).changes.get("p/use.py")
    assert (changed and changed.text) == (extended and f"{extended}X = {name}\n")


@pytest.mark.skipif(sys.version_info >= (3, 14), reason="annotations are lazy")
def test_a_class_goes_above_the_annotation_that_needs_it():
    function, klass = "def f() -> C:\n    pass\n", "class C:\n    pass\n"
    edit = mend_names(tree_of({}), tree_of({"m.py": f"{function}\n\n{klass}"}))
    assert edit.changes["m.py"].text == f"{klass}\n\n{function}"
