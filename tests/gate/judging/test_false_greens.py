"""Drafts that look green to an exit code or to a naive selection. None may pass."""

from importlib.util import find_spec
from pathlib import Path

import pytest

from stuart.errors import StuartError
from tests.support.environments import PYTEST, bare_python
from tests.support.gates import (
    ADD,
    CALC,
    DOUBLE,
    PROJECT,
    TEST_CALC,
    candidate,
    gate_in,
    skip_reruns,
)
from tests.support.trees import write_files

BREAK_ADD = {"calc.py": ("a + b", "a - b")}


def test_a_same_size_edit_in_the_same_second_is_seen(gate, monkeypatch):
    skip_reruns(gate)
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    for body, ok in (("b + a", True), ("b - a", False), ("b + a", True), ("b * a", False)):
        assert gate.judge(candidate(PROJECT, {"calc.py": ("a + b", body)}), whole=False).ok is ok
    assert list(gate.executor.host_root.glob("__pycache__/calc.*.pyc"))


@pytest.mark.parametrize("folder", ["", "src/"])
@pytest.mark.parametrize("install", ["editable", "copied"])
def test_tests_and_their_subprocesses_see_the_draft_of_an_installed_project(
    tmp_path, folder, install
):
    files = {
        "pyproject.toml": '[project]\nname = "calc"\nversion = "1"\n',
        f"{folder}calc/__init__.py": CALC,
        "tests/test_calc.py": TEST_CALC,
        "tests/test_child.py": """
            import subprocess, sys

            def test_child():
                code = "import calc; assert calc.add(1, 2) == 3"
                assert not subprocess.run([sys.executable, "-I", "-c", code], cwd="/").returncode
            """,
    }
    write_files(tmp_path / "project/rendered", files)
    python = bare_python(tmp_path / "venv", *PYTEST)
    installed = {"calc-1.dist-info/METADATA": "Name: calc\nVersion: 1\n"}
    if install == "editable":
        installed["calc.pth"] = str(tmp_path / "project/rendered" / folder)
    else:
        installed |= {"calc/__init__.py": CALC, "calc-1.dist-info/RECORD": "calc/__init__.py,,\n"}
    write_files(next(tmp_path.glob("venv/lib/*/site-packages")), installed)
    with gate_in(tmp_path / "project", python=python) as gate:
        skip_reruns(gate)
        draft = candidate(files, {f"{folder}calc/__init__.py": ("a + b", "a - b")})
        assert gate.judge(draft, whole=False).failed == [ADD, "tests/test_child.py::test_child"]


@pytest.mark.parametrize(
    ("body", "error"),
    [
        ("import os; os._exit(0)", "exit code 0"),
        ("import pytest; pytest.exit('enough', returncode=0)", "enough"),
        ("import pytest; pytest.skip('not now')", "now skipped"),
        ("import pytest; pytest.xfail('known')", "now xfailed"),
        ("import unittest; raise unittest.SkipTest", "now skipped"),
        ("raise KeyboardInterrupt", "KeyboardInterrupt"),
        ("import os; os.kill(os.getpid(), 11)", "signal 11"),
        ("import os; os.closerange(3, 200); return a + b", "ended"),
    ],
)
def test_code_that_ends_or_skips_its_test_is_red(gate, body, error):
    verdict = gate.judge(candidate(PROJECT, {"calc.py": ("return a + b", body)}), whole=True)
    assert verdict.failed == [ADD]
    assert error in verdict.failures[0].error


@pytest.mark.parametrize(
    "statement",
    [
        "import os; os._exit(0)",
        "raise SystemExit(0)",
        "import pytest; pytest.exit('enough', returncode=0)",
        "import pytest; pytest.skip('no', allow_module_level=True)",
    ],
)
def test_code_that_ends_or_skips_at_import_is_red(gate, statement):
    verdict = gate.judge(candidate(PROJECT, {"calc.py": f"{CALC}\n{statement}\n"}), whole=True)
    assert verdict.failed and not verdict.passed and not verdict.test_changes


@pytest.mark.parametrize("sandbox", ["auto", "off"])
def test_settings_and_conftests_above_the_work_tree_are_not_read(tmp_path, lean_python, sandbox):
    above = {
        "conftest.py": "def pytest_collection_modifyitems(items):\n    items.clear()\n",
        "pyproject.toml": '[tool.pytest.ini_options]\naddopts = "-k double"\n',
    }
    write_files(tmp_path, above)
    with gate_in(
        write_files(tmp_path / "inner", above), python=lean_python, sandbox=sandbox
    ) as gate:
        assert skip_reruns(gate).judge(candidate(PROJECT, BREAK_ADD), whole=False).failed == [ADD]


def test_a_test_that_vanishes_because_the_code_lists_fewer_cases_is_red(gate):
    files = {
        "sizes.py": "SIZES = [1, 2]\n",
        "test_sizes.py": """
            import pytest, sizes

            @pytest.mark.parametrize("size", sizes.SIZES)
            def test_size(size):
                assert size
            """,
    }
    verdict = gate.judge(candidate(files, {"sizes.py": ("1, 2", "1")}), whole=False)
    assert verdict.failed == ["test_sizes.py::test_size[2]"]


