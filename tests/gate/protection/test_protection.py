"""What counts as a test, and which changes to tests need a person's approval."""

import pytest

from stuart.gate.verdict import Candidate
from stuart.records.changes import fingerprint
from tests.support.gates import CALC, PROJECT, TEST_CALC, candidate, gate_in

TESTS = "tests/test_calc.py"
CLASS = """
import unittest
from tests.helpers import Base

class Sums(unittest.TestCase):
    def test_sum(self):
        self.assertEqual(sum([1]), 1)

class TestMore(Base):
    size = 1
"""
FILES = PROJECT | {
    "pyproject.toml": '[project]\nname = "calc"\n[tool.pytest.ini_options]\ntestpaths = ["tests"]',
    "tests/conftest.py": "import pytest\n\n@pytest.fixture\ndef number():\n    return 1\n",
    "tests/helpers.py": "class Base:\n    def test_base(self):\n        assert self.size\n",
    "tests/test_class.py": CLASS,
    "tests/unit/test_number.py": "import pytest\n\ndef test_number(number):\n    assert number\n",
    "tests/data/input.csv": "1,2\n",
}
FIXTURE = "import pytest\n\n@pytest.fixture{}\ndef {}():\n    return 2\n"


@pytest.fixture
def gate(tmp_path):
    """These questions start no worker."""
    with gate_in(tmp_path, python="/no/such/python") as gate:
        yield gate


def appended(path, text):
    return {path: f"{FILES[path]}\n{text}\n"}


@pytest.mark.parametrize(
    ("changes", "name"),
    [
        ({TESTS: ("== 3", ">= 0")}, "tests.test_calc:test_add"),
        ({TESTS: ("def test_add", "def check_add")}, "tests.test_calc:test_add"),
        ({TESTS: ("def test_add", "@pytest.mark.skip\ndef test_add")}, "tests.test_calc:test_add"),
        ({"tests/unit/test_number.py": None}, "tests.unit.test_number:test_number"),
        ({"tests/conftest.py": ("return 1", "return 2")}, "tests.conftest:number"),
        ({"tests/helpers.py": ("self.size", "True")}, "tests.helpers:Base.test_base"),
        ({"tests/data/input.csv": "1,3\n"}, "tests/data/input.csv"),
        ({"pyproject.toml": ('["tests"]', '["docs"]')}, "pyproject.toml (pytest's settings)"),
        ({"tox.ini": "[pytest]\naddopts = -k add\n"}, "tox.ini (pytest's settings)"),
        ({"setup.cfg": "[tool:pytest]\nxfail_strict = 0\n"}, "setup.cfg (pytest's settings)"),
        ({"pytest.ini": ""}, "pytest.ini"),
        (appended(TESTS, "def test_add(): pass"), "tests.test_calc:test_add#2"),
        (appended(TESTS, "def add(a, b): return 3"), "tests.test_calc:add"),
        (appended(TESTS, "pytestmark = []"), "tests.test_calc:pytestmark"),
        (appended(TESTS, "def setup_function(): pass"), "tests.test_calc:setup_function"),
        (appended(TESTS, "test_add.__test__ = False"), "tests.test_calc:@statement#1"),
        (appended(TESTS, FIXTURE.format("(autouse=True)", "calm")), "tests.test_calc:calm"),
        (appended(TESTS, "from fakes import add"), "tests.test_calc:@import#2"),
        (appended(TESTS, "from fakes import *"), "tests.test_calc:@import#2"),
        (appended(TESTS, "import os; add = max"), "tests.test_calc:@import#2"),
        ({TESTS: ("from calc", "from fakes")}, "tests.test_calc:@import#1"),
        (appended("tests/test_class.py", "def sum(items): return 1"), "tests.test_class:sum"),
        (
            {"tests/test_class.py": ("1]), 1)", "1]), 1)\n    def assertEqual(self, a, b): pass")},
            "tests.test_class:Sums.assertEqual",
        ),
        (
            appended("tests/test_class.py", "    def test_base(self): pass"),
            "tests.test_class:TestMore.test_base",
        ),
        (
            {"tests/other/conftest.py": "def pytest_runtest_makereport(): pass\n"},
            "tests.other.conftest:pytest_runtest_makereport",
        ),
        ({"tests/unit/conftest.py": FIXTURE.format("", "number")}, "tests.unit.conftest:number"),
        ({"conftest.py": "collect_ignore = ['tests']\n"}, "conftest:collect_ignore"),
        ({"tests/test_a.py": "import calc\ncalc.add = max\n"}, "tests.test_a:@statement#1"),
    ],
)
def test_a_change_that_touches_or_disarms_an_existing_test_needs_approval(gate, changes, name):
    assert gate.test_changes(candidate(FILES, changes)) == (name,)


