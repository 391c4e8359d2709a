import subprocess
import sys
from collections import Counter

import pytest

from stuart.lab.problem import HIDDEN_TESTS, shuffled
from stuart.lab.profiles import write_files
from tests.lab.scripted import SHIPPED, changed

# One interpreter that forks for each folder is far cheaper than a cold pytest for each.
FORKING = """
import gc, os, sys, pytest

options = f"-qx --assert=plain --tb=line --import-mode=importlib -c {os.devnull} --rootdir=."
options += " --noconftest -p no:cacheprovider -p no:unraisableexception -p no:logging"
pytest.main([*options.split(), "-qq", "--collect-only", "--ignore-glob=*"])
print("warm", flush=True)
gc.disable()
for folder in sys.argv[1:]:
    if not os.fork():
        os.chdir(folder)
        sys.path.insert(0, folder)
        os.dup2(os.open("output", os.O_WRONLY | os.O_CREAT), 1)
        code = pytest.main(options.split())
        sys.stdout.flush()
        os._exit(code)
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
"""
PASSED, FAILED, NOT_IMPORTED = 0, 1, 2


def run_each(folder, projects):
    """pytest's exit code and output for each project, by name."""
    folders = [write_files(folder / name, files) for name, files in projects.items()]
    variables = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-c", FORKING, *folders]
    ran = subprocess.run(command, capture_output=True, check=True, cwd=folder, env=variables)
    codes = ran.stdout.partition(b"warm")[2].split()
    return {
        one.name: (int(code), (one / "output").read_text())
        for one, code in zip(folders, codes, strict=True)
    }


def test_the_set_has_its_stated_make_up():
    problems = SHIPPED.values()
    assert Counter(one.difficulty for one in problems) == {"easy": 20, "medium": 21, "hard": 9}
    assert sum(len(one.start) > 5 for one in problems) == 18
    assert all(changed(one) and HIDDEN_TESTS not in one.start for one in problems)


def test_hidden_tests_pass_on_every_reference(tmp_path):
    ran = run_each(tmp_path, {name: one.reference | one.tests for name, one in SHIPPED.items()})
    assert not "".join(name + said for name, (code, said) in ran.items() if code != PASSED)


def test_hidden_tests_fail_on_every_starting_state(tmp_path):
    ran = run_each(tmp_path, {name: one.start | one.tests for name, one in SHIPPED.items()})
    assert [name for name, (code, _) in ran.items() if code not in (FAILED, NOT_IMPORTED)] == []


def test_a_projects_own_tests_do_not_show_its_planted_bugs(tmp_path):
    starts = {name: one.start for name, one in SHIPPED.items() if name.endswith("-bug")}
    assert {code for code, _ in run_each(tmp_path, starts).values()} == {PASSED}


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
    assert Counter(one.difficulty for one in order[:10]) == {"easy": 4, "medium": 4, "hard": 2}
