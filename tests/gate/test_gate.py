import json

import pytest

from stuart.gate.digest import digest
from stuart.gate.verdict import Candidate
from stuart.records.changes import fingerprint
from tests.support.environments import PYTEST, bare_python
from tests.support.gates import (
    ADD,
    CALC,
    DOUBLE,
    PROJECT,
    TEST_CALC,
    candidate,
    changed,
    gate_in,
    scopes,
)

HARMLESS = {"calc.py": ("a + b", "b + a")}
TEST_HALF = "from calc import half\n\n\ndef test_half():\n    assert half(4) == 2\n"
HALF = "\n\ndef half(a):\n    return a / 2\n"
NO_DOUBLE_TEST = {"tests/test_calc.py": TEST_CALC.partition("\n\ndef test_double")[0]}


def test_the_suite_runs_once_for_a_tree_and_a_commit_is_the_next_baseline(tmp_path, lean_python):
    many = "".join(f"def test_{number}(): pass\n" for number in range(40))
    first = candidate(PROJECT | {"tests/test_many.py": many}, HARMLESS)
    with gate_in(tmp_path, python=lean_python) as gate:
        verdict = gate.judge(first, whole=True)
        assert (verdict.ok, verdict.whole, verdict.ran, verdict.passed) == (True, True, 42, 42)
        assert scopes(gate) == ["whole", "baseline"]
        assert gate.judge(first, whole=True) == verdict and "whole" not in scopes(gate)
    with gate_in(tmp_path, python=lean_python) as gate:
        assert gate.survey(first.tree).passed == 42
        second = Candidate(first.tree, changed(first.tree, {"calc.py": ("a * 2", "2 * a")}))
        assert gate.judge(second, whole=False).ran == 1
        assert scopes(gate) == ["scoped"]


def test_a_new_package_in_the_environment_means_a_new_worker_and_a_new_baseline(tmp_path):
    python = bare_python(tmp_path / "venv", *PYTEST)
    draft = candidate(PROJECT | {"tests/test_extra.py": "import extra\ndef test_it(): pass\n"})
    with gate_in(tmp_path, python=python) as gate:
        assert gate.judge(draft, whole=True).known_failures == ("tests/test_extra.py",)
        (next(tmp_path.glob("venv/lib/*/site-packages")) / "extra.py").touch()
        assert gate.judge(draft, whole=True).passed == 3


@pytest.mark.parametrize("damage", ["", "[]", '{"a": 1}', json.dumps([1, 2, 3, 4, 5])])
def test_damaged_results_are_made_again(gate, damage):
    gate.judge(candidate(PROJECT), whole=True)
    for file in gate._suite.cache_for(None).folder.iterdir():
        file.write_text(damage)
    gate._suite._caches = {}
    body = {"calc.py": ("return a + b", "import pytest; pytest.skip()")}
    assert gate.judge(candidate(PROJECT, body), whole=False).failed == [ADD]


def test_findings_stop_the_gate_before_any_test(gate):
    verdict = gate.judge(candidate(PROJECT, {"calc.py": ("a + b", "a + c")}), whole=True)
    assert [finding.name for finding in verdict.findings] == ["calc:add"]
    assert not verdict.ok and not scopes(gate)
    assert not gate.judge(candidate(PROJECT, HARMLESS), whole=True, commands=["false"]).ok


def test_new_tests_need_no_approval_and_functions_that_none_enters_are_named(gate):
    unused = "\n\ndef third(a):\n    return a / 3\n"
    changes = {"calc.py": CALC + HALF + unused, "tests/test_half.py": TEST_HALF}
    for whole in (False, True):
        verdict = gate.judge(candidate(PROJECT, changes), whole=whole)
        assert (verdict.ok, verdict.test_changes, verdict.untested) == (True, (), ("calc:third",))
        assert verdict.new_tests == {"tests/test_half.py::test_half": True}


def test_failing_first_tests_and_a_draft_that_breaks_everything_are_plain_red(gate):
    first_tests = {"test_it.py": "import left_out_package\ndef test_it(): pass\n"}
    assert gate.judge(candidate({"calc.py": CALC}, first_tests), whole=True).failed == [
        "test_it.py"
    ]
    broken = candidate(PROJECT, {"calc.py": f"import left_out_package\n{CALC}"})
    assert gate.judge(broken, whole=True).failed == ["tests/test_calc.py"]