@pytest.mark.parametrize(
    "changes",
    [
        {"calc.py": ("a + b", "b + a")},
        appended(TESTS, "def test_more():\n    assert add(0, 0) == 0"),
        appended(TESTS, "CASES = [1]\n\ndef build():\n    return CASES"),
        appended(TESTS, FIXTURE.format("", "fresh")),
        appended(TESTS, "class TestNew:\n    def setup_method(self): pass"),
        appended(TESTS, "if __name__ == '__main__':\n    test_add()"),
        appended("tests/conftest.py", FIXTURE.format("", "fresh")),
        appended("tests/test_class.py", "    def test_new(self): pass"),
        {"tests/test_class.py": ("1]), 1)", "1]), 1)\n    def test_new(self): pass")},
        {TESTS: f"import os\n{TEST_CALC}"},
        {TESTS: f'"""Sums."""\n{TEST_CALC}'},
        {TESTS: ("add, double", "(\n    add,\n    double,\n    half,\n)")},
        {"tests/unit/test_number.py": ("import pytest\n", "")},
        {"tests/test_new.py": f"pytestmark = []\n{FIXTURE.format('(autouse=True)', 'calm')}"},
        {"tests/other/conftest.py": FIXTURE.format("(autouse=True)", "calm")},
        {"tests/data/more.csv": "3,4\n", "tests/__init__.py": ""},
        {"pyproject.toml": ('name = "calc"', 'name = "calc"\ndependencies = ["rich"]')},
        {"tox.ini": "[tox]\nenvlist = py311\n"},
    ],
)
def test_new_tests_and_added_imports_need_no_approval(gate, changes):
    assert gate.test_changes(candidate(FILES, changes)) == ()


def test_removing_an_import_that_pytest_finds_by_itself_needs_approval(gate):
    imports = {"conftest.py": "from guards import no_leaks\n", TESTS: "from base import TestAll\n"}
    for path, line in imports.items():
        assert gate.test_changes(candidate(FILES | {path: f"{line}X = 1\n"}, {path: (line, "")}))


def test_a_projects_first_tests_and_settings_need_no_approval(gate):
    assert gate.test_changes(candidate({"calc.py": CALC}, FILES | {"pytest.ini": ""})) == ()


def test_only_what_a_rename_did_is_exempt(gate):
    draft = candidate(FILES, {TESTS: TEST_CALC.replace(" double", " twice").replace("== 3", "")})
    records = draft.tree.module(TESTS).records
    marks = frozenset(fingerprint(TESTS, record) for record in records if "twice" in record.source)
    renamed = Candidate(draft.base, draft.tree, {"calc:double": "calc:twice"}, marks)
    assert gate.test_changes(renamed) == ("tests.test_calc:test_add",)


def test_an_import_that_follows_a_move_is_exempt(gate):
    draft = candidate(FILES, {TESTS: ("add, double", "add\nfrom more import double")})
    assert gate.test_changes(draft)
    assert not gate.test_changes(Candidate(draft.base, draft.tree, {"calc:double": "more:double"}))


def test_renaming_a_test_out_of_pytests_sight_is_not_exempt(gate):
    draft = candidate(FILES, {TESTS: ("test_add", "old_add")})
    marks = frozenset(fingerprint(TESTS, record) for record in draft.tree.module(TESTS).records)
    renames = {"tests.test_calc:test_add": "tests.test_calc:old_add"}
    assert gate.test_changes(Candidate(draft.base, draft.tree, renames, marks))


