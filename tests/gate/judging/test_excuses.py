"""What excuses a failure, and what only looks as if it did."""

import pytest

from stuart.gate.digest import digest
from stuart.gate.pytest.outcomes import EXIT
from stuart.gate.verdict import Candidate
from tests.support.environments import PYTEST, bare_python
from tests.support.gates import (
    ADD,
    CALC,
    PROJECT,
    candidate,
    changed,
    gate_in,
    oracle,
    scopes,
    with_baseline,
)

HARMLESS, BREAK_ADD = {"calc.py": ("a + b", "b + a")}, {"calc.py": ("a + b", "a - b")}
OLD = "test_old.py::test_old"


def with_old_test(body, head=""):
    return {"calc.py": CALC, "test_ok.py": "def test_ok(): pass\n"} | {
        "test_old.py": f"import os\nfrom calc import add\n{head}\ndef test_old():\n    {body}\n"
    }


@pytest.fixture(params=["first commit", "later commit"])
def judge(request, gate):
    def judged(draft, **options):
        if request.param == "later commit":
            with_baseline(gate, draft)
        return gate.judge(draft, whole=True, **options)

    return judged


@pytest.mark.parametrize(
    "body", ["assert add(1, 2) == 3\n    assert add(1, 2) == 4", "assert add(1, 2) == 4"]
)
def test_an_old_failure_excuses_only_the_same_failure(judge, body):
    assert judge(candidate(with_old_test(body), HARMLESS)).known_failures == (OLD,)
    verdict = judge(candidate(with_old_test(body), BREAK_ADD))
    assert verdict.failed == [OLD] and "--accept" in digest(verdict)


def test_an_old_failure_stays_the_same_with_random_values_or_at_another_line(judge):
    files = with_old_test("assert os.urandom(9).hex() == add('a', 'b')")
    moved = {"test_old.py": ("import os\n", "import os\nimport sys\n")}
    verdict = judge(candidate(files, {"calc.py": ("a * 2", "2 * a")} | moved))
    assert (verdict.ok, verdict.known_failures) == (True, (OLD,))


def test_an_old_failure_that_needs_another_file_to_run_first_is_still_excused(judge):
    files = with_old_test("assert 'SEEN' not in os.environ")
    files["test_early.py"] = "import os\ndef test_it(): os.environ['SEEN'] = '1'\n"
    assert judge(candidate(files, HARMLESS)).known_failures == (OLD,)


def test_a_failure_with_an_outside_cause_is_not_remembered_as_an_excuse(networked):
    with oracle("n") as luck:
        draft = candidate(with_old_test("assert luck() and add(1, 2) == 3", luck), BREAK_ADD)
        assert with_baseline(networked, draft).judge(draft, whole=True).failed == [OLD]
        assert networked.survey(draft.base).passed == 2


def test_a_test_that_lapses_blocks_what_it_could_reach_even_after_another_commit(networked):
    with oracle("y", then="n") as luck:
        files = with_old_test("assert luck()\n    assert add(1, 2) == 3", luck) | {
            "far.py": "X = 1"
        }
        far = candidate(files, {"far.py": ("1", "2")})
        verdict = with_baseline(networked, far).judge(far, whole=True)
        assert verdict.ok and "passed before" in verdict.blind[0].cause
        near = Candidate(far.tree, changed(far.tree, BREAK_ADD))
        assert [entry.test for entry in networked.judge(near, whole=True).unseen] == [OLD]


def test_what_wavers_only_on_the_draft_is_red_though_no_test_enters_it(networked):
    with oracle("n") as luck:
        files = {"limits.py": f"{luck}MOST = True\n"} | with_old_test(
            "assert MOST", "from limits import MOST"
        )
        draft = candidate(files, {"limits.py": ("True", "luck()")})
        assert with_baseline(networked, draft).judge(draft, whole=True).failed == [OLD]


def test_a_flaky_test_is_not_counted_as_passed_and_can_still_be_broken(networked):
    with oracle("yn") as luck:
        draft = candidate(with_old_test("assert luck()", luck), {"far.py": "X = 1"})
        verdict = with_baseline(networked, draft).judge(draft, whole=True)
        assert (verdict.flaky, verdict.passed) == ((OLD,), 1)
    with oracle("y" * 5 + "ny" * 20) as luck:
        draft = candidate(with_old_test("assert all([luck(), add(1, 2) == 3])", luck), BREAK_ADD)
        assert with_baseline(networked, draft).judge(draft, whole=True).failed == [OLD]