@pytest.mark.parametrize(
    ("path", "source", "error"),
    [
        (
            "tests/test_new.py",
            "import pytest\ndef test_new():\n    pytest.skip('later')\n",
            "later",
        ),
        (
            "tests/test_new.py",
            "import pytest\n@pytest.mark.xfail\ndef test_new(): 1/0\n",
            "xfailed",
        ),
        ("tests/test_new.py", "__test__ = False\ndef test_new(): pass\n", "not collect"),
        ("elsewhere/test_new.py", "def test_new(): pass\n", "not collect"),
    ],
)
def test_a_new_test_must_be_collected_and_pass(gate, path, source, error):
    files = PROJECT | {"pytest.ini": "[pytest]\ntestpaths = tests\n"}
    verdict = gate.judge(candidate(files, {path: source}), whole=True)
    assert verdict.failed == [f"{path}::test_new"]
    assert error in verdict.failures[0].error
    assert verdict.new_tests == {f"{path}::test_new": False}


def test_a_missing_dependency_is_a_broken_environment(gate):
    files = PROJECT | {"calc.py": f"import left_out_package\n{CALC}"}
    for changes, whole in (({}, True), (BREAK_ADD, False), (BREAK_ADD, True)):
        with pytest.raises(StuartError, match="left_out_package.*stuart install") as raised:
            gate.judge(candidate(files, changes), whole=whole)
        assert raised.value.exit_code == 2


def test_an_interpreter_without_pytest_is_a_broken_environment(tmp_path):
    refusal = pytest.raises(StuartError, match="No module named 'pytest'.*stuart install")
    with gate_in(tmp_path, python=bare_python(tmp_path / "venv")) as gate, refusal:
        gate.judge(candidate({"calc.py": CALC}, PROJECT), whole=False)


def test_with_no_passing_test_on_either_side_nothing_commits(gate):
    stubs = PROJECT | {"calc.py": "def add(a, b): return 0\ndef double(a): return 0\n"}
    draft = candidate(stubs, {"calc.py": ("b): return 0", "b): return 1")})
    assert gate.judge(draft, whole=True).failed == [ADD, DOUBLE]
    draft = candidate(PROJECT | {"calc.py": f"open('absent.db')\n{CALC}"}, BREAK_ADD)
    assert gate.judge(draft, whole=False).failed == ["tests/test_calc.py"]
    with pytest.raises(StuartError, match="No test can pass.*absent.db is missing"):
        gate.judge(draft, whole=True)


def test_a_project_that_pytest_itself_imports_is_tested_in_its_draft(gate):
    package = Path(find_spec("iniconfig").origin).parent
    files = {f"iniconfig/{file.name}": file.read_text() for file in package.glob("*.py")}
    files["iniconfig/__init__.py"] += "\n\ndef answer():\n    return 42\n"
    files["test_it.py"] = "import iniconfig\ndef test_it():\n    assert iniconfig.answer() == 42\n"
    files["test_other.py"] = "def test_other(): pass\n"
    draft = candidate(
        files, {"iniconfig/__init__.py": ("return 42", "import pytest; pytest.skip()")}
    )
    assert gate.judge(draft, whole=False).failed == ["test_it.py::test_it"]


def test_what_a_test_writes_over_the_source_never_reaches_the_next_run(gate):
    files = PROJECT | {
        "tests/test_zeal.py": f"""
            import pathlib

            def test_rewrites():
                assert not pathlib.Path("left.txt").exists()
                pathlib.Path("left.txt").touch()
                pathlib.Path("calc.py").write_text({CALC!r})
            """
    }
    verdict = gate.judge(candidate(files, BREAK_ADD), whole=True)
    assert verdict.failed == [ADD]
    assert not verdict.flaky


def test_a_change_that_lets_one_test_spoil_the_next_is_not_taken_for_flakiness(gate):
    files = {
        "state.py": "seen = []\ndef note():\n    return 1\n",
        "test_state.py": """
            import state

            def test_first():
                assert state.note()

            def test_second():
                assert not state.seen
            """,
    }
    draft = candidate(files, {"state.py": ("return 1", "seen.append(1); return 1")})
    assert gate.judge(draft, whole=True).failed == ["test_state.py::test_second"]


def test_a_broken_test_that_also_fails_alone_on_the_committed_state_still_blocks(gate):
    files = PROJECT | {
        "tests/test_calc.py": """
            import calc
            numbers = []

            def test_first():
                numbers.append(1)

            def test_second():
                assert calc.add(numbers[0], 2) == 3
            """
    }
    draft = candidate(files, BREAK_ADD)
    assert gate.judge(draft, whole=True).failed == ["tests/test_calc.py::test_second"]


def test_without_the_sandbox_a_module_loaded_from_elsewhere_is_an_error(tmp_path, lean_python):
    write_files(tmp_path / "old", {"calc.py": CALC})
    conftest = f"import sys\nsys.path.insert(0, {str(tmp_path / 'old')!r})\nimport calc\n"
    refusal = pytest.raises(StuartError, match="loaded calc from .*old")
    with gate_in(tmp_path, python=lean_python, sandbox="off") as gate, refusal:
        gate.judge(candidate(PROJECT | {"conftest.py": conftest}, BREAK_ADD), whole=True)


def test_code_that_draws_on_chance_must_pass_more_than_once(gate):
    files = {
        "k.py": "N = 1\n",
        "test_k.py": "from k import N\n\ndef test_n():\n    assert N == 1\n",
    }
    lucky = "import random\n\nN = 1 if random.random() < 0.3 else 2\n"
    gate.judge(candidate(files), whole=True)
    drafts = (candidate(files, {"k.py": f"{lucky}# {number}\n"}) for number in range(6))
    assert not any(gate.judge(draft, whole=True).ok for draft in drafts)
    assert gate.judge(candidate(files, {"k.py": lucky.replace("0.3", "2")}), whole=True).ok
