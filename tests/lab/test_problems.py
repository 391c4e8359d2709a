import json
import subprocess
import sys
from collections import Counter

import pytest

from stuart.lab.problem import HIDDEN_TESTS, shuffled
from stuart.lab.profiles import write_files
from tests.lab.scripted import SHIPPED, changed

# All the projects share one pytest session, and each test file imports its own project afresh.
CONFTEST = """
import json, sys
from pathlib import Path

ROOT, OUTCOMES = Path(__file__).parent, {}
PACKAGES = {path.stem for path in ROOT.glob("*/*")} - {"tests"}

def pytest_collectstart(collector):
    for name in [name for name in sys.modules if name.partition(".")[0] in PACKAGES]:
        del sys.modules[name]
    sys.path[0] = str(ROOT / collector.nodeid.partition("/")[0])

def pytest_runtest_logreport(report):
    project = report.nodeid.partition("/")[0]
    OUTCOMES.setdefault(project, {}).setdefault(report.outcome, report.nodeid)

def pytest_collectreport(report):
    if not report.passed:
        pytest_runtest_logreport(report)

def pytest_sessionfinish():
    (ROOT / "outcomes.json").write_text(json.dumps(OUTCOMES))
"""


def failures(folder, projects):
    """The first test that did not pass in each project that has one, by the project's name."""
    for name, files in projects.items():
        write_files(folder / name, files)
    write_files(folder, {"conftest.py": CONFTEST, "pytest.ini": ""})
    options = "-q --assert=plain --tb=no --import-mode=importlib --continue-on-collection-errors"
    command = [sys.executable, "-m", "pytest", *options.split()]
    subprocess.run(command, cwd=folder, env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}, check=False)
    outcomes = json.loads((folder / "outcomes.json").read_text())
    assert outcomes.keys() == projects.keys()
    return {
        name: test for name in outcomes for how, test in outcomes[name].items() if how != "passed"
    }


def test_the_set_has_its_stated_make_up():
    problems = SHIPPED.values()
    assert Counter(problem.difficulty for problem in problems) == {
        "easy": 20,
        "medium": 21,
        "hard": 9,
    }
    assert sum(len(problem.start) > 5 for problem in problems) == 18
    assert all(changed(problem) and HIDDEN_TESTS not in problem.start for problem in problems)


def test_hidden_tests_pass_on_every_reference(tmp_path):
    solved = {name: problem.reference | problem.tests for name, problem in SHIPPED.items()}
    assert failures(tmp_path, solved) == {}


def test_hidden_tests_fail_on_every_starting_state(tmp_path):
    starts = {name: problem.start | problem.tests for name, problem in SHIPPED.items()}
    assert failures(tmp_path, starts).keys() == SHIPPED.keys()


def test_a_projects_own_tests_do_not_show_its_planted_bugs(tmp_path):
    starts = {name: problem.start for name, problem in SHIPPED.items() if name.endswith("-bug")}
    assert len(starts) == 5 and failures(tmp_path, starts) == {}


def test_requests_name_the_modules_and_functions_that_are_new():
    for problem in SHIPPED.values():
        for line in problem.tests[HIDDEN_TESTS].splitlines():
            if not line.startswith("from "):
                continue
            _, module, _, *names = line.replace(",", "").split()
            path = module.replace(".", "/") + ".py"
            if path in changed(problem):
                new = [name for name in names if name not in problem.start.get(path, "")]
                assert all(word in problem.request for word in new), problem.id
                assert path in problem.start or module in problem.request, problem.id


@pytest.mark.parametrize("seed", range(5))
def test_a_seeded_sample_is_repeatable_and_mixed(seed):
    problems = list(SHIPPED.values())
    order = shuffled(problems, seed)
    assert order == shuffled(problems[::-1], seed) != shuffled(problems, seed + 1)
    assert Counter(problem.difficulty for problem in order[:10]) == {
        "easy": 4,
        "medium": 4,
        "hard": 2,
    }