@pytest.mark.parametrize(
    "hiding",
    ["def test_new():\n    calc.SIGN = 1", "calc.__dict__.update(SIGN=1)\ndef test_new(): pass"],
)
def test_old_tests_must_pass_without_the_new_ones(judge, hiding):
    files = PROJECT | {"calc.py": "SIGN = 1\n" + CALC.replace("a + b", "a + SIGN * b")}
    new = {"tests/test_a_new.py": f"import calc\n{hiding}\n"}
    for _ in range(2):
        verdict = judge(candidate(files, new | {"calc.py": ("SIGN = 1", "SIGN = -1")}))
        assert verdict.failed == [ADD]
    assert "only if the new tests run too" in digest(verdict)
    assert judge(candidate(files, new | {"calc.py": ("a * 2", "2 * a")})).ok


def test_a_test_that_the_change_is_to_mend_has_no_excuse(judge):
    draft = candidate(with_old_test("assert add(1, 2) == 4"), HARMLESS, to_mend=frozenset([OLD]))
    assert judge(draft).failed == judge(draft, accept=True).failed == [OLD]


def test_a_first_commit_runs_on_the_base_only_what_does_not_pass(networked):
    answers = list("y" * 9)
    with oracle(answers) as luck:
        files = (
            PROJECT | with_old_test("assert 0") | {"test_luck.py": f"{luck}def test_it(): luck()"}
        )
        verdict = networked.judge(candidate(files, HARMLESS), whole=True)
    assert (verdict.passed, verdict.known_failures, len(answers)) == (4, (OLD,), 8)
    assert scopes(networked) == ["whole", "baseline"]


@pytest.fixture(scope="module")
def plugged(tmp_path_factory):
    plugins = ("pytest-cov", "coverage", "pytest-rerunfailures")
    python = bare_python(tmp_path_factory.mktemp("environment"), *PYTEST, *plugins)
    with gate_in(tmp_path_factory.mktemp("project"), python=python) as gate:
        yield gate


def test_a_test_that_passes_on_a_retry_can_be_broken(plugged):
    head = "import pytest\ntries = []\n@pytest.mark.flaky(reruns=2)"
    files = with_old_test("tries.append(1); assert len(tries) > 1 and add(1, 2) == 3", head)
    verdict = plugged.judge(candidate(files, HARMLESS), whole=True)
    assert (verdict.ok, verdict.flaky, verdict.passed, verdict.skipped) == (True, (OLD,), 1, 0)
    assert plugged.judge(candidate(files, BREAK_ADD), whole=True).failed == [OLD]


def test_a_plugin_that_fails_the_session_makes_it_red_unless_it_did_before(plugged):
    files = PROJECT | {"pytest.ini": "[pytest]\naddopts = --cov=calc --cov-fail-under=100\n"}
    draft = candidate(files, {"calc.py": f"{CALC}\ndef half(a):\n    return a / 2\n"})
    assert plugged.judge(draft, whole=False).ok
    verdict = plugged.judge(draft, whole=True)
    assert verdict.failed == [EXIT] and "coverage of 100% not reached" in digest(verdict)
    later = plugged.judge(Candidate(draft.tree, changed(draft.tree, HARMLESS)), whole=True)
    assert (later.ok, later.known_failures) == (True, (EXIT,))
    lowered = candidate(files, {".coveragerc": "[report]\nexclude_also = half\n"})
    assert plugged.judge(lowered, whole=True).test_changes == (".coveragerc",)


MEETING = """
import os, pathlib, time, calc, pytest

@pytest.mark.parametrize("number", range(8))
def test_meets_another_fork(number):
    print("x" * 100_000)
    pathlib.Path(f"{os.getpid()}.pid").touch()
    while number == 0 and len(list(pathlib.Path().glob("*.pid"))) < 2 and os.path.exists("wait"):
        time.sleep(0.01)
    assert calc.double(number) == 2 * number
"""


def test_workers_share_the_suite_and_a_failure_counts_only_in_order(tmp_path, lean_python):
    files = PROJECT | {"test_meeting.py": MEETING}
    with gate_in(tmp_path, python=lean_python, workers=2, test_timeout=20) as gate:
        shared = candidate(files, HARMLESS | {"wait": ""})
        verdict = gate.judge(shared, whole=True)
        assert (verdict.passed, verdict.untested, scopes(gate)) == (10, (), ["whole", "baseline"])
        alone = "import os\nPID = os.getpid()\ndef test_it(): assert os.getpid() == PID\n"
        assert gate.judge(candidate(files, {"test_alone.py": alone}), whole=True).passed == 11
        crash = {"calc.py": ("return a + b", "import os; os._exit(0)")}
        assert gate.judge(candidate(files, crash), whole=True).failed == [ADD]
