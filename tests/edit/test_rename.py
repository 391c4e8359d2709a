import sys

import pytest

from stuart.edit.rename import rename
from stuart.errors import Refused

ONLY_3_11 = pytest.mark.skipif(sys.version_info >= (3, 12), reason="reads f-strings without libcst")
# Each § is a place where the name must change.
LIBRARY = '''\
"""See :func:`§`."""
__all__ = ["§"]


def §(n):
    """
    >>> §(1)
    1
    """
    return n and §(n - 1)  # old
'''
USERS = [
    "from p.a import §\n§(old=1)\n",
    "import p.a as b\nb.§()\n",
    "import p.a\np.a.§()\nimport p\np.§\n",
    "from .a import § as other\nother()\nold = 1\n",
    "from . import a, §\na.§, §\n",
    "from p import § as §\n",
    "from p.a import *\n§()\n",
    "from unittest import mock\nmock.patch('p.a.§')\nmock.patch('q.old')\n",
    "from p import a\nmonkeypatch.setattr(a, '§', 1)\n",
    "from p import §\ndef f(old): return old\ndef g():\n    old = 1\n    return old, lambda: old\n",
    "from p import §\n[old for old in §()]\n",
    "from p import §\nclass C:\n    old = §\n    x = old\n    def f(self): return §, self.old\n",
    "from p import §\ndef f():\n    global §\n    § = 1\n",
    "def f():\n    from p.a import §\n    return §\ndef g(): return old\n",
    "def f():\n    import p.a\n    return p.a.§\n",
    "from p import §\r\né = 'é', f'{§()!r} old', §\r\n\x0c\r\nx: 'list[§]' = §",
    "from p import §\rA = 1\rif A:\r\t§()\r",
    'from p import §\ndef f[T](x: T): return f"{§("a")}"\n',
    "'''\n>>> from p.a import §\n>>> §(1)\n'''\n",
    "import os\nos.old\ndef old(): 1\n",
    "from p import §\nx = f'''old\n  {§(1)} {1:{§.y}}\n{ §} p.a.§'''\n",
    "from p import §\nx = f'{§}{§}' 'a' f'{f\"{§}\"}', f'{x!r:{§}} old', f'p.a.§'\n",
    "from p import §\ntry: pass\nexcept §: pass\nmatch x:\n case §(old=1) | [§.y]: pass\n",
    "from p import §\ntry: pass\nexcept x.y as §: pass\n",
    "from p import §\nmatch x:\n case [*§] | {**§} | (1 as §): 1\n",
    "from p import §\ndef f(x):\n match x:\n  case [old]: return old\n",
    "from p import §\nclass C:\n    old: §\n    other: §\n",
    "def f():\n    from p import §\n    def g():\n        nonlocal §\n        § = 1\n",
    "from p import §\nclass C[é, T: §, U = §](§):\n    def f[old](self, x: old): return old\n",
    "from p import §\ndef f[\n    T: (§, 'p.a.§'),\n    *U,\n](x: §): return §\n",
    "from p import §\ntype X[T: §] = list[§]; type Y[old] = old\ntype Z = §\n",
    'from p import §\nx = "é" f"é{§["a"]!r:>{§}} p.a.§ {f"{§}"}", t"{§}", §\n',
]


def spelled(files, name):
    return {path: text.replace("§", name) for path, text in files.items()}


def check(project_of, files, name, new="new"):
    project = project_of(spelled(files, "old"))
    edit = project.do(rename, name, new)
    assert {path: project[path] for path in files} == spelled(files, "new")
    assert not rename(project.tree, project.index, name, new).changes
    return edit


@pytest.mark.parametrize("user", USERS)
def test_real_uses_change_and_nothing_else(project_of, user):
    files = {"p/__init__.py": "from .a import §\n", "p/a.py": LIBRARY, "p/user.py": user}
    edit = check(project_of, files, "p.a:old")
    assert edit.warnings == ()
    assert edit.renames == {"p.a:old": "p.a:new"}


def test_follows_a_star_import_through_a_computed_all(project_of):
    files = {"a.py": "__all__ = ['§']\ndef §(): 1\n", "c.py": "from b import *\n§()\n"}
    check(project_of, files | {"b.py": "import a\nfrom a import *\n__all__ = a.__all__\n"}, "a:old")


def test_knows_an_owners_class_from_a_walrus(project_of):
    text = "class C:\n def §(self): 1\ndef f(x):\n if c := C(): c.§(), x.old()\n"
    (warning,) = check(project_of, {"a.py": text}, "a:C.old").warnings
    assert warning.endswith("a.py:4")


