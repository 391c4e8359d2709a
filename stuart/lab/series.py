"""Take an agent through a problem's checkpoints, each from what it left after the one before."""

import shutil
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

from stuart.agent.usage import Tally
from stuart.errors import StuartError
from stuart.events import Emit, Notice
from stuart.execution.environment.metadata import CannotBuild
from stuart.execution.environment.pythons import PythonRequest, find_python
from stuart.execution.worktree import remove
from stuart.lab.adoption import TemporaryProject, temporary_project
from stuart.lab.checkouts import write_out
from stuart.lab.checkpoint_tests import CheckpointTests, files_under
from stuart.lab.job import Job, ProblemResult
from stuart.lab.problem import Checkpoint, CheckpointProblem
from stuart.lab.runs import ResultFolder
from stuart.layout import read_text
from stuart.records.model import Blob
from stuart.records.tree import Tree
from stuart.sync.scan import paths_in, read_entry

_BENCHMARKS_PYTHON = Blob(".python-version", b"3.12\n")
_STANDARD_LIBRARY = "Use no package but Python's standard library."
_ANY_PACKAGE = "Declare the packages that it needs, in requirements.txt or pyproject.toml."


class Series:
    """The state between checkpoints. `code` is what the agent has left so far.

    The job's folder has each finished checkpoint's code and result, from which a resumed run
    goes on.
    """

    def __init__(
        self,
        job: Job,
        problem: CheckpointProblem,
        project: TemporaryProject,
        judge: TemporaryProject,
    ) -> None:
        assert job.folder
        self._job, self._problem, self._folder, self._judge = job, problem, job.folder, judge
        self._may_install, self._saved = job.conditions.allow_install, ResultFolder(job.folder)
        self._tests: CheckpointTests | None = None
        self.project, self.code = project, Tree.of()
        self.results: list[ProblemResult] = []

    @property
    def checkpoint(self) -> Checkpoint:
        return self._problem.checkpoints[len(self.results)]

    @property
    def request(self) -> str:
        packages = _ANY_PACKAGE if self._may_install else _STANDARD_LIBRARY
        command = f"The program is run as `python {self._problem.entry_file}`."
        return f"{self.checkpoint.spec}\n\n{command} {packages}"

    def run(self, attempt: Callable[[Job, "Series"], ProblemResult]) -> ProblemResult:
        started = datetime.now(UTC)
        for checkpoint in self._problem.checkpoints:
            result = self._saved.get(checkpoint.name)
            if not (result and result.is_scored):
                result = self._keep(attempt(self._next_job(started), self))
            self.results.append(result)
            if not result.is_scored:
                break
        return self._summed(started)

    def set_up(self, emit: Emit) -> CheckpointTests:
        """Done once, and within the first attempt, whose outcome a failure then is."""
        if self._tests is None:
            problem = self._problem
            tests = CheckpointTests(problem, self._judge, may_install=self._may_install)
            assets = (files_under(problem.folder / path, path) for path in problem.assets.values())
            self.code = self._adopt([file for files in assets for file in files], tests, emit)
            if self.results:
                self._restore(self.results[-1].id)
            self._tests = tests
        return self._tests

    def _adopt(self, assets: list[Blob], tests: CheckpointTests, emit: Emit) -> Tree:
        """With no package index, Stuart's own interpreter serves tests that need only pytest."""
        pin = _pinned_python()
        try:
            self._judge.adopt(pin, packages=tests.packages)
            self.project.adopt([*pin, *assets])
        except CannotBuild as failure:
            if tests.packages or self._may_install:
                raise
            emit(Notice(f"The tests run without an environment of their own. {failure.problem}"))
            pin = []
            self._judge.start_from(pin)
            self.project.start_from(assets)
        return Tree.of([*pin, *assets])

    def _next_job(self, started: datetime) -> Job:
        """The caps on cost are for all the checkpoints together."""
        job, settings = self._job, self._job.conditions.settings
        spent = sum(result.cost_since(None) for result in self.results)
        spent_now = sum(result.cost_since(started) for result in self.results)
        settings = settings.model_copy(update={"max_cost": settings.max_cost - spent})
        conditions = job.conditions.model_copy(update={"settings": settings})
        allowance = None if job.allowance is None else job.allowance - spent_now
        return job.model_copy(update={"conditions": conditions, "allowance": allowance})

    def _keep(self, result: ProblemResult) -> ProblemResult:
        """The result is written last, since it marks the checkpoint as finished."""
        name = self.checkpoint.name
        code, state = self._folder / name, self._state_after(name)
        if result.is_scored:
            for stale in filter(Path.exists, (code, state)):
                remove(stale)
            write_out(code, self.code.files())
            if not self._job.conditions.agent:
                shutil.copytree(self.project.root, state, symlinks=True)
        named = {"id": name, "code": code if result.is_scored else None}
        result = self._saved.put(result.model_copy(update=named))
        if result.is_scored and self.results:
            shutil.rmtree(self._state_after(self.results[-1].id), ignore_errors=True)
        return result

    def _restore(self, name: str) -> None:
        code, state = self._folder / name, self._state_after(name)
        if not (code.is_dir() and (self._job.conditions.agent or state.is_dir())):
            raise StuartError(f"The work of {name} is gone from {self._folder}. Start a new run.")
        files = (read_entry(code, path) for path in paths_in(code, with_ignored=True))
        self.code = Tree.of(filter(None, files))
        if not self._job.conditions.agent:
            remove(self.project.root)
            shutil.copytree(state, self.project.root, symlinks=True)
            if self._may_install:
                self.project.install(self.code)

    def _state_after(self, name: str) -> Path:
        """Stuart's own project, with its history and its memory of earlier asks."""
        return self._folder / f".{name}.project"

    def _summed(self, started: datetime) -> ProblemResult:
        """The tests are the last checkpoint's. The outcome is the worst of all."""
        results, last, usage = self.results, self.results[-1], Tally()
        for result in results:
            usage.include(result.usage or Tally())
        failures = (result for result in results if not result.passed)
        worst = next(failures, last) if last.is_scored else last
        transcripts = (
            f"# {result.id}\n\n{read_text(self._saved.transcript(result.id))}" for result in results
        )
        sizes = (result.largest_request or 0 for result in results)
        totals = {
            "id": self._problem.id,
            "outcome": worst.outcome,
            "reason": worst.reason and f"{worst.id}: {worst.reason}",
            "attempts": sum(result.attempts for result in results),
            "rejected_calls": sum(result.rejected_calls for result in results),
            "usage": last.usage and usage,
            "largest_request": last.usage and max(sizes),
            "seconds": round(sum(result.seconds for result in results), 2),
            "started": started,
            "ended": datetime.now(UTC),
            "checkpoints": tuple(results),
            "notices": tuple({notice: None for result in results for notice in result.notices}),
            "transcript": "".join(transcripts),
        }
        return last.model_copy(update=totals)


def attempt_series(
    job: Job, problem: CheckpointProblem, attempt: Callable[[Job, Series], ProblemResult]
) -> ProblemResult:
    settings, hidden = job.conditions.settings, job.conditions.hidden_paths
    with (
        temporary_project(settings, None, hidden) as project,
        temporary_project(settings, None, hidden) as judge,
    ):
        return Series(job, problem, project, judge).run(attempt)


def _pinned_python() -> list[Blob]:
    """The benchmark's version if it is installed, or else none, which takes Stuart's."""
    try:
        find_python(PythonRequest.of(Tree.of([_BENCHMARKS_PYTHON])))
    except CannotBuild:
        return []
    return [_BENCHMARKS_PYTHON]
