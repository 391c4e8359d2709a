"""A name that a refactoring or an import brings in never takes the place of another."""

import pytest

from stuart.edit.move import move
from stuart.edit.put import put
from stuart.edit.rename import rename
from stuart.errors import Refused

P = {"p/__init__.py": "", "p/a.py": "def f():\n    return 1\n", "p/b.py": "", "q/__init__.py": ""}


@pytest.mark.parametrize(
    ("user", "after"),
    [
        (
            "from p import a, b\n\ndef g(b): return a.f()\nb\n",
            "import p.b\nfrom p import b\n\ndef g(b): return p.b.f()\nb\n",
        ),
        (
            "from p import a\n\ndef g(b, p): return a.f()\n",
            "from p import b as b_module\n\ndef g(b, p): return b_module.f()\n",
        ),
    ],
)
def test_a_move_reaches_its_new_module_by_a_free_name(project_of, user, after):
    project = project_of(P | {"u.py": user})
    project.do(move, "p.a:f", "p.b")
    assert project["u.py"] == after


def test_a_renamed_module_keeps_its_name_where_a_parameter_has_the_new_one(project_of):
    project = project_of(P | {"u.py": "from p import a\ndef g(c): return a.f()\n"})
    project.do(rename, "p.a", "c")
    assert project["u.py"] == "from p import c as a\ndef g(c): return a.f()\n"


def test_a_module_that_leaves_its_package_leaves_the_package_imported(project_of):
    project = project_of(P | {"u.py": "import p.a\np.a.f(), p.VERSION\n"})
    project.do(move, "p.a", "q")
    assert project["u.py"] == "import p, q.a\nq.a.f(), p.VERSION\n"


@pytest.mark.parametrize(
    ("operation", "arguments", "files", "cause"),
    [
        (move, ("p.a:f", "p.b"), {"p/b.py": "from p import a\ndef g(f): a.f()\n"}, "would hide"),
        (move, ("p.a", "q"), {"u.py": "import p.a\ndef g(q): p.a.f()\n"}, "uses the name q"),
        (
            move,
            ("p.a:f", "p.b"),
            {"p/a.py": "from math import pow\ndef f(): pow(1, 2)\n", "p/b.py": "pow(1, 2, 3)\n"},
            "means something else",
        ),
        (
            move,
            ("p.a:f", "p.b"),
            {"p/b.py": "from p.c import *\nf()\n", "p/c.py": "def f(): 2\n"},
            "already uses",
        ),
        (
            rename,
            ("p.a:f", "g"),
            {"u.py": "g = 1\ndef h():\n    from p.a import f\n    return g\n"},
            "would hide",
        ),
        (
            move,
            ("p.a:f", "p.b"),
            {"p/a.py": "from p.b import g as h\ndef f(): h()\n", "p/b.py": "def g(): 1\n"},
            "its own module",
        ),
        (
            move,
            ("p.a:X", "p.b"),
            {"p/a.py": "import p.b\nX = p.b.Y\n", "p/b.py": "Y = 1\n"},
            "its own module",
        ),
        (move, ("u:open", "v"), {"u.py": "_open = open\ndef open(): _open()\n"}, "the builtin"),
        (rename, ("u:open", "f"), {"u.py": "_open = open\ndef open(): _open()\n"}, "the builtin"),
        (put, ("u", "from math import pow\nX = pow(1, 2)"), {"u.py": "Y = pow(1, 2, 3)\n"}, "`as`"),
        (put, ("u", "import json\nX = json"), {"u.py": "json = 1\nY = json\n"}, "`as`"),
    ],
)
def test_what_would_be_captured_is_refused(project_of, operation, arguments, files, cause):
    with pytest.raises(Refused, match=cause):
        project_of(P | files).do(operation, *arguments)


@pytest.mark.parametrize("added", ["from os import sep", "from string import digits as sep"])
def test_an_import_goes_above_the_first_code_that_needs_it(project_of, added):
    project = project_of("import abc\nFIRST = 1\nimport json\nfrom os import name\n")
    project.do(put, "m", f"{added}\nFIRST = sep")
    assert project.run()["FIRST"] == project.run()["sep"]


def test_a_move_imports_above_a_use_that_precedes_the_other_imports(project_of):
    project = project_of({"m.py": "X = 1\nY = X\nimport abc\nimport json\n"})
    project.do(move, "m:X", "z")
    assert project["m.py"] == "from z import X\n\nY = X\nimport abc\nimport json\n"


def test_a_module_with_its_packages_name_is_renamed_alone(project_of):
    project = project_of(P | {"p/p.py": "X = 1\n", "u.py": "import p.p\np.p.X, p.a\n"})
    project.do(rename, "p.p", "c")
    assert project["u.py"] == "import p.c\np.c.X, p.a\n"
