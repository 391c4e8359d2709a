"""Judge a solution by a problem's hidden tests, in a folder and a sandbox of their own."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from posixpath import basename
from tempfile import TemporaryDirectory

from pydantic import TypeAdapter, ValidationError

from stuart.errors import StuartError
from stuart.execution.environment.metadata import CannotBuild
from stuart.execution.executor import Executor
from stuart.execution.plain_files import text_of
from stuart.gate.pytest.outcomes import SESSION, Outcomes, enclosing
from stuart.lab.isolation import hide_from_sandbox
from stuart.lab.problem import Files, Problem
from stuart.layout import Layout
from stuart.records.model import Blob, File
from stuart.records.tree import Tree
from stuart.settings import Settings
from stuart.wording import last_line

_GRADER = ".grading/grader.py"
_REPORT = ".grading/report.json"
_TESTS = TypeAdapter(dict[str, tuple[str, str]])


@dataclass(frozen=True)
class Score:
    """`reason` is empty for a pass. It can quote values from the hidden tests."""

    reason: str = ""
    failed_tests: tuple[str, ...] = ()
    total: int = 0

    @property
    def passed(self) -> bool:
        return not self.reason

    @classmethod
    def of(cls, required: Sequence[str], outcomes: Outcomes) -> "Score":
        """A required test that was skipped or never run has failed."""
        passed = {test for test, outcome in outcomes.items() if outcome.passed}
        failed = tuple(test for test in required if test not in passed)
        return cls(
            f"{failed[0]}: {_cause(failed[0], outcomes)}" if failed else "", failed, len(required)
        )

    @classmethod
    def unbuilt(cls, required: Sequence[str], failure: CannotBuild) -> "Score":
        reason = f"The solution cannot be built. {' '.join(failure.problem.split())}"
        return cls(reason, tuple(required), len(required))


def blobs(files: Files) -> dict[str, File]:
    return {path: Blob(path, text.encode()) for path, text in files.items()}


def score(
    problem: Problem, solution: Tree, settings: Settings, hidden_paths: Sequence[Path] = ()
) -> Score:
    """`settings` give the limits: `test_timeout` is for all of the tests together."""
    grader = Path(__file__).with_name("grader.py").read_text()
    hidden = blobs(problem.tests | {_GRADER: grader})
    tree = solution.changed(dict.fromkeys(_paths_to_remove(solution, hidden))).changed(hidden)
    tests = [f"./{path}" for path in problem.test_modules]
    with (
        TemporaryDirectory(prefix="stuart-score-") as folder,
        Executor(Layout(Path(folder).resolve()), settings) as executor,
    ):
        hide_from_sandbox(executor, hidden_paths)
        ran = executor.run(
            tree,
            [executor.python, _GRADER, _REPORT, json.dumps([*problem.tests]), *tests],
            timeout=settings.test_timeout,
            variables={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONHASHSEED": "0"},
            as_tool=True,
        )
        report = executor.host_root / _REPORT
        if ran.timed_out:
            return Score(f"The hidden tests took over {settings.test_timeout:g} s.")
        if ran.exit_code and not report.exists():
            said = last_line(ran.output)
            raise StuartError(
                f"pytest could not start ({said}). `stuart doctor` checks the set-up."
            )
        return _score_of(text_of(report))


def _cause(test: str, outcomes: Outcomes) -> str:
    outcome = outcomes.get(test) or outcomes.get(enclosing(test, outcomes) or SESSION)
    if outcome is None:
        return "it was not run"
    return outcome.message.partition("\n")[0][:300] or outcome.status


def _paths_to_remove(solution: Tree, hidden: dict[str, File]) -> list[str]:
    """The solution's own tests and hooks, and whatever has the name of a hidden file or folder."""
    taken = {path.partition("/")[0] for path in hidden}
    return [
        path
        for path in solution.stamps
        if path.partition("/")[0] in taken or basename(path) == "conftest.py"
    ]


def _score_of(report: str) -> Score:
    try:
        tests = _TESTS.validate_json(report)
    except ValidationError:
        tests = {}
    accepted = ("passed", "own_skip")
    if failed := [name for name, (outcome, _) in tests.items() if outcome not in accepted]:
        return Score(f"{failed[0]}: {tests[failed[0]][1]}", tuple(failed), len(tests))
    if not any(outcome == "passed" for outcome, _ in tests.values()):
        return Score("The run ended before any hidden test had passed.")
    return Score(total=len(tests))
