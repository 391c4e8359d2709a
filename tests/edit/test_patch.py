from contextlib import suppress

import pytest

from stuart.edit.patch import patch
from stuart.errors import Refused
from stuart.records.model import Blob

CODE = """\
class C:
    @staticmethod
    def f(a):
        b = a + 1
        return b

    def g(self):
        return 1
"""


@pytest.mark.parametrize(
    ("name", "old", "new", "was", "now"),
    [
        ("m:C.f", "a + 1", "a - 1", "a + 1", "a - 1"),
        ("m:C.f", "b = a + 1\n", "b = a + 5", "a + 1", "a + 5"),
        ("C", "a + 1", "a + 1 + a", "a + 1", "a + 1 + a"),
        ("m:C.g", "return 1", "return 1\n\n\ndef h(): 2", "return 1", "return 1\n\n\ndef h(): 2"),
        ("m.py:4", "return b", "return -b", "return b", "return -b"),
        ("m:C.f", "return b", "b += 1\nreturn b", "return b", "b += 1\n        return b"),
        ("m:C.f", "return b", "b += 1\n        return b", "return b", "b += 1\n        return b"),
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_replaces_one_piece_once(project_of, name, old, new, was, now, line_end):
    project = project_of(CODE.replace("\n", line_end))
    project.do(patch, name, old, new)
    assert project["m.py"] == CODE.replace(was, now).replace("\n", line_end)
    assert not project.do(patch, name, old, new).changes


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("return compute(a)", "def g(self):\n        return 1"),
        ("return  bb", "return 1"),
        ("b = a + 1\n        return bb", "b = a + 1"),
        ("c = 5", "b = a + 1"),
    ],
)
def test_a_misquote_is_refused_even_if_the_new_text_is_there(project_of, old, new):
    with pytest.raises(Refused, match=r"(?s)not in m:C.*Line [478] already reads as `new`"):
        project_of(CODE).do(patch, "m:C", old, new)


@pytest.mark.parametrize("old", ["return b", "b = a + 1\nreturn b"])
def test_a_repeat_that_shares_nothing_with_the_old_text_is_refused_with_a_hint(project_of, old):
    project = project_of(CODE)
    project.do(patch, "m", old, "if a:\n    return 2")
    assert "\n        if a:\n            return 2\n\n" in project["m.py"]
    with pytest.raises(Refused, match="If that is this change, it is done"):
        project.do(patch, "m", old, "if a:\n    return 2")


@pytest.mark.parametrize("new", ["n = 10", "n = 5"])
def test_a_quote_that_ends_inside_a_number_is_refused(project_of, new):
    with pytest.raises(Refused, match=r"(?s)inside a name or a number.*n = 100"):
        project_of("n = 100\n").do(patch, "m", "n = 1", new)


def test_the_same_lines_at_another_depth_are_not_a_repeat(project_of):
    project = project_of("if c:\n if d:\n  a()\n b()\n")
    project.do(patch, "m", "a()", "a()\nb()")
    assert project["m.py"] == "if c:\n if d:\n  a()\n  b()\n b()\n"


def test_says_where_else_in_the_module_the_text_is(project_of):
    with pytest.raises(Refused, match="at line 8 of its module"):
        project_of(CODE).do(patch, "m:C.f", "return 1", "return 2")


@pytest.mark.parametrize("old", ["    @staticmethod\n", "@staticmethod\n", "@staticmethod"])
def test_takes_a_decorator_off(project_of, old):
    project = project_of(CODE)
    project.do(patch, "m:C.f", old, "")
    assert project["m.py"] == CODE.replace("    @staticmethod\n", "")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("b = a + 2", "b = 0", r"(?s)nearest lines.*4 \|         b = a \+ 1"),
        ("b = a + 2", "b = a", "nearest lines"),
        ("b = a + 2", "return 1", "nearest lines"),
        ("return", "yield", r"(?s)2 times.*5 \|.*return b.*8 \|.*return 1"),
        ("", "x", "empty"),
        ("a + 1", "a +", r"(?s)line 4.*\^"),
        ("1\\n        return b", "2", "escaped twice"),
        ("a + 1", "a\\n        b += 1", "escaped twice"),
        ("b = a + 1\n        return b", "# rest unchanged\n        pass", "stands in for"),
    ],
)
def test_refuses_with_the_place(project_of, old, new, cause):
    with pytest.raises(Refused, match=cause):
        project_of(CODE).do(patch, "m:C", old, new)


def test_repairs_a_module_that_was_kept_whole(project_of):
    project = project_of("def f(:\n    return (\n")
    assert "still does not parse" in project.do(patch, "m.py", "f(:", "f():").warnings[0]
    assert project.do(patch, "m.py", "return (", "return 1").warnings == ()
    assert project.tree.find("m:f").source == "def f():\n    return 1\n"


def test_patches_a_text_file_in_its_own_line_ends(project_of):
    project = project_of({"a.txt": "one\r\ntwo\r\nthree\n", "b.bin": b"\0"})
    project.do(patch, "a.txt", "one\ntwo", "1\n2")
    assert project.tree.get("a.txt") == Blob("a.txt", b"1\r\n2\r\nthree\n")
    with pytest.raises(Refused, match="not UTF-8 text"):
        project.do(patch, "b.bin", "a", "b")


def test_repairs_a_module_in_another_encoding(project_of):
    project = project_of(b"# coding: latin-1\nprint '\xe9'\n")
    project.do(patch, "m.py", "print ", "A = ")
    assert project.run()["A"] == "é"


@pytest.mark.parametrize(
    ("name", "old", "new", "after"),
    [
        ("m", "rate", "tax", "tax = 1\nrates = [tax]\n\n\ndef f():\n    return tax + tax\n"),
        (
            "f",
            "rate",
            "-rate",
            "rate = 1\nrates = [rate]\n\n\ndef f():\n    return -rate + -rate\n",
        ),
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_all_replaces_each_whole_occurrence_once(project_of, name, old, new, after, line_end):
    before = "rate = 1\nrates = [rate]\n\n\ndef f():\n    return rate + rate\n"
    project = project_of(before.replace("\n", line_end))
    with pytest.raises(Refused, match="or give `all`"):
        project.do(patch, name, old, new)
    for _ in range(2):
        with suppress(Refused):
            project.do(patch, name, old, new, True)
        assert project["m.py"] == after.replace("\n", line_end)
    # That `new` is there does not show that a mistyped `old` has been replaced.
    with pytest.raises(Refused, match="is not in"):
        project.do(patch, "m", "absent", "return", True)
