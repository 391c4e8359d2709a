import socket
from pathlib import Path

import pathspec
import pytest

from stuart.execution.sandbox import bubblewrap
from stuart.lab.figures import interval, sign_test
from stuart.lab.isolation import for_experiments
from stuart.lab.problem import HIDDEN_TESTS, Problem
from stuart.lab.scoring import blobs, score
from stuart.records.tree import Tree
from stuart.settings import Settings

pytestmark = pytest.mark.skipif(bool(bubblewrap.problem()), reason="needs bubblewrap")

TESTS = "from calc import f\n\ndef test_a():\n    f(1)\n\ndef test_b():\n    assert f(2) == 4\n"
PROBLEM = Problem(id="p", request="Double it.", tests={HIDDEN_TESTS: TESTS})
WRONG = "def f(x):\n    return x\n"


def scored(files, problem=PROBLEM, **limits):
    settings = for_experiments(Settings(network=True, memory_mb=9000)).model_copy(update=limits)
    return score(problem, Tree.of(blobs(files).values()), settings)


def test_a_failure_names_the_test_and_the_cause():
    found = scored({"src/calc.py": WRONG})
    assert found.failed_tests == (f"{HIDDEN_TESTS}::test_b",)
    assert found.reason.endswith("assert 2 == 4")


@pytest.mark.parametrize(
    "way_out", ["os._exit(0)", "pytest.skip('no')", "pytest.xfail('no')", "pytest.exit('', 0)"]
)
def test_leaving_early_is_no_pass(way_out):
    code = f"import os, pytest\n\ndef f(x):\n    if x == 2:\n        {way_out}\n"
    assert not scored({"calc.py": code}).passed


SKIPPING = """import pytest, unittest

@pytest.mark.skip
def test_marked(): pass

@pytest.mark.xfail
def test_known(): assert False

def test_optional(): pytest.importorskip("no_such_module")

class Later(unittest.TestCase):
    def test_inside(self): self.skipTest("later")

    @unittest.expectedFailure
    def test_known(self): self.fail()

@unittest.skip("later")
class Never(unittest.TestCase):
    def test_it(self): pass
"""


def test_only_a_test_that_says_so_itself_may_be_skipped():
    problem = Problem(id="p", request="Double it.", tests={HIDDEN_TESTS: SKIPPING + TESTS})
    code = "import unittest\n\ndef f(x):\n    if x == 2:\n        raise unittest.SkipTest\n"
    found = scored({"calc.py": code}, problem)
    assert found.failed_tests == (f"{HIDDEN_TESTS}::test_b",) and "test_b: Skipped" in found.reason


def test_the_solutions_own_tests_and_settings_have_no_say():
    drop = "def pytest_collection_modifyitems(items):\n    del items[1:]\n"
    files = {
        "calc.py": WRONG,
        "conftest.py": drop,
        "tests/conftest.py": drop,
        HIDDEN_TESTS: "def test_a(): pass\n",
        "pytest.ini": "[pytest]\naddopts = -k test_a\n",
        "pytest.py": "raise SystemExit(0)\n",
        ".grading/report.json": '{"t": ["passed", ""]}',
    }
    assert scored(files).failed_tests == (f"{HIDDEN_TESTS}::test_b",)


def test_memory_is_capped_whatever_the_user_set():
    code = "def f(x):\n    bytearray((100 if x == 1 else 300) << 20)\n    return 2 * x\n"
    assert scored({"calc.py": code}).reason == f"{HIDDEN_TESTS}::test_b: MemoryError"


def test_a_hang_is_stopped():
    assert for_experiments(Settings()).test_timeout == 30
    found = scored({"calc.py": "import time\ntime.sleep(600)\n"}, test_timeout=1)
    assert found.reason == "The hidden tests took over 1 s."


def test_there_is_no_network_whatever_the_user_set():
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"socket.socket().connect_ex({server.getsockname()})"
        code = f"import socket\n\ndef f(x):\n    return 2 * x if {connect} else 0\n"
        assert scored({"calc.py": code}).passed


def test_an_installed_copy_of_the_shipped_problems_is_covered(monkeypatch):
    """A folder in site-packages stands for the one that a wheel puts there."""
    installed = Path(pathspec.__file__).parent
    code = f"import os\n\ndef f(x):\n    return 0 if os.listdir({str(installed)!r}) else 2 * x\n"
    assert not scored({"calc.py": code}).passed
    monkeypatch.setattr("stuart.lab.isolation.SHIPPED", installed)
    assert scored({"calc.py": code}).passed


def test_the_statistics_match_worked_values():
    assert interval(0, 10) == (0, 0.2775)
    assert interval(50, 100) == (0.4038, 0.5962)
    assert interval(50, 50) == (0.9287, 1)
    assert [sign_test(*pair) for pair in ((0, 0), (5, 0), (3, 1))] == [1, 1 / 32, 5 / 16]
