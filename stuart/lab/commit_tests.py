"""The tests of a real commit, as the judge of another solution to its request."""

from contextlib import closing
from dataclasses import dataclass

from stuart.errors import StuartError
from stuart.execution.environment.metadata import CannotBuild
from stuart.gate.pytest.outcomes import Outcomes
from stuart.gate.pytest.runner import Runner
from stuart.gate.pytest.settings import PytestSettings
from stuart.gate.pytest.worker.protocol import RunPlan
from stuart.lab.adoption import TemporaryProject
from stuart.lab.commits import before_and_after, belongs_to_tests, last_tag, repository_at
from stuart.lab.problem import CommitProblem
from stuart.lab.scoring import Score
from stuart.records.model import Blob, File
from stuart.records.paths import folders_of
from stuart.records.tree import Tree


class Unsuitable(StuartError):
    """A commit whose tests cannot tell a solution from none. `why` is the same for all its like."""

    def __init__(self, why: str, detail: str = "") -> None:
        super().__init__(f"This commit cannot be scored: {why}. {' '.join(detail.split())}".strip())
        self.why = why


@dataclass(frozen=True)
class CommitTests:
    """`start` is the parent's files. `required` are the tests in `modules` that the commit passes.

    `hidden` is all of the commit's tests, with their helpers and data.
    """

    project: TemporaryProject
    start: list[Blob]
    tag: str
    hidden: dict[str, File]
    modules: list[str]
    required: list[str]

    @classmethod
    def verified(cls, problem: CommitProblem, project: TemporaryProject) -> "CommitTests":
        """Adopt the parent in `project`, and see that the tests fail on it and pass after."""
        repository, parent = repository_at(problem.repo), f"{problem.commit}^"
        before, after = before_and_after(repository, problem.commit)
        start, tag = list(before.values()), last_tag(repository, parent)
        base = project.adopt(start, tag)
        changes = {
            path: after.get(path) for path in before | after if before.get(path) != after.get(path)
        }
        real = base.changed(changes)
        pytest = PytestSettings.of(real, project.settings)
        hidden = {
            file.path: file
            for file in real.files()
            if belongs_to_tests(file.path) or pytest.names_test_module(file.path)
        }
        modules = [path for path in changes if path in real and pytest.names_test_module(path)]
        try:
            outcomes = _run(project, real, modules)
        except CannotBuild as failure:
            raise Unsuitable("it needs packages that its parent lacks", failure.problem) from None
        required = [test for test, outcome in outcomes.items() if outcome.passed]
        if not required:
            causes = (outcome.message for outcome in outcomes.values())
            raise Unsuitable("none of its tests passes here", next(causes, "")[:300])
        tests = cls(project, start, tag, hidden, modules, required)
        if tests.score(base).passed:
            raise Unsuitable("its tests pass on its parent too")
        return tests

    def score(self, solution: Tree) -> Score:
        """The solution's own tests and hooks give way to the commit's."""
        folders = folders_of(self.hidden)
        displaced = [
            path
            for path in solution.stamps
            if belongs_to_tests(path)
            or path in folders
            or not folders_of([path]).isdisjoint(self.hidden)
        ]
        tree = solution.changed(dict.fromkeys(displaced)).changed(self.hidden)
        try:
            return Score.of(self.required, _run(self.project, tree, self.modules))
        except CannotBuild as failure:
            return Score.unbuilt(self.required, failure)


def _run(project: TemporaryProject, tree: Tree, modules: list[str]) -> Outcomes:
    """A commit that changes only its tests' data or helpers is judged by the whole suite."""
    with (
        project.opened_for_hidden_tests() as workspace,
        closing(Runner(workspace.executor, workspace.settings, workspace.emit)) as runner,
    ):
        return runner.run(tree, RunPlan(modules or None)).outcomes
