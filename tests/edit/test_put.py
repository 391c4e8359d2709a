import inspect
import re
import sys
import textwrap

import pytest

from stuart.edit.put import put
from stuart.errors import Refused

CART = "class Cart:\n    limit = 3\n\n    def add(self):\n        return 1\n"
PROPERTY = """\
class C:
    @property
    def x(self):
        return 1

    @x.setter
    def x(self, value):
        self._x = value
"""
OVERLOADS = """\
from typing import overload


@overload
def f(x: int): ...
@overload
def f(x: str): ...
def f(x):
    return x
"""


@pytest.mark.parametrize(
    ("before", "target", "source", "after"),
    [
        (
            "def f():\n    return 1\n",
            "m",
            "def g(): ...",
            "def f():\n    return 1\n\n\ndef g(): ...\n",
        ),
        ("def f(): 1\n", "m:g", "def g(): 2", "def f(): 1\n\n\ndef g(): 2\n"),
        ("def f(): 1\n", "f", "```python\ndef f(): 2\n```", "def f(): 2\n"),
        ("def f(): 1\n", "`m::f`", '```py title="m.py"\ndef f(): 2\n```', "def f(): 2\n"),
        ("def f(): 1\n", "m", "Here:\n```python\ndef f(): 2\n```\nDone.", "def f(): 2\n"),
        ("# Why.\ndef f(): 1\n", "m", "# src/m.py\ndef f(): 2", "# Why.\ndef f(): 2\n"),
        (
            CART,
            "m:Cart",
            "def add(self):\n        return 2\n\n    def pop(self): 3",
            CART.replace("1", "2") + "\n    def pop(self): 3\n",
        ),
        (
            CART,
            "m:Cart",
            "K = 2\nsize = 1\ndef twice(x): x * K\ndef add(self):\n    return twice(4)",
            "K = 2\n\n\n"
            + CART.replace("1", "twice(4)").replace("3\n", "3\n    size = 1\n")
            + "\n\ndef twice(x): x * K\n",
        ),
        ("def f(): 1\n", "m.f", "def f(): 2", "def f(): 2\n"),
        ("# Why.\ndef f(): 1\n", "m", "def f(): 2", "# Why.\ndef f(): 2\n"),
        ("# Why.\ndef f(): 1\n", "m", "# New.\ndef f(): 2", "# New.\ndef f(): 2\n"),
        (
            "A = 1\n\n# Heading\n\n# Why.\ndef f(): 1\n",
            "m:f",
            "# New.\ndef f(): 2",
            "A = 1\n\n# Heading\n\n# New.\ndef f(): 2\n",
        ),
        ("def f(): 1\n", "m", "# ... existing code ...\ndef f(): 2", "def f(): 2\n"),
        ("A = 1\r\n", "m", "def f():\n    pass\n", "A = 1\r\n\r\n\r\ndef f():\r\n    pass\r\n"),
        ("A = 1 \nB = 2\n", "m:A", "A = 1 \n", "A = 1 \nB = 2\n"),
        ("A = 1\r", "m", "B = 2", "A = 1\rB = 2\r"),
        ("A = 1", "m", "B = 2\n", "A = 1\nB = 2"),
        ("\ufeffA = 1\n", "m", "import os", "\ufeffimport os\n\nA = 1\n"),
        ("def f():\r\n a\n b\r\n", "m", "def f():\n    a\n    c", "def f():\r\n a\n c\r\n"),
        ("import os\n\n\ndef f(): 1\n", "m", "A = 1", "import os\n\nA = 1\n\n\ndef f(): 1\n"),
        ("a = 1; b = 2\n", "m", "a = 3; b = 4", "a = 3; b = 4\n"),
        ("a, b = 1, 2\n", "m", "a, b = 3, 4", "a, b = 3, 4\n"),
        ("print(1)\n", "m:@statement#1", "print(2)", "print(2)\n"),
        ("import os\n", "m:@import#1", "import re", "import re\n"),
        ('"""Old."""\nA = 1\n', "m", '"""New."""', '"""New."""\nA = 1\n'),
        ("#!/bin/x\nA = 1\n", "m", '"""New."""', '#!/bin/x\n"""New."""\n\nA = 1\n'),
        (
            CART + "\n    # End.\n",
            "m:Cart",
            "def add(self): 2",
            CART.replace("\n        return 1", " 2") + "\n    # End.\n",
        ),
        (CART, "Cart", "limit = 4", CART.replace("3", "4")),
        (CART, "m:Cart", "size: int = 0", CART.replace("3\n", "3\n    size: int = 0\n")),
        (CART, "m:Cart", '"""A cart."""', CART.replace("t:\n", 't:\n    """A cart."""\n\n')),
        (CART, "m:Cart.pop", "def pop(self): 2", CART + "\n    def pop(self): 2\n"),
        (CART, "m:Cart.add", CART.replace("1", "2"), CART.replace("1", "2")),
        (
            CART,
            "m:Cart",
            "import os\n\n    def add(self):\n        return os",
            "import os\n\n\n" + CART.replace("1", "os"),
        ),
        (
            "class E(OSError): pass\n",
            "m:E",
            "def f(self): 1",
            "class E(OSError):\n    def f(self): 1\n",
        ),
        (
            PROPERTY,
            "m:C.x#2",
            "@x.setter\ndef x(self, value):\n    self._y = value",
            PROPERTY.replace("_x", "_y"),
        ),
        (
            PROPERTY,
            "m:C",
            "@x.deleter\ndef x(self): 1",
            PROPERTY + "\n    @x.deleter\n    def x(self): 1\n",
        ),
        (OVERLOADS, "m:f#2", "@overload\ndef f(x: bytes): ...", OVERLOADS.replace("str", "bytes")),
        ("type X = int\n", "m", "def f[T](x: T): 1", "type X = int\n\n\ndef f[T](x: T): 1\n"),
    ],
)
def test_changes_only_its_own_lines_and_only_once(project_of, before, target, source, after):
    project = project_of(before)
    project.do(put, target, source)
    assert project["m.py"] == after
    assert not project.do(put, target, source).changes


