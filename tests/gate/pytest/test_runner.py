import logging

import pytest

from stuart.errors import StuartError
from tests.support.environments import debug_lines, install_copy, make_venv
from tests.support.gates import PROJECT, candidate, gate_in, skip_reruns


def test_the_workers_start_and_each_run_are_logged(tmp_path, lean_python, caplog):
    caplog.set_level(logging.DEBUG, "stuart.gate")
    with gate_in(tmp_path, python=lean_python, pytest_args=["-k", "not slow"]) as gate:
        skip_reruns(gate).judge(candidate(PROJECT, {"calc.py": ("a + b", "a - b")}), whole=False)
    start, baseline, scoped = debug_lines(caplog)
    assert start.startswith(f"start the test worker: {lean_python} ")
    assert baseline == "exit code 0: pytest -k 'not slow' on the whole suite, 2 tests"
    assert scoped == "exit code 1: pytest -k 'not slow' on a selection, 1 test"


def test_a_run_that_crashes_is_logged_with_the_exit_of_its_process(gate, caplog):
    caplog.set_level(logging.DEBUG, "stuart.gate")
    gate.outcomes(candidate({"test_it.py": "import os\ndef test_it(): os._exit(7)\n"}).tree)
    assert "exit code 7: pytest on the whole suite, 1 test" in debug_lines(caplog)


def test_a_pytest_that_is_too_old_is_refused(tmp_path):
    site = make_venv(tmp_path / "venv")
    install_copy(site, "pytest", {"pytest.py": "__version__ = '6.2.5'\n"}, "6.2.5")
    with (
        gate_in(tmp_path, python=str(tmp_path / "venv")) as gate,
        pytest.raises(StuartError, match="cannot run: .*pytest 6.2.5 is too old.*Install pytest 7"),
    ):
        gate.outcomes(candidate(PROJECT).tree)