def test_updates_settings_and_docs_but_not_history(project_of):
    files = {"a.py": "def §(): 1\n", "pyproject.toml": 'x = "a:§"\nold = 1\n', "CHANGES": "a.old\n"}
    check(project_of, files | {"docs/a.rst": ".. autofunction:: §\n\nThe old way.\n"}, "a:old")


def test_keeps_a_fallback_import_working(project_of):
    project = project_of(
        {"a.py": "A = 1\n", "m.py": "try:\n from x import A\nexcept:\n from a import A\n"}
    )
    project.do(rename, "a:A", "B")
    assert project["m.py"] == "try:\n from x import A as B\nexcept:\n from a import B\n"


@pytest.mark.parametrize(
    "user",
    [
        "\ndef f(obj): obj.old()\n",
        "import a\ngetattr(a, 'old')\n",
        "\npatch(f'{A}.old')\n",
        "from a import §\nlink(keys='old.id')\n",
    ],
)
def test_lists_what_it_cannot_prove(project_of, user):
    (warning,) = check(project_of, {"a.py": "def §(): 1\n", "b.py": user}, "a:old").warnings
    assert warning.endswith("b.py:2")


@pytest.mark.parametrize(
    ("example", "shown", "is_warned"),
    [
        ("ages()", "['old', 'young']", False),
        ("print(tale)", "an old tale", False),
        ("handlers", "[<function old at 0x1>]", True),
        ("handler.__name__", "'old'", True),
        ("print(call)", "old(1)", True),
    ],
)
def test_warns_of_a_doctests_output_only_where_it_may_be_the_name(
    project_of, example, shown, is_warned
):
    text = f"'''\n>>> {example}\n{shown}\n'''\ndef §(): 1\n"
    assert bool(check(project_of, {"a.py": text}, "a:old").warnings) == is_warned


@pytest.mark.parametrize(
    "user",
    [
        "''.old()\n",
        "def f(text: str): text.old()\n",
        "def f():\n    items = []\n    items.old()\n",
        "@group\ndef cli(): 1\ncli.old()\n",
        "def f():\n    @group\n    def cli(): 1\n    cli.old()\n",
    ],
)
def test_does_not_warn_of_an_owner_that_is_no_module(project_of, user):
    assert check(project_of, {"a.py": "def §(): 1\n", "b.py": user}, "a:old").warnings == ()


def test_warns_of_a_string_only_where_it_may_look_a_method_up(project_of):
    files = {"b.py": "AGE = 'old'\n", "c.py": "for name in ['old']: getattr(thing, name)\n"}
    (warning,) = check(
        project_of, files | {"a.py": "class C:\n def §(self): 1\n"}, "a:C.old"
    ).warnings
    assert warning.endswith("up: c.py:1")


def test_warns_of_names_used_by_decorators_and_by_files_kept_whole(project_of):
    edit = check(
        project_of, {"a.py": "@app.command()\ndef §(): 1\n", "b.py": "print old\n"}, "a:old"
    )
    assert [warning.split()[-1] for warning in edit.warnings] == ["b.py:1", "a.py:1"]


def test_a_class_takes_its_members_along(project_of):
    edit = check(project_of, {"a.py": "class §:\n    def f(self) -> '§': return §()\n"}, "old")
    assert edit.renames == {"a:old": "a:new", "a:old.f": "a:new.f"}


def test_a_type_variable_keeps_its_label_in_step(project_of):
    check(project_of, {"a.py": "§ = TypeVar('§')\n"}, "a:old", "a:new")


def test_a_method_is_renamed_with_its_overrides(project_of):
    base = """\
class Base:
    @property
    def §(self): return self.§
    @§.setter
    def §(self, old): pass
class Other:
    def old(self): return self.old()
def make() -> Base: pass
"""
    child = """\
from a import Base, Other, make
class Child(Base):
    def §(self): return super().§, Base.§
class Sibling(Base):
    § = 1
def f(a: Child, b: Other):
    c = Sibling()
    class Local(Base):
        def §(self): pass
    return a.§, b.old, c.§, Child().§, patch("a.Base.§"), patch.object(Child, "§")
def g(): return make().§
def h(unknown): return unknown.old
"""
    edit = check(project_of, {"a.py": base, "b.py": child}, "b:Child.old")
    assert edit.warnings == ("Left `.old` on an object of unknown type: b.py:12",)
    assert edit.renames["a:Base.old#2"] == "a:Base.new#2"


