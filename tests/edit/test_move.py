import subprocess
import sys

import pytest

from stuart.edit.move import move
from stuart.errors import Refused
from tests.support.trees import write_files

SOURCE = """\
import math
import os

from .c import K


# Why.
def f():
    from . import c
    return math.floor(K + c.K)


def g():
    return os.sep
"""
PACKAGE = {"p/__init__.py": "", "p/a.py": SOURCE, "p/c.py": "K = 1\n"}


def output(project, folder, code):
    write_files(folder, {file.path: file.data for file in project.tree.files()})
    return subprocess.check_output(
        [sys.executable, "-S", "-c", code], cwd=folder, text=True
    ).strip()


def test_brings_its_imports_and_leaves_none_behind(project_of, tmp_path):
    project = project_of(PACKAGE)
    edit = project.do(move, "p.a:f", "p.sub.b")
    assert project["p/a.py"] == "import os\n\n\ndef g():\n    return os.sep\n"
    assert project["p/sub/b.py"] == (
        "import math\n\nfrom ..c import K\n\n\n# Why.\ndef f():\n    from .. import c\n"
        "    return math.floor(K + c.K)\n"
    )
    assert (edit.renames, edit.warnings) == ({"p.a:f": "p.sub.b:f"}, ())
    assert output(project, tmp_path, "from p.sub.b import f; print(f())") == "2"
    assert not project.do(move, "p.a:f", "p.sub.b").changes


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("from p.a import f as h\n", "from p.b import f as h\n"),
        ("from .a import f, g\r\n", "from .b import f\r\nfrom .a import g\r\n"),
        ("def h():\n from p.a import g, f\n", "def h():\n from p.b import f\n from p.a import g\n"),
        ("from p import a\n\na.f()\n", "from p import b\n\nb.f()\n"),
        ("import p.a\n\nb = p.a.f\n", "import p.a\nimport p.b\n\nb = p.b.f\n"),
        ("from p.a import *\n\nf()\n", "from p.a import *\nfrom p.b import f\n\nf()\n"),
        ("patch('p.a.f')\n", "patch('p.b.f')\n"),
        ("from p import a\n\nsetattr(a, 'f', 1)\n", "from p import b\n\nsetattr(b, 'f', 1)\n"),
        ("'''\n>>> from p.a import f\n'''\n", "'''\n>>> from p.b import f\n'''\n"),
    ],
)
def test_points_each_use_at_the_new_module(project_of, before, after):
    project = project_of(PACKAGE | {"p/user.py": before})
    assert project.do(move, "p.a:f", "p.b").warnings == ()
    assert project["p/user.py"] == after


def test_the_destination_loses_its_import_and_gets_the_definition_in_time(project_of):
    project = project_of(
        {"a.py": "class A:\n    x = 1\n", "m.py": "from a import A\r\n\r\nif A:\r\n\tB = A.x\r\n"}
    )
    project.do(move, "a:A", "m")
    assert project["m.py"] == "class A:\r\n\tx = 1\r\n\r\n\r\nif A:\r\n\tB = A.x\r\n"


def test_avoids_a_cycle_by_importing_when_called(project_of, tmp_path):
    project = project_of(
        {"a.py": "def h(): return 1\ndef f():\n    'Doc.'\n    return h()\nX = f()\n"}
    )
    assert "imports h when called" in project.do(move, "a:f", "b").summary
    assert output(project, tmp_path, "import b, a; print(a.X)") == "1"


def test_a_class_needed_only_for_annotations_makes_no_cycle(project_of, tmp_path):
    text = "from __future__ import annotations\nclass C: pass\ndef f(c: C): return 1\nX = f(C())\n"
    project = project_of({"a.py": text})
    project.do(move, "a:f", "b")
    assert "if TYPE_CHECKING:\n    from a import C\n" in project["b.py"]
    assert output(project, tmp_path, "import b, a; print(a.X)") == "1"


@pytest.mark.parametrize(
    ("head", "signature", "expected"),
    [
        ("", "c: C", 'c: "C"'),
        ("", "c: dict['int', C]", """c: "dict['int', C]\""""),
        ("from __future__ import annotations\n", "c: C", "c: C"),
    ],
)
@pytest.mark.parametrize("value", ["1", "C.x"])
def test_annotations_wait_for_a_name_of_the_old_module(
    project_of, tmp_path, head, signature, expected, value
):
    text = f"{head}class C: x = 1\ndef f({signature}): return {value}\ndef g(): return f(0)\n"
    project = project_of({"a.py": text})
    edit = project.do(move, "a:f", "b")
    assert "C under TYPE_CHECKING" in edit.summary
    assert f"if TYPE_CHECKING:\n    from a import C\n\n\ndef f({expected})" in project["b.py"]
    assert (edit.warnings, project.advice()) == ((), [])
    assert output(project, tmp_path, "import b, a; print(a.g())") == "1"


