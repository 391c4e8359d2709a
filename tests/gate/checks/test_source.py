import random

import pytest

from stuart.gate.checks import source
from tests.support.trees import edited, tree_of

OLD = "def f():\n    return missing\n"


def test_a_new_undefined_name_is_named_by_its_record(check):
    after = f"\n\n{OLD}\nclass C:\n    def g(self):\n        return missing\n"
    assert check({"a.py": OLD}, {"a.py": after}) == [("a:C.g", "undefined name 'missing'")]


def test_an_old_finding_stays_old_when_it_is_renamed_or_moved(check):
    assert check({"a.py": OLD}, {"a.py": "", "b.py": OLD.replace("f(", "g(")}) == []


def test_a_removed_import_is_found_in_the_untouched_function(check):
    use = "def f():\n    return os.sep\n"
    assert check({"a.py": f"import os\n{use}"}, {"a.py": use}) == [("a:f", "undefined name 'os'")]


def test_noqa_waives_a_name(check):
    assert check({}, {"a.py": "x = _('a')  # noqa: F821\n"}) == []
    assert check({}, {"a.py": "x = _('a')  # noqa: E501\n"})


def test_code_that_does_not_parse_or_compile_is_found(check):
    found = check({"a.py": ""}, {"a.py": "def f(:\n", "b.py": "def f():\n    break\n"})
    assert [name for name, _ in found] == ["a.py", "b:f"]
    assert "line 1" in found[0][1] and "'break' outside loop" in found[1][1]


def test_a_file_that_never_parsed_may_be_edited(check):
    assert check({"a.py": "print 'a'\n"}, {"a.py": "\nprint 'b'\n"}) == []


def test_syntax_newer_than_stuarts_python_is_accepted(check):
    newer = "type X = int\ndef f[T](x: T) -> X:\n    return 1\n"
    assert check({"a.py": newer}, {"a.py": newer.replace("1", "2")}) == []


@pytest.mark.parametrize(
    ("user", "changes", "lost"),
    [
        ("from pkg.a import f\n", {"pkg/a.py": ""}, "pkg.a.f"),
        ("def g():\n    from .a import f\n", {"pkg/a.py": ""}, "pkg.a.f"),
        ("import pkg.a\n", {"pkg/a.py": None}, "pkg.a"),
        ("from . import a\n", {"pkg/a.py": None}, "pkg.a"),
        ("from pkg.a import f\n", {"pkg/a.py": "from os import getcwd as f\n"}, None),
        ("from pkg.a import f\n", {"pkg/a.py": "from os import *\n"}, None),
        ("from pkg.a import f\n", {"pkg/a.py": None, "pkg/a/__init__.py": "f = 1\n"}, None),
        ("try:\n    from .a import f\nexcept ImportError:\n    pass\n", {"pkg/a.py": ""}, None),
    ],
)
def test_an_import_of_what_the_draft_removed_is_found(check, user, changes, lost):
    files = {"pkg/__init__.py": "", "pkg/a.py": "def f():\n    pass\n", "pkg/b.py": user}
    expected = [f"imports {lost}, which no longer exists"] if lost else []
    assert [message for _, message in check(files, changes)] == expected


def test_a_test_may_import_what_is_not_written_yet(check):
    assert check({"a.py": ""}, {"test_a.py": "from a import f\nf()\n"}) == []


def test_the_quick_all_clear_never_hides_a_finding(monkeypatch):
    chance = random.Random(7)
    forms = [
        "def {0}():\n    return {1}\n",
        "def {0}():\n    global {1}\n    {1} = 1\n",
        "# note\n@{1}\ndef {0}():\n    pass\n",
        "class K:\n    def {0}(self):\n        return {1}\n    z = {0}\n",
        *("{0} = {1}\n", "import {0}\n", "del {0}\n", "__all__ = ['{0}']\n"),
    ]

    def piece():
        return chance.choice(forms).format(*chance.choices("abc", k=2))

    trials = []
    for _ in range(400):
        pieces = [piece() for _ in range(4)]
        base = tree_of({"m.py": "".join(pieces)})
        start = chance.randrange(4)
        pieces[start : start + chance.randrange(2)] = [piece()] * chance.randrange(2)
        if chance.random() < 0.2:
            chance.shuffle(pieces)
        trials.append((base, edited(base, {"m.py": "".join(pieces)})))
    quick = [source.source_findings(*candidate) for candidate in trials]
    monkeypatch.setattr(source, "is_surely_no_worse", lambda before, after: False)
    assert quick == [source.source_findings(*candidate) for candidate in trials]
    assert any(quick) and not all(quick)


@pytest.mark.parametrize(("change", "lost"), [("", "core.db.connect"), (None, "core.db")])
def test_an_import_from_another_member_of_a_workspace_is_followed(check, change, lost):
    files = {
        "libs/core/pyproject.toml": "",
        "libs/core/src/core/db.py": "def connect():\n    pass\n",
        "apps/web/main.py": "from core.db import connect\n",
    }
    (finding,) = check(files, {"libs/core/src/core/db.py": change})
    assert f"imports {lost}, which no longer exists" in finding