def test_warns_that_a_method_may_override_one_from_outside(project_of):
    files = {"a.py": "import json\nclass C(json.JSONEncoder):\n    def §(self): 1\n"}
    assert "outside the project" in check(project_of, files, "a:C.old").warnings[0]


@pytest.mark.parametrize(
    ("name", "new", "cause"),
    [
        ("a:f", "g", "already uses"),
        ("a:f", "len", "already uses"),
        ("a:f", "x", "would hide"),
        ("a:f", "_f", "star import"),
        ("a:f", "class", "not a name"),
        ("a:f", "b:h", "use move"),
        ("a:C.m", "n", "already has"),
        ("a:C.m", "field", "already has"),
        ("a:C.__len__", "size", "by name"),
        pytest.param("a:deep", "h", "too intricate", marks=ONLY_3_11),
        ("a:missing", "h", "Nothing is named"),
        ("a", "b", "exists"),
    ],
)
def test_refuses_a_rename_that_would_change_meaning(project_of, name, new, cause):
    text = (
        "def f(): len\ndef g(x): f()\nclass C:\n def m(s): 1\n def n(s): s.field = 1\n"
        f" def __len__(s): 1\ndeep = F'''{{1}}''' + {'+'.join('1' * 300)}\n"
    )
    with pytest.raises(Refused, match=cause):
        project_of({"a.py": text, "b.py": "from a import *\nf()\n"}).do(rename, name, new)


@pytest.mark.parametrize("branches", [499, 1000])
def test_a_long_elif_chain_is_no_obstacle(project_of, branches):
    text = "def §(x):\n if x: return 0\n" + " elif x == 1: return 1\n" * branches
    check(project_of, {"a.py": text + " else: §(0)\n"}, "a:old")


@ONLY_3_11
@pytest.mark.parametrize("branches", [499, 1000])
def test_a_long_elif_chain_that_needs_libcst_is_refused_with_its_lines(project_of, branches):
    text = "def f(x):\n if x: return f'''{x}'''\n" + " elif x == 1: return 1\n" * branches
    with pytest.raises(Refused, match=f"lines 1-{branches + 2}, which are too intricate"):
        project_of({"a.py": text}).do(rename, "a:f", "g")


def test_many_short_elif_chains_are_no_obstacle(project_of):
    text = "def f(x):\n" + " if x:\n  pass\n elif x:\n  pass\n" * 510
    project = project_of({"a.py": text})
    project.do(rename, "a:f", "g")
    assert project["a.py"] == text.replace("def f", "def g")


def test_renames_a_module(project_of):
    user = """\
import p.§
import p.§ as q
from . import §, z
from .§ import f
p.§.f, §.f, q.f, patch("p.§.f")
def g(old): return old
"""
    project = project_of(
        spelled({"p/__init__.py": "", "p/old.py": "def f(): 1\n", "p/u.py": user}, "old")
    )
    edit = project.do(rename, "p.old", "new")
    assert project["p/u.py"] == user.replace("§", "new")
    assert "p/old.py" not in project.tree
    assert edit.renames == {"p.old": "p.new", "p.old:f": "p.new:f"}


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("a = 1; § = 2\nprint(§)\n", "m:old"),
        ("if X:\n    def §(): 1\nelse:\n    § = None\n§()\n", "m:old"),
        ("@dataclass\nclass C:\n    §: int\n    def f(self): self.§\nC(§=1).§\n", "m:C.old"),
    ],
)
def test_renames_a_name_that_has_no_record_of_its_own(project_of, text, name):
    project = project_of(text.replace("§", "old"))
    assert project.do(rename, name, "new").warnings == ()
    assert project["m.py"] == text.replace("§", "new")


def test_a_field_is_renamed_in_copies_whose_type_is_known(project_of):
    types = """\
@dataclass
class Point:
    §: int
    def moved(self): return replace(self, §=1)
    @classmethod
    def origin(cls): return cls(§=0)
@dataclass
class Other:
    old: int
def make() -> Point: pass
"""
    user = """\
import dataclasses as dc
from a import Other, Point, make
def f(p: Point, o: Other): return dc.replace(p, §=1), dc.replace(o, old=1), p._replace(§=2)
def g(): return dc.replace(make(), §=make().§)
def h(unknown): return dc.replace(unknown, old=1)
"""
    edit = check(project_of, {"a.py": types, "b.py": user}, "a:Point.old")
    assert edit.warnings == ("Left the keyword old, which may set it: b.py:5",)