@pytest.mark.parametrize("margin", ["", "    ", "        ", "\t"])
@pytest.mark.parametrize("unit", ["    ", "\t", "  "])
def test_indents_a_method_and_keeps_its_strings(project_of, margin, unit):
    head = 'def text(self):\n    """One.\n\n    Two.\n    """\n    if self:\n        return f"""a'
    project = project_of(CART.replace("    ", unit))
    project.do(put, "m:Cart", textwrap.indent(head, margin) + '\n  {1}\nc"""\n')
    cart = project.run()["Cart"]
    assert cart().text() == "a\n  1\nc"
    assert inspect.getdoc(cart.text) == "One.\n\nTwo."
    assert (
        f'\n{unit * 2}Two.\n{unit * 2}"""\n{unit * 2}if self:\n{unit * 3}return' in project["m.py"]
    )


@pytest.mark.parametrize(
    ("before", "target", "source", "cause"),
    [
        ("@cache\ndef f(): 1\n", "m", "def f(): 2", "decorator @cache"),
        (CART, "m", "class Cart:\n    limit = 4", "drop add"),
        (PROPERTY, "m", PROPERTY.replace("    @property\n", ""), "@property from m:C.x"),
        (PROPERTY, "m:C", "def x(self, v): 1", r"m:C.x#1 .* m:C.x#2"),
        (OVERLOADS, "m", "def f(x): 1", "defined 3 times"),
        (OVERLOADS, "m:f", "@overload\ndef f(x: bytes): ...", "m:f#1 .* m:f#3"),
        (OVERLOADS, "m:f#1", "def f(x): 1", "@overload.*#3"),
        (CART, "m:Cart", "def add(self):\n    # [unchanged code]\n    a()", "stands in for"),
        (
            "T = [\n    1,\n]\n",
            "m",
            "T = [\n    # ... existing rows ...\n    2,\n]",
            "stands in for",
        ),
        (CART, "m:Cart", "def add(self):\n    a()\n    ...\n    b()", "placeholder"),
        (CART, "m:Cart", 'def add(self):\n    "Same as before."\n    pass', "placeholder"),
        ("class P:\n    x: int\n", "m", "class P: ...", "placeholder"),
        (CART, "m", '"def f():\\n    return 1"', "escaped twice"),
        (CART, "README.md", "A = 1", "use put_file"),
        (CART, "rendered/m.py", "A = 1", "this one is m.py"),
        (CART, "m:Cart", "def add(self):\n    # rest stays the same\n    pass", "stands in for"),
        (CART, "m:Cart", "def add(self):\n    ...  # unchanged", "stands in for"),
        (CART, "m:Cart", "def add(self):\n    a()\n    # ... existing code ...", "stands in for"),
        (CART, "m:Cart", "def add(self): ...", "replace the body"),
        (CART, "m", "def add(self): 2", "target m:Cart"),
        (CART, "m:Cart.add", "def plus(self): 2", "does not define add"),
        (CART, "m:Crat", "def plus(self): 2", "m:Cart"),
        (CART, "m", "def f():\\n    return 1", "escaped twice"),
        (CART, "m", "# Note\\ndef f(): 1", "escaped twice"),
        (CART, "m", "def f(:\n    pass", r"line 1.*\n.*def f\(:\n +\^"),
        ("A = 1\n\n# End.\n", "m:@statement#1", "B = 2", "is a comment"),
        (CART, "m", 'A = """\n```\nx\n```\n""" +', "Syntax error"),
        (CART, "m", "return 1", "outside function"),
        (CART, "m", "# Nothing.", "no code"),
        (CART, "m", "A = '\ud800'", "surrogate"),
        (CART, "m", "A = 1\0", "null bytes"),
        pytest.param(
            CART,
            "m",
            "A = " + "+".join("1" * 20000),
            "too deeply",
            marks=pytest.mark.skipif(sys.version_info >= (3, 14), reason="compiles any sum"),
        ),
        ("a = 1; b = 2\n", "m", "a = 3", "also defines b"),
        ("import datetime\nA = datetime.date\n", "m", "from datetime import datetime", "already"),
        (b"# coding: latin-1\nA = '\xe9'\n", "m", "B = '😀'", "latin|8859"),
        ("def f(:\n", "m", "A = 1", "Repair it with patch"),
        (CART, "m.sub", "A = 1", "m is a module"),
        (CART, "M", "A = 1", "only by case"),
        (CART, "../x.py", "A = 1", "plain path"),
        (CART, "a b", "A = 1", "not a module"),
    ],
    ids=lambda value: str(value)[:30].encode("ascii", "replace").decode().replace("\0", ""),
)
def test_refuses_with_the_cause(project_of, before, target, source, cause):
    project = project_of(before)
    with pytest.raises(Refused, match=cause):
        project.do(put, target, source)


