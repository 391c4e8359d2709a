"""Attempt one problem in a fresh project, then score what came out."""

from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from stuart.agent import pipeline
from stuart.agent.options import AskOptions
from stuart.agent.usage import CapReached
from stuart.errors import ModelError, ProfileFault, StuartError
from stuart.events import EventBus, Notice
from stuart.execution.environment.interpreter import Interpreter
from stuart.gate.verdict import Candidate
from stuart.lab.adoption import TemporaryProject, temporary_project
from stuart.lab.baseline import run_baseline
from stuart.lab.budget import OverBudget
from stuart.lab.commit_tests import CommitTests
from stuart.lab.isolation import hide_from_sandbox, require_sandbox
from stuart.lab.job import Job, ProblemOutcome, ProblemResult
from stuart.lab.observer import Observer
from stuart.lab.other_agent import OtherAgent, Surroundings, last_words, run_agent
from stuart.lab.padding import padding
from stuart.lab.plain import answer_plainly
from stuart.lab.problem import CheckpointProblem, CommitProblem, Files, Problem
from stuart.lab.profiles import PROFILE_FAULT, write_files
from stuart.lab.scoring import Score, blobs, score
from stuart.lab.series import Series, attempt_series
from stuart.markup import fenced
from stuart.person import Person
from stuart.records.model import File
from stuart.records.tree import Tree
from stuart.sync.importing import import_folder
from stuart.sync.setup import init
from stuart.workspace.workspace import Workspace


@dataclass
class _Ending:
    """How the agent ended. `reason` is why it stopped short, or why it left no `solution`."""

    status: str
    solution: Tree | None = None
    reason: str = ""
    attempts: int = 0


def attempt(job: Job) -> ProblemResult:
    """Solve and score. Hidden tests are never on the disk while the agent's processes live."""
    if isinstance(job.problem, CheckpointProblem):
        return attempt_series(job, job.problem, _attempt_one)
    return _attempt_one(job)


def _attempt_one(job: Job, series: Series | None = None) -> ProblemResult:
    with TemporaryDirectory(prefix="stuart-eval-", ignore_cleanup_errors=True) as folder:
        return _Attempt(job, Path(folder).resolve(), series).run()