@pytest.mark.parametrize(
    ("private", "along"),
    [
        ("_K = object()\n", "_K"),
        ("def _make(): return object()\n_K = _make()\n", "_K, _make"),
        (
            "try:\n from no import mark\n _J = _K = mark()\nexcept ImportError:\n _J = _K = []\n",
            "_J, _K",
        ),
    ],
)
def test_a_private_default_moves_along(project_of, tmp_path, private, along):
    users = "def g(x=_K): return f(x)\ndef f(x=_K): return x is _K\n"
    project = project_of({"a.py": private + users, "c.py": "from a import _K\n"})
    edit = project.do(move, "a:f", "b")
    assert f"moved {along} along" in edit.summary
    assert edit.warnings == ()
    assert output(project, tmp_path, "import b, a, c; print(a.g(), b.f(c._K))") == "True True"


def test_a_name_that_exists_only_for_typing_is_imported_only_for_typing(project_of, tmp_path):
    text = "import typing\nif typing.TYPE_CHECKING:\n    P = int\ndef f(x: 'P'): return x\n"
    project = project_of({"a.py": text})
    assert not project.do(move, "a:f", "b").warnings
    assert "if TYPE_CHECKING:\n    from a import P\n" in project["b.py"]
    assert output(project, tmp_path, "import b; print(b.f(1))") == "1"


def test_a_doctest_imports_what_its_new_module_cannot(project_of, tmp_path):
    text = (
        'def f():\n    """One.\n\n    >>> g()\n    2\n    """\n    return 1\n'
        "def g(): return f() + 1\n"
    )
    project = project_of({"a.py": text})
    assert not project.do(move, "a:f", "b").warnings
    assert "\n\n    >>> from a import g\n    >>> g()\n" in project["b.py"]
    assert output(project, tmp_path, "import doctest, b; print(*doctest.testmod(b))") == "0 2"


def test_leaves_no_trace_of_an_import_for_typing(project_of):
    text = (
        "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n from c import C\ndef f(c: 'C'): 1\n"
    )
    project = project_of({"a.py": text})
    project.do(move, "a:f", "b")
    assert project["a.py"] == ""


def test_a_private_name_stays_when_there_is_no_cycle(project_of):
    project = project_of({"a.py": "_K = 1\ndef f(x=_K): return x\n"})
    project.do(move, "a:f", "b")
    assert project["a.py"] == "_K = 1\n"


def test_a_namesake_imported_inside_a_function_of_the_destination_stays(project_of):
    other = "def g():\n    from c import f\n    return f()\n"
    project = project_of({"a.py": "def f(): 1\n", "b.py": other, "c.py": "def f(): 2\n"})
    project.do(move, "a:f", "b")
    assert project["b.py"].startswith(other)


@pytest.mark.parametrize(
    ("source", "destination", "cause"),
    [
        ("_K = [__name__]\ndef f(x=_K): 1\nf()\n", "", "Move _K first"),
        ("_K = J = L = M = N = 1\ndef f(x=_K): 1\nf()\n", "", "Move _K first"),
        ("_K = []\n_K.append(1)\ndef f(x=len(_K)): 1\nf()\n", "", "Move _K first"),
        ("_K = []\ndef g(): _K.pop()\ng()\ndef f(x=_K[0]): 1\nf()\n", "", "Move _K first"),
        ("import app\nclass C: __name__\n@app.command\ndef f(x: C): 1\nf()\n", "", "Move C first"),
        ("K = __file__\ndef f(x=K): 1\nf()\n", "", "import cycle: a.py -> b.py -> a.py"),
        ("def f(): 1\n", "def f(): 2\n", "already uses"),
        ("K = 1\ndef f(): K\n", "K = 2\n", "something else"),
        ("def f(): len\n", "len = 2\n", "something else"),
        ("K = 1\ndef f():\n    global K\n    K = 2\n", "", "`global`"),
        ("f = 1; g = 2\n", "", "Untangle"),
    ],
)
def test_refuses_a_move_that_would_break(project_of, source, destination, cause):
    with pytest.raises(Refused, match=cause):
        project_of({"a.py": source, "b.py": destination}).do(move, "a:f", "b")


