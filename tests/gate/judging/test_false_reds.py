"""Drafts that must not be blamed, and tests that must not hang the gate."""

import os
import time

import pytest

from stuart.gate.digest import digest, headline
from tests.support.environments import PYTEST, bare_python, processes_with
from tests.support.gates import (
    ADD,
    CALC,
    DOUBLE,
    PROJECT,
    TEST_CALC,
    candidate,
    gate_in,
    oracle,
    outcomes_in,
    skip_reruns,
    with_baseline,
)
from tests.support.trees import write_files

HARMLESS = {"calc.py": ("a + b", "b + a")}


ENDS_IN_A_CLASS = """
import os

class TestOld:
    def pytest_generate_tests(self): os._exit(3)
    def test_old(self): pass
"""


@pytest.mark.parametrize(
    ("source", "known"),
    [
        ("def test_old(): assert 0\n", "tests/test_bad.py::test_old"),
        ("import os\ndef test_old(): os._exit(3)\n", "tests/test_bad.py::test_old"),
        ("import left_out_package\n", "tests/test_bad.py"),
        ("import os\nos._exit(3)\n", "tests/test_bad.py"),
        (ENDS_IN_A_CLASS, "tests/test_bad.py"),
    ],
)
def test_what_failed_before_is_named_and_does_not_block(gate, source, known):
    verdict = gate.judge(candidate(PROJECT | {"tests/test_bad.py": source}, HARMLESS), whole=True)
    assert (verdict.ok, verdict.passed, verdict.known_failures) == (True, 2, (known,))


def test_a_project_with_no_tests_passes_having_run_none(gate):
    verdict = gate.judge(candidate({"calc.py": CALC}, HARMLESS), whole=True)
    assert (verdict.ok, headline(verdict)) == (True, "no tests ran")


def test_cases_whose_ids_differ_on_each_run_do_not_vanish(gate):
    source = """
        import os, pytest

        @pytest.mark.parametrize("word", [os.urandom(4).hex(), os.urandom(4).hex()])
        def test_word(word):
            assert word
        """
    verdict = gate.judge(candidate(PROJECT | {"tests/test_ids.py": source}, HARMLESS), whole=True)
    assert (verdict.ok, verdict.passed, verdict.new_tests) == (True, 4, {})


def test_a_test_that_needs_the_one_before_it_does_not_fail_the_scoped_run(gate):
    source = """
        import calc
        numbers = []

        def test_first():
            numbers.append(1)

        def test_second():
            assert calc.add(len(numbers), 2) == 3
        """
    draft = candidate(PROJECT | {"tests/test_order.py": source}, HARMLESS)
    assert gate.judge(draft, whole=False, stop_early=True).ok
    verdict = gate.judge(draft, whole=True)
    assert (verdict.passed, verdict.known_failures) == (4, ())


def test_metadata_build_outputs_doctests_and_unittest_classes_work_as_under_pytest(
    tmp_path, lean_python
):
    files = {
        ".gitignore": "_version.py\n",
        "pyproject.toml": """
            [project]
            name = "calc"
            version = "1.5"
            [tool.pytest.ini_options]
            addopts = "--doctest-modules -x -ra --strict-markers"
            filterwarnings = ["error"]
            """,
        "src/calc/__init__.py": '"""\n>>> 1 + 1\n2\n"""\n',
        "tests/test_all.py": """
            import importlib.metadata, unittest, pytest

            class Old(unittest.TestCase):
                def test_fails(self):
                    for number in (1, 2):
                        with self.subTest(number):
                            self.assertEqual(number, 1)

                def test_version(self):
                    from calc._version import VERSION
                    self.assertEqual(importlib.metadata.version("calc"), VERSION)

            @pytest.fixture
            def untidy():
                yield
                raise OSError

            def test_teardown(untidy): pass

            @pytest.mark.xfail
            def test_expected(): assert 0

            @pytest.mark.skip
            def test_skipped(): pass
            """,
    }
    tree = candidate(files).base
    laid = {file.path: file.data for file in tree.files()}
    write_files(tmp_path / "rendered", laid | {"src/calc/_version.py": "VERSION = '1.5'\n"})
    with gate_in(tmp_path, python=lean_python) as gate:
        assert gate.outcomes(tree) == {
            "src/calc/__init__.py::calc": "passed",
            "tests/test_all.py::Old::test_fails": "failed",
            "tests/test_all.py::Old::test_version": "passed",
            "tests/test_all.py::test_teardown": "error",
            "tests/test_all.py::test_expected": "xfailed",
            "tests/test_all.py::test_skipped": "skipped",
        }
        assert outcomes_in(gate, tree, ["src"]) == {"src/calc/__init__.py::calc": "passed"}


LUCKY = "tests/test_luck.py::test_luck"


@pytest.mark.parametrize(
    ("enters_the_change", "answers", "flaky"),
    [
        (False, "yn", True),
        (False, "ynnnnyn", True),
        (True, "ynyyyyn", True),
        (True, "yn", False),
        (False, "ynnnn", False),
    ],
    ids=["passes again", "wavers on the base", "both waver", "only the draft wavers", "broken"],
)
def test_a_failure_is_rerun_and_compared_with_the_committed_state(
    networked, enters_the_change, answers, flaky
):
    check = "calc.add(1, 1) and luck()" if enters_the_change else "luck()"
    with oracle(answers) as luck:
        files = PROJECT | {
            "tests/test_luck.py": f"import calc\n{luck}def test_luck(): assert {check}"
        }
        draft = candidate(files, HARMLESS)
        verdict = with_baseline(networked, draft).judge(draft, whole=True)
    assert (verdict.flaky, verdict.failed) == (((LUCKY,), []) if flaky else ((), [LUCKY]))