def test_an_ordinary_comment_is_not_taken_for_left_out_code(project_of):
    project = project_of("def f():\n    return 1\n")
    project.do(put, "m", "def f():\n    # Existing users get the same rate.\n    return 2")
    assert project.run()["f"]() == 2


@pytest.mark.parametrize(
    "source",
    [
        "class A(Base): pass\nclass Base: pass",
        "@mark\ndef f(): return 1\ndef mark(function): return function",
        "def f(x=K): return x\nK = late()",
        "def f(): return K\nK = 5",
        "def f(): return helper()\ndef helper(): return 1",
        "def f(): return g()\ndef g(): return h()\ndef h(): return 1",
        "class A(Late): pass",
        "def main(): return new()\ndef new(): return 1",
    ],
)
def test_places_what_is_needed_at_import_time_first(project_of, source):
    project = project_of(
        "class A: pass\ndef f(): return 0\nX = f()\ndef late(): return 2\nclass Late: pass\n"
        "def main(): pass\nif __name__ == '__main__':\n    RAN = [main()]\n"
    )
    project.do(put, "m", source)
    assert project.run()["RAN"]
    assert project["m.py"].endswith("RAN = [main()]\n")


def test_places_a_name_that_an_earlier_call_left_undefined(project_of):
    project = project_of(CART)
    project.do(put, "m:Cart", "@traced\ndef add(self): return 2")
    project.do(put, "m", "def traced(function): return function")
    assert project.run()["Cart"]().add() == 2