@pytest.mark.parametrize(
    ("source", "user", "cause"),
    [
        ("if WINDOWS:\n    K = 1\ndef f(): K\n", "", "Importing K may fail"),
        (
            "from __future__ import annotations\nclass C: 1\n@cli\ndef f(x: C): 1\nf()\n",
            "",
            "will not find C",
        ),
        ("def f(): __name__\n", "", "reads __name__"),
        ("def f(): 1\ndef g(): f()\n", "patch('a.f')\n", "Patching f"),
        ("def f(): g()\ndef g(): 1\n", "patch('a.g')\n", "Patching g"),
        ("def f(): 1\n", "import a\ngetattr(a, 'f')\n", "user.py:2"),
    ],
)
def test_warns_of_what_it_cannot_prove(project_of, source, user, cause):
    (warning,) = project_of({"a.py": source, "user.py": user}).do(move, "a:f", "b").warnings
    assert cause in warning


def test_moves_a_module_into_another_package(project_of, tmp_path):
    user = "import p.a\nfrom p import a, c\nfrom p.a import f\nprint(p.a.f(), a.f(), f())\n"
    project = project_of(PACKAGE | {"q/__init__.py": "", "user.py": user})
    assert project.do(move, "p.a", "q").warnings == ()
    assert "p/a.py" not in project.tree
    assert output(project, tmp_path, "import user") == "2 2 2"


def test_warns_of_a_destination_that_cannot_be_imported_everywhere(project_of):
    project = project_of(
        {"a.py": "def f(): 1\n", "b.py": "import sys\nassert sys.platform == 'win32'\n"}
    )
    assert project.do(move, "a:f", "b").warnings[0].endswith("b.py:2")


@pytest.mark.parametrize("first", ["app.main", "app.pages"])
def test_a_moved_route_is_still_registered_whichever_module_is_imported_first(
    project_of, tmp_path, first
):
    main = "app = []\n\n\n@app.append\ndef index():\n    return 1\n"
    project = project_of({"app/__init__.py": "", "app/main.py": main})
    project.do(move, "app.main:index", "app.pages")
    program = f"import {first}; from app.main import app; print(app[0]())"
    assert output(project, tmp_path, program) == "1"


def test_a_setting_stays_where_its_framework_looks(project_of):
    project = project_of({"web/settings.py": "DEBUG = True\nUSE_TZ = True\n"})
    assert project.do(move, "web.settings:USE_TZ", "web.clock").warnings == ()
    assert project["web/settings.py"] == "from web.clock import USE_TZ as USE_TZ\n\nDEBUG = True\n"


@pytest.mark.parametrize("middle", ["p/__init__.py", "p/api.py"])
def test_a_star_import_goes_on_passing_the_name(project_of, tmp_path, middle):
    user = (
        f"from {middle.removesuffix('/__init__.py').removesuffix('.py').replace('/', '.')} import f"
    )
    files = {"p/__init__.py": "", "p/a.py": "def f(): return 1\n", "u.py": f"{user}\nprint(f())\n"}
    project = project_of(files | {middle: "from .a import *\n", "idle.py": "from p.a import *\n"})
    edit = project.do(move, "p.a:f", "p.b")
    assert sorted(edit.changes) == sorted([middle, "p/a.py", "p/b.py"])
    assert output(project, tmp_path, "import u") == "1"


def test_a_quoted_annotation_is_no_patch(project_of):
    files = {"a.py": "import os\ndef f(): os\n", "u.py": "import a\nx: 'a.os' = a.f\n"}
    assert project_of(files).do(move, "a:f", "b").warnings == ()


def test_definitions_that_need_each_other_are_not_told_to_move_first(project_of):
    text = "class A:\n    def f(self): B, __name__\nclass B(A): pass\n"
    with pytest.raises(Refused, match="It and A need each other"):
        project_of(text).do(move, "m:B", "other")


@pytest.mark.parametrize("first", ["p.a", "p.b"])
def test_its_old_users_import_it_when_called_if_nothing_else_avoids_a_cycle(
    project_of, tmp_path, first
):
    text = """\
from . import other
def make(): return 2
X = make()
class C:
    def get(self):
        'Doc.'
        return X
def shadowed(X):
    return X
"""
    project = project_of({"p/__init__.py": "", "p/other.py": "", "p/a.py": text})
    assert "import it when called" in project.do(move, "p.a:X", "p.b").summary
    assert project["p/a.py"].count("        from .b import X\n") == project["p/a.py"].count(
        "import X"
    )
    program = f"import {first}; from p.a import *; print(C().get(), shadowed(3))"
    assert output(project, tmp_path, program) == "2 3"


@pytest.mark.parametrize("first", ["a", "b"])
def test_a_public_name_moves_along_as_a_last_resort_and_stays_importable(
    project_of, tmp_path, first
):
    project = project_of({"a.py": "K = 1\ndef f(x=K): return x\nX = f()\n"})
    assert "moved K along" in project.do(move, "a:f", "b").summary
    assert output(project, tmp_path, f"import {first}, a; print(a.K, a.X)") == "1 1"