class _Attempt:
    """One request and its verdict: a whole problem, or the next checkpoint of a `series`."""

    def __init__(self, job: Job, folder: Path, series: Series | None) -> None:
        self._series = series
        self._problem, self._conditions, self._folder = job.problem, job.conditions, folder
        self._settings = settings = job.conditions.settings
        if job.allowance is not None and job.allowance < settings.max_cost:
            self._settings = settings.model_copy(update={"max_cost": job.allowance})
        self._observer = Observer(folder, self._settings)
        self._ending = _Ending("stopped")

    def run(self) -> ProblemResult:
        problem, observer, started = self._problem, self._observer, datetime.now(UTC)
        outcome, scored = self._verdict()
        ending, ended, is_stuart = self._ending, datetime.now(UTC), not self._conditions.agent
        observer.transcript.write(f"# Ended as {ending.status}\n\n{ending.reason}")
        return ProblemResult(
            id=problem.id,
            difficulty=problem.difficulty,
            outcome=outcome,
            status=ending.status,
            reason=scored.reason.encode(errors="replace").decode(),
            failed_tests=scored.failed_tests,
            tests_passed=scored.total - len(scored.failed_tests),
            tests_total=scored.total,
            attempts=ending.attempts,
            rejected_calls=observer.rejected_calls,
            usage=observer.usage if is_stuart else None,
            largest_request=observer.largest_request if is_stuart else None,
            seconds=round((ended - started).total_seconds(), 2),
            started=started,
            ended=ended,
            notices=tuple(observer.notices),
            transcript=observer.transcript.path.read_text(encoding="utf-8"),
        )

    def _verdict(self) -> tuple[ProblemOutcome, Score]:
        try:
            require_sandbox(self._settings)
            if isinstance(self._problem, CommitProblem):
                scored = self._on_a_commit(self._problem)
            elif isinstance(self._problem, Problem):
                scored = self._on_files(self._problem)
            else:
                assert self._series
                scored = self._on_a_checkpoint(self._series)
        except OverBudget as error:
            return "capped", Score(str(error))
        except ModelError as error:
            self._ending.status = "failed"
            return "server_failure", Score(str(error))
        except StuartError as error:
            self._ending.reason = str(error)
            return "setup_error", Score(" ".join(str(error).split()))
        return ("passed" if scored.passed else "failed"), scored

    def _judged(self, ending: _Ending, judge: Callable[[Tree], Score]) -> Score:
        self._ending, cap = ending, self._settings.max_cost
        is_spent = (self._observer.usage.cost or 0) >= cap
        if ending.status == "gave_up" and is_spent and cap < self._conditions.settings.max_cost:
            raise OverBudget("Stopped at the run's cap (--max-total-cost).")
        if ending.solution is None:
            return Score(ending.reason or ending.status)
        scored = judge(ending.solution)
        if scored.passed:
            return scored
        return replace(scored, reason=f"{ending.reason} {scored.reason}".lstrip())

    def _on_files(self, problem: Problem) -> Score:
        conditions, root = self._conditions, self._folder / "project"
        start = padding(conditions.pad, conditions.seed) | problem.start
        try:
            if conditions.agent:
                request = f"{problem.description}\n\n{problem.request}".strip()
                around = Surroundings(Interpreter.own(), {}, {})
                ending = self._delegate(
                    conditions.agent, request, root, blobs(start).values(), around
                )
            elif conditions.baseline == "whole-files":
                ending = self._with_baseline(problem, start)
            else:
                ending = self._in_a_new_project(problem, start, root)
        except CapReached as cap:
            # The pipeline has its own ending for a cap. A baseline raises.
            ending = _Ending("gave_up", reason=f"The baseline stopped at {cap}.")
        hidden = conditions.hidden_paths
        return self._judged(
            ending, partial(score, problem, settings=self._settings, hidden_paths=hidden)
        )

    def _on_a_commit(self, problem: CommitProblem) -> Score:
        hidden = self._conditions.hidden_paths
        with temporary_project(self._settings, problem.repo, hidden) as project:
            tests = CommitTests.verified(problem, project)
            ending = self._in_a_real_project(project, problem.request, tests.start, tests.tag)
            return self._judged(ending, tests.score)

    def _on_a_checkpoint(self, series: Series) -> Score:
        """After an ask that commits nothing, the earlier code is judged and built on."""
        tests, checkpoint = series.set_up(self._observer), series.checkpoint
        required = tests.collected(checkpoint)
        ending = self._in_a_real_project(series.project, series.request, series.code.files())
        series.code = ending.solution = ending.solution or series.code
        return self._judged(ending, partial(tests.score, checkpoint, required))

    def _in_a_new_project(self, problem: Problem, start: Files, root: Path) -> _Ending:
        layout, observer = init(root), self._observer
        write_files(layout.tree, start)
        events = EventBus(observer)
        workspace = Workspace(layout, events)
        workspace.settings = self._settings.model_copy(update={"description": problem.description})
        with closing(workspace):
            import_folder(workspace)
            hide_from_sandbox(workspace.executor, self._conditions.hidden_paths)
            if self._conditions.baseline != "plain":
                return self._ask(workspace, problem.request, events)
            meter = observer.meter(self._conditions.max_steps)
            tree = answer_plainly(workspace, problem.request, meter, observer)
            return _Ending("done", Tree.of(tree.files()), attempts=1)

    def _in_a_real_project(
        self, project: TemporaryProject, request: str, files: Iterable[File], tag: str = ""
    ) -> _Ending:
        events = EventBus(self._observer)
        with project.opened(events) as workspace:
            tree = workspace.committed
            if not (agent := self._conditions.agent):
                caps = {"max_cost": self._settings.max_cost}
                workspace.settings = project.settings.model_copy(update=caps)
                workspace.discard()
                # As a user would after `adopt`, accept the tests that cannot run here.
                if workspace.gate.survey(tree).blind:
                    workspace.gate.judge(Candidate(tree, tree), whole=True, accept=True)
                return self._ask(workspace, request, events)
            stage = workspace.executor.staging.stage(tree)
            built = stage.build.output_files if stage.build else {}
            around = Surroundings(stage.interpreter, project.settings.env, built, tag)
        with project.vacated() as root:
            return self._delegate(agent, request, root, files, around)

    def _ask(self, workspace: Workspace, request: str, events: EventBus) -> _Ending:
        files, observer = self._conditions.profile, self._observer
        profile = write_files(self._folder / "profile", files) if files else None
        options = AskOptions(max_steps=self._conditions.max_steps, profile=profile)
        # The project's own tests are put back for scoring, so changing them gains nothing.
        person = Person().allowing(test_changes=True, install=self._conditions.allow_install)
        try:
            result = pipeline.ask(workspace, request, observer.model, events, options, person)
        except ProfileFault as fault:
            return _Ending(PROFILE_FAULT, reason=str(fault))
        self._ending = ending = _Ending(result.status, None, result.reason, result.attempts)
        if result.exit_code == ModelError.exit_code:
            raise ModelError(result.reason)
        if result.status == "failed" and not observer.usage.requests:
            raise StuartError(result.reason)
        if result.status == "committed":
            ending.solution, ending.reason = Tree.of(workspace.committed.files()), ""
        return ending

    def _delegate(
        self,
        agent: OtherAgent,
        request: str,
        root: Path,
        files: Iterable[File],
        around: Surroundings,
    ) -> _Ending:
        """However the agent ends, what it leaves is judged."""
        ran, left = run_agent(agent, request, root, files, around)
        self._observer.transcript.write(f"## The request\n\n{fenced(request)}")
        self._observer.transcript.write(f"## The agent's output\n\n{fenced(ran.output)}")
        if ran.timed_out:
            reason = f"The agent was stopped after {agent.timeout:g} s (--agent-timeout)."
            return _Ending("timed_out", left, reason, attempts=1)
        if ran.exit_code:
            reason = f"The agent exited with code {ran.exit_code} ({last_words(ran)})."
            return _Ending("failed", left, reason, attempts=1)
        return _Ending("done", left, attempts=1)

    def _with_baseline(self, problem: Problem, start: Files) -> _Ending:
        """Unfinished work is scored too, since a user would be left with it."""
        observer, files = self._observer, dict(start)
        meter = observer.meter(self._conditions.max_steps)
        try:
            status = "done" if run_baseline(files, problem, meter, observer) else "gave_up"
        except CapReached as cap:
            status = "gave_up"
            observer(Notice(f"The baseline stopped at {cap}."))
            if files == start:
                raise
        return _Ending(status, Tree.of(blobs(files).values()), attempts=1)
