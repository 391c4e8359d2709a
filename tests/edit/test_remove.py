import pytest

from stuart import Project
from stuart.edit.remove import remove
from stuart.errors import Refused
from tests.support.projects import make_project


@pytest.mark.parametrize(
    ("before", "name", "after"),
    [
        ("\ufeffdef f(): 1\n\n\ndef g(): 2\n", "m:f", "\ufeffdef g(): 2\n"),
        ("A = 1\n\n\n# Why.\ndef f(): f()\n\n\nB = 2", "f", "A = 1\n\n\nB = 2"),
        ("A = 1\r\n\r\n\r\ndef f(): 1\r\n", "m:f", "A = 1\r\n"),
        ("import os\n\nA = 1\nB = 2\n", "m:A", "import os\n\nB = 2\n"),
        ("class C:\n\tdef f(self): 1\n", "m:C.f", "class C:\n\tpass\n"),
        ("class C:\n    def f(self): C\nA = 1\n", "m:C", "A = 1\n"),
        ("__all__ = ['f', 'A']\nA = 1\ndef f(): 1\n", "m:f", "__all__ = ['A']\nA = 1\n"),
        ("__all__ = 'A', 'f'\nA = 1\ndef f(): 1\n", "m:f", "__all__ = ('A',)\nA = 1\n"),
        ("def f(): 1\ndef f(): 2\nf()\n", "m:f#1", "def f(): 2\nf()\n"),
        ("class C:\n    a = 1\n    b = 2\n", "m:C.a", "class C:\n    b = 2\n"),
        ("A = 1\n\n# The end.\n", "m:@statement#1", "A = 1\n"),
        (
            "class A:\n def f(s): 1\nclass B(A):\n def f(s): 2\nB().f()\n",
            "m:B.f",
            "class A:\n def f(s): 1\nclass B(A):\n pass\nB().f()\n",
        ),
    ],
)
def test_removes_a_record_and_its_spacing(project_of, before, name, after):
    project = project_of(before)
    project.do(remove, name)
    assert project["m.py"] == after


@pytest.mark.parametrize(
    ("name", "user"), [("a:f", "b:g"), ("a", "b:@import#1"), ("b:@import#1", "b:g")]
)
def test_refuses_while_something_uses_it(project_of, name, user):
    project = project_of({"a.py": "def f(): 1\n", "b.py": "from a import f\ndef g(): f()\n"})
    with pytest.raises(Refused, match=f"still used by .*{user}"):
        project.do(remove, name)


def test_warns_of_a_likely_use(project_of):
    edit = project_of("class C:\n    def ship(self): 1\ndef g(x): x.ship()\n").do(
        remove, "m:C.ship"
    )
    assert edit.warnings == ("m:C.ship may still be used by m:g.",)


def test_removes_modules_and_files(project_of):
    project = project_of({"a.py": "def f(): 1\n", "notes.txt": "x"})
    assert project.do(remove, "a").changes == {"a.py": None}
    assert project.do(remove, "notes.txt").summary == "Removed notes.txt"


@pytest.mark.parametrize("text", ["a = 1; b = 2\n", "if X:\n    a = 1\n    b = 2\n"])
def test_a_name_that_shares_a_record_does_not_take_the_rest_with_it(project_of, text):
    with pytest.raises(Refused, match="only a part"):
        project_of(text).do(remove, "m:b")


def test_one_of_several_definitions_needs_its_number(project_of):
    with pytest.raises(Refused, match=r"m:f#1 \(line 1\), m:f#2 \(line 3\)"):
        project_of("@overload\ndef f(x: int): ...\ndef f(x): 1\n").do(remove, "m:f")


def test_an_import_that_the_draft_left_unused_goes_with_it(tmp_path):
    files = {"a.py": "def f(): 1\ndef h(): 2\n", "b.py": "from a import f, h\ndef g(): f() + h()\n"}
    with Project(make_project(tmp_path, files)) as project:
        project.call("patch", name="b:g", old="f() + h()", new="3")
        assert project.call("remove", name="a:f").ok
        assert project.call("show", name="b").text.startswith("from a import h\n")