def test_replaces_the_main_guard(project_of):
    project = project_of("if __name__ == '__main__':\n    A = 1\n")
    project.do(put, "m", 'if __name__ == "__main__":\n    B = 2')
    assert project["m.py"] == 'if __name__ == "__main__":\n    B = 2\n'


@pytest.mark.parametrize(
    ("files", "target", "made"),
    [
        ({}, "shop.cart", ["shop/__init__.py", "shop/cart.py"]),
        ({"src/shop/__init__.py": ""}, "shop.a.b", ["src/shop/a/__init__.py", "src/shop/a/b.py"]),
        ({"src/shop/__init__.py": ""}, "tests.unit.test_a:f", ["tests/unit/test_a.py"]),
        ({"tests/__init__.py": ""}, "tests/a/b.py", ["tests/a/__init__.py", "tests/a/b.py"]),
        ({"space/a.py": ""}, "space.b", ["space/b.py"]),
        ({"a.py": "def util(): 1\n"}, "util", ["util.py"]),
    ],
)
def test_creates_a_missing_module_with_its_packages(project_of, files, target, made):
    project = project_of(files)
    source = "import os\ndef f(): 1\ndef g(): 2"
    assert sorted(project.do(put, target, source).changes) == made
    assert project[made[-1]] == "import os\n\n\ndef f(): 1\n\n\ndef g(): 2\n"
    assert not project.do(put, target, source).changes


def test_summary_names_the_records(project_of):
    edit = project_of(CART).do(put, "m", CART.replace("1", "2") + "def total(): 1")
    assert edit.summary == "Added m:total; changed m:Cart.add"
    assert set(edit.names) == {"m:total", "m:Cart.add"}


def test_warns_of_a_name_that_is_also_imported(project_of):
    assert "m.py:1" in project_of("from os import sep\n").do(put, "m", "sep = 1").warnings[0]


def test_warns_of_attributes_that_a_whole_class_leaves_out(project_of):
    edit = project_of(CART).do(put, "m", CART.replace("limit", "size"))
    assert edit.warnings == ("Cart no longer has limit.",)


def test_warns_of_a_new_module_named_as_a_standard_one(project_of):
    assert "standard library" in project_of(CART).do(put, "random", "A = 1").warnings[0]


def test_an_attribute_named_as_a_builtin_stays_in_its_class(project_of):
    project = project_of(CART)
    project.do(put, "m:Cart", "max = 5\ndef add(self): return max(self.max, 1)")
    assert project.run()["Cart"]().add() == 5


def test_corrects_an_import_that_only_the_new_source_uses(project_of):
    project = project_of("from a import x\n\n\ndef f(): x\n")
    project.do(put, "m", "from b import x\ndef f(): x()")
    assert project["m.py"] == "from b import x\n\n\ndef f(): x()\n"


@pytest.mark.parametrize(
    ("target", "new", "order"),
    [
        ("m", "parse_date", "parse_time parse_date C add show main"),
        ("m", "_width", "parse_time C add _width show main"),
        ("m", "other", "parse_time C add show other main"),
        ("m:C", "__init__", "parse_time C __init__ add show main"),
    ],
)
def test_a_new_definition_lands_beside_the_code_that_it_belongs_with(
    project_of, target, new, order
):
    code = ["def parse_time(): ...\n", CART.replace("Cart", "C"), "def show(): _width()\n"]
    project = project_of("\n\n".join([*code, "def main(): ...\n"]))
    project.do(put, target, f"def {new}({'self' * (':' in target)}): ...")
    assert re.findall(r"(?:def|class) (\w+)", project["m.py"]) == order.split()


def test_a_setter_replaces_the_setter(project_of):
    getter = "class C:\n    @property\n    def x(self):\n        return 1\n\n"
    project = project_of(f"{getter}    @x.setter\n    def x(self, value):\n        pass\n")
    project.do(put, "m:C", "@x.setter\ndef x(self, value):\n    print(value)\n")
    assert (
        project["m.py"] == f"{getter}    @x.setter\n    def x(self, value):\n        print(value)\n"
    )