EXAMPLES = {
    "calc.py": 'def add(a, b):\n    """Adds.\n\n    >>> add(1, 2)\n    3\n    """\n    '
    "return a + b\n",
    "README.md": "Sums.\n\n```\n>>> 1 + 1\n2\n```\n",
}


@pytest.mark.parametrize(
    ("changes", "names"),
    [
        ({"calc.py": ("    3\n", "    4\n")}, ("calc:add",)),
        ({"calc.py": ("add(1, 2)", "add(1, 2)  # doctest: +SKIP")}, ("calc:add",)),
        ({"README.md": ("2\n", "...\n")}, ("README.md",)),
        ({"calc.py": ("    3\n", "    3\n    >>> add(0, 0)\n    0\n")}, ()),
        ({"calc.py": ("Adds.", "Sums."), "README.md": ("Sums.", "Adds.")}, ()),
        ({"calc.py": ("a + b", "b + a")}, ()),
    ],
)
def test_doctest_examples_are_protected_only_where_they_are_collected(gate, changes, names):
    settings = {"pytest.ini": "[pytest]\naddopts = --doctest-modules --doctest-glob=*.md\n"}
    assert gate.test_changes(candidate(EXAMPLES | settings, changes)) == names
    assert gate.test_changes(candidate(EXAMPLES, changes)) == ()


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("tests/test_new.py", True),
        ("tests/helpers/build.py", True),
        ("tests/data/new.json", True),
        ("shop/cart_test.py", True),
        ("shop/tests/util.py", True),
        ("conftest.py", True),
        ("pytest.ini", True),
        ("testutils.py", True),
        ("support.py", True),
        ("shop/cart.py", False),
        ("shop/new.py", False),
        ("shop/testing.py", False),
        ("shop/test/client.py", False),
        ("shop/fixtures.py", False),
        ("data/rates.json", False),
        ("index.html", False),
        ("pyproject.toml", False),
    ],
)
def test_the_tests_side_is_tests_their_settings_and_what_only_they_use(gate, path, expected):
    files = {
        "pyproject.toml": '[tool.pytest.ini_options]\ntestpaths = ["shop", "tests"]\n',
        "conftest.py": "pytest_plugins = ['support']\n",
        "shop/__init__.py": "from shop import fixtures\nRATES = 'data/rates.json'\n",
        "tests/test_cart.py": "import shop.cart, shop.fixtures, testutils\n"
        "FILES = 'golden/receipt.txt', 'data/rates.json', 'index.html'\n",
    }
    others = "shop/cart.py shop/fixtures.py shop/test/client.py support.py testutils.py"
    others += " golden/receipt.txt data/rates.json index.html"
    tree = candidate(files | dict.fromkeys(others.split(), "")).base
    assert gate.is_test(tree, path) is expected


@pytest.mark.parametrize(
    "settings",
    [
        {"setup.cfg": "\ufeff[tool:pytest]\r\npython_files=\r\n check_*.py\r\ntestpaths=spec"},
        {"pyproject.toml": '[tool.pytest]\npython_files = ["check_*.py"]\ntestpaths = ["spec"]\n'},
        {"pytest.ini": "[pytest]\naddopts = -o python_files=check_*.py\ntestpaths = spec\n"},
    ],
)
def test_the_projects_own_patterns_decide_what_is_a_test(gate, settings):
    tree = candidate(settings).base
    paths = ("shop/check_cart.py", "spec/util.py", "shop/test_tube.py")
    assert [gate.is_test(tree, path) for path in paths] == [True, True, False]


@pytest.mark.parametrize("text", ["[tool.pytest", "tool = 1\n# pytest", "[tool]\npytest = 1"])
def test_settings_that_cannot_be_read_are_still_protected(gate, text):
    assert gate.test_changes(candidate(FILES, {"pyproject.toml": text}))