def test_knows_the_class_of_a_fixture(project_of):
    conftest = """\
from a import C
@pytest.fixture
def made():
    made = C()
    yield made
@pytest.fixture
def unsure(x): return C() if x else x
"""
    tests = """\
def test_one(made, unsure): made.§(), unsure.old()
@pytest.mark.parametrize("made", [1])
def test_two(made): made.old()
def helper(made): made.old()
"""
    files = {"a.py": "class C:\n def §(self): 1\n", "conftest.py": conftest, "t/test_a.py": tests}
    (warning,) = check(project_of, files, "a:C.old").warnings
    assert warning.endswith("t/test_a.py:1, t/test_a.py:3, t/test_a.py:4")


def test_a_packages_all_follows_its_module(project_of):
    project = project_of({"p/__init__.py": "__all__ = ['a']\n", "p/a.py": ""})
    assert project.do(rename, "p.a", "b").warnings == ()
    assert project["p/__init__.py"] == "__all__ = ['b']\n"


def test_a_directive_names_something_in_the_module_above_it(project_of):
    page = ".. automodule:: a\n.. autofunction:: §\n.. currentmodule:: b\n.. autofunction:: old\n"
    files = {"a.py": "def §(): 1\n", "b.py": "def old(): 1\n", "api.rst": page}
    assert check(project_of, files, "a:old").warnings == ()


def test_knows_the_class_of_a_doctests_variable(project_of):
    text = """\
class C:
    '''
    >>> c = C(1)
    >>> list(c.§())
    >>> for c in others: pass
    >>> c.old()
    '''
    def §(self): 1
"""
    (warning,) = check(project_of, {"a.py": text}, "a:C.old").warnings
    assert warning.endswith("a.py:6")


def test_knows_the_class_of_a_loops_variable(project_of):
    types = "class C:\n def §(self): 1\ndef every() -> Iterator[C]: pass\ndef untyped(): pass\n"
    user = """\
from a import C, every, untyped
def f(given: list[C]): return [c.§() for c in given]
def g():
    made = every()
    for c in made: c.§()
def h(table: dict[str, C]): return [c.old() for c in table], [c.old() for c in untyped()]
"""
    (warning,) = check(project_of, {"a.py": types, "b.py": user}, "a:C.old").warnings
    assert warning.endswith("type: b.py:6")


def test_a_mixins_override_is_renamed_too(project_of):
    files = {
        "a.py": "class Base:\n def §(self): 1\nclass Middle(Base): pass\n",
        "b.py": "class Mixin:\n def §(self): 2\nclass Other:\n def old(self): 3\n",
        "c.py": "import a, b\nclass Child(b.Mixin, a.Middle): pass\n",
    }
    assert check(project_of, files, "a:Base.old").warnings == ()


@pytest.mark.parametrize(
    ("base", "other"),
    [
        ("", "def old(self): 1\n def __getattr__(self, name): 1"),
        ("", "def old(self, inner: C): inner.§()"),
        ("Protocol", "def old(self): 1"),
    ],
)
def test_a_method_that_may_stand_in_for_it_is_listed(project_of, base, other):
    files = {"a.py": f"class C({base}):\n def §(self): 1\nclass D:\n {other}\n"}
    (warning,) = check(project_of, files, "a:C.old").warnings
    assert warning.endswith("may stand in for it: a.py:4")


@pytest.mark.parametrize("built", ["f'on_{kind}'", "'on_' + kind", "'on_%s' % kind"])
def test_a_name_that_is_built_for_getattr_is_listed(project_of, built):
    base = f"class Base:\n def visit(self, kind): getattr(self, {built})\n"
    files = {"a.py": base, "b.py": "from a import Base\nclass V(Base):\n def on_key(self): 1\n"}
    (warning,) = project_of(files).do(rename, "b:V.on_key", "key").warnings
    assert warning.endswith("a.py:2")


def test_a_pages_code_follows_its_imports_and_its_lists_are_named(project_of):
    page = "    from p import a\n    a.§()\n\n.. automodule:: p.a\n   :members: old\n\n   old\n"
    files = {"p/__init__.py": "", "p/a.py": "def §(): 1\n", "api.rst": page}
    (warning,) = check(project_of, files, "p.a:old").warnings
    assert warning.endswith("api.rst:5, api.rst:7")
