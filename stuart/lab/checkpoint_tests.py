"""A checkpoint's hidden tests, which run the program from outside, as SlopCodeBench does."""

import re
import shlex
from contextlib import closing
from pathlib import Path
from posixpath import basename

from stuart.errors import StuartError
from stuart.execution.environment.inputs import is_manifest
from stuart.execution.environment.metadata import CannotBuild
from stuart.gate.pytest.outcomes import Outcomes, failed_in
from stuart.gate.pytest.runner import Runner
from stuart.gate.pytest.worker.protocol import RunPlan
from stuart.lab.adoption import TemporaryProject
from stuart.lab.problem import Checkpoint, CheckpointProblem
from stuart.lab.scoring import Score
from stuart.records.model import Blob, File
from stuart.records.tree import Tree
from stuart.sync.scan import paths_in, read_entry
from stuart.wording import last_line

_TESTS = "tests"
_SETTINGS = Blob("pytest.ini", b"[pytest]\n")
# The benchmark gives these to every problem's tests.
_UNDECLARED = re.compile(rb"^\s*(?:from|import) (jsonschema|deepdiff)\b", re.MULTILINE)


def files_under(source: Path, place: str) -> list[Blob]:
    """A file, or a folder's files, as they are to be at `place` in a tree."""
    if source.is_file():
        return [Blob(place, source.read_bytes())]
    files = (read_entry(source, path) for path in paths_in(source, with_ignored=True))
    return [Blob(f"{place}/{file.path}", file.data, file.mode) for file in files if file]


class CheckpointTests:
    """`project` is not the agent's: it has the packages that the tests need.

    With `may_install`, it also gets those that a solution declares.
    """

    def __init__(
        self, problem: CheckpointProblem, project: TemporaryProject, *, may_install: bool
    ) -> None:
        self._problem, self._project, self._may_install = problem, project, may_install
        self._files = files_under(problem.folder / "tests", _TESTS)
        imported = {name for file in self._files for name in _UNDECLARED.findall(file.data)}
        self.packages = [*problem.test_packages, *sorted(name.decode() for name in imported)]
        for name, path in problem.assets.items():
            self._files += files_under(problem.folder / path, f"{_TESTS}/assets/{name}")

    def collected(self, checkpoint: Checkpoint) -> list[str]:
        """The tests' names. Raises if they cannot be loaded, before the agent spends anything."""
        outcomes = self._run(checkpoint, self._with_tests(checkpoint, Tree.of()), "--collect-only")
        for name, outcome in failed_in(outcomes).items():
            if "::" not in name:
                cause = outcome.message or last_line(outcome.traceback)
                raise StuartError(f"The hidden tests cannot be loaded. {name}: {cause[:300]}")
        if not (tests := [name for name in outcomes if "::" in name]):
            raise StuartError(f"{checkpoint.name} has no test.")
        return tests

    def score(self, checkpoint: Checkpoint, required: list[str], solution: Tree) -> Score:
        tree = self._with_tests(checkpoint, solution)
        try:
            if self._may_install:
                self._project.install(tree)
            return Score.of(required, self._run(checkpoint, tree))
        except CannotBuild as failure:
            return Score.unbuilt(required, failure)

    def _with_tests(self, checkpoint: Checkpoint, solution: Tree) -> Tree:
        displaced = [
            path
            for path in solution.stamps
            if path.partition("/")[0] in (_TESTS, _SETTINGS.path)
            or basename(path) == "conftest.py"
            or (is_manifest(path) and not self._may_install)
        ]
        others = {module for other in self._problem.checkpoints for module in other.test_modules}
        left_out = {f"{_TESTS}/{module}" for module in others - set(checkpoint.test_modules)}
        with self._project.opened() as workspace:
            start = [*workspace.committed.files()]
        files: list[File] = [*start, *self._files, _SETTINGS]
        hidden = {file.path: file for file in files if file.path not in left_out}
        return solution.changed(dict.fromkeys(displaced)).changed(hidden)

    def _run(self, checkpoint: Checkpoint, tree: Tree, *more: str) -> Outcomes:
        with self._project.opened_for_hidden_tests() as workspace:
            executor = workspace.executor
            executor.write_tree(tree)
            command = shlex.join(
                map(str, [executor.python, executor.root / self._problem.entry_file])
            )
            modules = [f"{_TESTS}/{module}" for module in checkpoint.test_modules]
            options = [f"--entrypoint={command}", f"--checkpoint={checkpoint.name}", *more]
            own = {
                "pytest_args": ("-c", _SETTINGS.path, *modules, *options),
                "test_timeout": checkpoint.test_timeout,
            }
            settings = workspace.settings.model_copy(update=own)
            with closing(Runner(executor, settings, workspace.emit)) as runner:
                return runner.run(tree, RunPlan()).outcomes