def test_new_tests_can_be_tried_before_the_code_exists(gate):
    extra = "\n\ndef test_wrong():\n    assert add(1, 1) == 3\n\n\ndef test_right():\n    pass\n"
    draft = candidate(
        PROJECT, {"tests/test_half.py": TEST_HALF, "tests/test_calc.py": TEST_CALC + extra}
    )
    verdict = gate.try_new_tests(draft)
    assert verdict.new_tests == {
        "tests/test_half.py::test_half": False,
        "tests/test_calc.py::test_wrong": False,
        "tests/test_calc.py::test_right": True,
    }
    assert "cannot import name 'half'" in digest(verdict) and scopes(gate) == ["scoped"]


def test_a_mixins_edited_test_is_tried_in_the_classes_that_inherit_it(gate):
    files = {
        "test_base.py": "class Checks:\n    def test_one(self):\n        assert self.n == 1\n",
        "test_heir.py": "from test_base import Checks\n\nclass TestOne(Checks):\n    n = 1\n",
    }
    verdict = gate.try_new_tests(candidate(files, {"test_base.py": ("== 1", "== 2")}))
    assert list(verdict.failed) == ["test_heir.py::TestOne::test_one"]


def test_a_row_added_to_a_table_of_cases_is_a_new_test(gate):
    source = """
        import pytest
        CASES = [1]

        @pytest.mark.parametrize("case", CASES)
        def test_case(case):
            assert case == 1
        """
    draft = candidate({"test_table.py": source}, {"test_table.py": ("[1]", "[1, 2]")})
    assert gate.try_new_tests(draft).new_tests == {"test_table.py::test_case[2]": False}


@pytest.mark.parametrize(
    ("changes", "listed"),
    [
        (NO_DOUBLE_TEST, ["tests.test_calc:test_double"]),
        (
            {"tests/test_calc.py": ("assert double(4) == 8", "__import__('pytest').skip()")},
            ["tests.test_calc:test_double"],
        ),
        ({"pytest.ini": "[pytest]\naddopts = -k add\n"}, ["pytest.ini", DOUBLE]),
    ],
)
def test_a_test_that_the_drafts_own_test_source_gives_up_needs_approval(gate, changes, listed):
    verdict = gate.judge(candidate(PROJECT, changes), whole=True)
    assert (verdict.ok, list(verdict.test_changes)) == (True, listed)


def test_changing_one_test_does_not_excuse_the_skip_of_another(gate):
    changes = NO_DOUBLE_TEST | {"calc.py": ("return a + b", "import pytest; pytest.skip()")}
    assert gate.judge(candidate(PROJECT, changes), whole=True).failed == [ADD]


def test_a_changed_test_must_pass_even_if_it_failed_before(gate):
    files = PROJECT | {"tests/test_calc.py": TEST_CALC.replace("== 3", "== 4")}
    assert gate.judge(candidate(files, {"tests/test_calc.py": ("== 4", "== 5")}), whole=True).failed


def test_a_rename_carries_tests_and_doctests_to_their_new_ids(gate):
    files = {
        "pytest.ini": "[pytest]\naddopts = --doctest-modules\n",
        "calc.py": 'def add(a, b):\n    """\n    >>> add(1, 1)\n    2\n    """\n    return a + b\n',
        "test_calc.py": "def test_add(): pass\ndef test_add_badly(): assert 0\n",
    }
    draft = candidate(files, {"calc.py": ("add", "plus"), "test_calc.py": ("add", "plus")})
    old = ("calc:add", "test_calc:test_add", "test_calc:test_add_badly")
    modules = draft.tree.files(["calc.py", "test_calc.py"])
    marks = frozenset(fingerprint(file.path, record) for file in modules for record in file.records)
    renamed = Candidate(
        draft.base, draft.tree, {name: name.replace("add", "plus") for name in old}, marks
    )
    verdict = gate.judge(renamed, whole=True)
    assert (verdict.ok, verdict.test_changes) == (True, ())
    assert verdict.known_failures == ("test_calc.py::test_plus_badly",)