def test_a_run_that_stopped_early_on_a_flaky_test_goes_on_to_the_real_failure(networked):
    with oracle("yn") as luck:
        files = PROJECT | {"tests/test_a_luck.py": f"{luck}def test_luck(): assert luck()"}
        draft = candidate(files, {"calc.py": ("a * 2", "a * 3")})
        assert with_baseline(networked, draft).judge(draft, whole=True, stop_early=True).failed == [
            DOUBLE
        ]


def test_a_red_run_of_the_whole_suite_is_not_held_against_a_tree_that_now_passes(networked):
    with oracle("ynnnn") as luck:
        files = PROJECT | {"tests/test_luck.py": f"{luck}def test_luck(): assert luck()"}
        draft = candidate(files, HARMLESS)
        gate = with_baseline(networked, draft)
        assert [gate.judge(draft, whole=True).ok for _ in "12"] == [False, True]


@pytest.fixture(scope="module", params=["auto", "off"])
def strict(request, tmp_path_factory, lean_python):
    limits = {"test_timeout": 2, "memory_mb": 512, "sandbox": request.param}
    with gate_in(tmp_path_factory.mktemp("project"), python=lean_python, **limits) as gate:
        yield skip_reruns(gate)


@pytest.mark.parametrize(
    ("body", "error"),
    [
        ("input()", "stdin"),
        ("import itertools; sum(itertools.repeat(0))", "Stopped after 2 s"),
        ("bytearray(1 << 30)", "MemoryError"),
    ],
)
def test_a_test_that_waits_loops_or_hogs_is_stopped_and_named(strict, body, error):
    verdict = strict.judge(candidate(PROJECT, {"calc.py": ("return a + b", body)}), whole=False)
    assert verdict.failed == [ADD]
    assert error in verdict.failures[0].error
    assert verdict.failures[0].names == ("tests.test_calc:test_add", "calc:add")


@pytest.mark.parametrize(("ending", "ok"), [("return a + b", True), ("child.wait()", False)])
def test_no_child_outlives_a_run(strict, ending, ok):
    seconds = f"600.{os.getpid()}{time.monotonic_ns()}"
    start = f"subprocess.Popen(['sleep', '{seconds}'], start_new_session=True)"
    body = f"import subprocess; child = {start}; assert child.poll() is None; {ending}"
    assert (
        strict.judge(candidate(PROJECT, {"calc.py": ("return a + b", body)}), whole=False).ok is ok
    )
    assert not processes_with(seconds)


def test_a_thread_left_running_does_not_hold_the_run(strict):
    body = "import threading, time; threading.Thread(target=time.sleep, args=[600]).start(); return"
    assert strict.judge(candidate(PROJECT, {"calc.py": ("return", body)}), whole=False).ok


def test_a_test_that_kills_the_worker_is_named_and_the_next_run_works(strict):
    body = "import os; os.kill(os.getppid(), 9); os._exit(0)"
    verdict = strict.judge(candidate(PROJECT, {"calc.py": ("return a + b", body)}), whole=False)
    assert len(verdict.failed) == 1 and "lost worker" in verdict.failures[0].error
    assert strict.judge(candidate(PROJECT, HARMLESS), whole=False).ok


def test_closing_ends_the_worker(tmp_path):
    with gate_in(tmp_path, python=bare_python(tmp_path / "env", *PYTEST)) as gate:
        gate.outcomes(candidate(PROJECT).base)
        assert processes_with(str(tmp_path))
    assert not processes_with(str(tmp_path))


def test_a_noisy_failure_gives_a_short_digest_with_no_key(tmp_path, lean_python, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-dummy-for-this-test")
    noisy = f"""{TEST_CALC}
import os, pytest

def test_noisy():
    print("x" * 5_000_000, dict(os.environ))
    raise ValueError(str(dict(os.environ)) + "y" * 5_000_000)

@pytest.mark.parametrize("number", range(300))
def test_many(number):
    assert add(number, 1) == number
"""
    with gate_in(tmp_path, python=lean_python) as gate:
        verdict = gate.judge(candidate(PROJECT, {"tests/test_calc.py": noisy}), whole=True)
    text = digest(verdict)
    assert len(verdict.failures) == 301 and len(text) < 2000
    assert "HOME" in text and text.count("assert add(number, 1)") == 1
    kept = b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    assert "sk-dummy" not in repr(verdict) and b"sk-dummy" not in kept
    assert len(repr(verdict)) < 200_000


def test_a_new_test_may_skip_some_of_its_cases(gate):
    test = "import pytest\n@pytest.mark.parametrize('a', [0, 1])\n"
    test += "def test_new(a): a or pytest.skip('not for 0')\n"
    verdict = gate.judge(candidate(PROJECT, {"tests/test_new.py": test}), whole=True)
    assert (verdict.ok, verdict.passed, verdict.skipped) == (True, 3, 1)