def test_a_failure_names_records_and_keeps_test_source_out_of_its_error(gate):
    changes = {
        "calc.py": ("return a * 2", "return add(a, None)"),
        "tests/test_new.py": "def test_a():\n    assert 1 == 2\ndef test_b(nothing): pass\n",
    }
    verdict = gate.judge(candidate(PROJECT, changes), whole=False)
    failure = next(failure for failure in verdict.failures if failure.test == DOUBLE)
    assert failure.names == ("tests.test_calc:test_double", "calc:double", "calc:add")
    assert failure.error.startswith("TypeError") and "assert double(4) == 8" in failure.detail
    for_the_coder = digest(verdict, test_source=False)
    assert "calc:double > calc:add" in for_the_coder and "'nothing' not found" in for_the_coder
    assert not any(text in for_the_coder for text in ("double(4) ==", "1 == 2", "def test"))
    assert str(gate.executor.root) not in digest(verdict)


def merge(ours, theirs, resolution=None):
    ancestor = candidate(PROJECT).base
    base, other = changed(ancestor, ours), changed(ancestor, theirs)
    tree = changed(changed(base, theirs), resolution or {})
    return Candidate(base, tree, other=other, ancestor=ancestor)


def test_a_merge_must_pass_the_tests_that_only_the_other_parent_has(gate):
    theirs = {"tests/test_text.py": "import calc\ndef test_it(): assert calc.add('a', 'b') == 'ab'"}
    verdict = gate.judge(merge(HARMLESS, theirs), whole=True)
    assert verdict.failed == ["tests/test_text.py::test_it"]


def test_what_a_parent_did_to_its_tests_needs_no_approval_in_a_merge(gate):
    for ours, theirs in ((HARMLESS, NO_DOUBLE_TEST), (NO_DOUBLE_TEST, HARMLESS)):
        verdict = gate.judge(merge(ours, theirs), whole=True)
        assert (verdict.ok, verdict.passed, verdict.test_changes) == (True, 1, ())


def test_a_test_that_the_resolution_of_a_merge_drops_needs_approval(gate):
    theirs = {"tests/test_more.py": "def test_more(): pass\n"}
    draft = merge(HARMLESS, theirs, NO_DOUBLE_TEST | {"tests/test_more.py": None})
    verdict = gate.judge(draft, whole=True)
    assert verdict.ok
    assert set(verdict.test_changes) == {"tests.test_calc:test_double", "tests.test_more:test_more"}


def test_a_test_that_one_parent_mended_must_pass_in_the_merge(gate):
    ancestor = candidate(PROJECT, {"calc.py": ("a + b", "a - b")}).tree
    base, other = changed(ancestor, {"a.txt": "a"}), changed(ancestor, {"calc.py": CALC})
    assert gate.judge(Candidate(base, base, other=other, ancestor=ancestor), whole=True).failed == [
        ADD
    ]


def test_a_long_suite_is_shared_out_with_xdist_and_still_traced(tmp_path, monkeypatch):
    monkeypatch.setattr("stuart.gate.pytest.suite._SECONDS_PER_WORKER", 1e-9)
    monkeypatch.setattr("os.cpu_count", lambda: 2)
    python = bare_python(tmp_path / "venv", *PYTEST, "pytest-xdist", "execnet")
    files = PROJECT | {"pytest.ini": "[pytest]\naddopts = -n 4 --dist loadgroup\n"}
    grouped = "import pytest\n@pytest.mark.xdist_group('g')\ndef test_double"
    files["tests/test_calc.py"] = TEST_CALC.replace("def test_double", grouped)
    shared = "import os\ndef test_shared(): assert os.environ['PYTEST_XDIST_WORKER_COUNT'] == '2'\n"
    first = candidate(files, {"calc.py": ("a * 2", "add(a, a)"), "test_x.py": shared, "a.txt": ""})
    with gate_in(tmp_path, python=python) as gate:
        assert gate.judge(first, whole=True).passed == 3
        second = Candidate(first.tree, changed(first.tree, HARMLESS))
        assert gate.judge(second, whole=False).ran == 2
