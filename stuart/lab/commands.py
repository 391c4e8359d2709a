"""`eval` and `evolve`, from their options to their results.

On Ctrl-C, both raise a KeyboardInterrupt whose argument says how to resume, if a run had begun.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import get_args

from stuart.errors import StuartError
from stuart.events import Emit
from stuart.lab import report, sets
from stuart.lab.archive import Archive, ParentSelection
from stuart.lab.budget import Budget
from stuart.lab.commits import repository_at
from stuart.lab.evaluation import evaluate, shortfall
from stuart.lab.evolution import Evolution, Split
from stuart.lab.figures import by_difficulty, figures_of
from stuart.lab.isolation import for_experiments
from stuart.lab.job import Baseline, Conditions
from stuart.lab.mining import PassedOver, problems_from_git, reasons_of
from stuart.lab.other_agent import OtherAgent
from stuart.lab.pools import open_pool
from stuart.lab.problem import SHIPPED, AnyProblem, CheckpointProblem, Problem, shuffled
from stuart.lab.profiles import read_profile
from stuart.lab.results import EvalResult, EvolveResult
from stuart.lab.runs import ResultFolder, identity_of, open_run, write_json
from stuart.lab.table import eval_table
from stuart.llm.endpoint import resolve
from stuart.settings import Settings
from stuart.wording import counted


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """The options that `eval` and `evolve` share, then `evolve`'s `held_out`, then `eval`'s."""

    problem_set: Path | None
    limit: int | None
    seed: int
    workers: int | None
    scheduler: str | None
    out: Path | None
    resume: bool
    pad: int
    profile: Path | None
    max_steps: int
    max_total_cost: float | None = None
    held_out: int | None = None
    baseline: Baseline | None = None
    agent: OtherAgent | None = None
    allow_install: bool = False
    from_git: int | None = None
    repo: Path | None = None

    def __post_init__(self) -> None:
        for name in ("limit", "workers", "max_steps", "held_out", "from_git"):
            if (count := getattr(self, name)) is not None and count < 1:
                raise StuartError(f"`{name}` is {count}. Give 1 or more.")
        if self.max_total_cost is not None and not self.max_total_cost > 0:
            raise StuartError(f"`max_total_cost` is {self.max_total_cost:g}. Give more than 0.")
        _require_among(self.baseline, (None, *get_args(Baseline)))
        if self.baseline and self.profile:
            raise StuartError("The baseline uses no profile. Leave out one of the two.")
        if self.repo and not self.from_git:
            raise StuartError("--repo goes with --from-git N. Add that.")
        if self.from_git:
            self.refuse("--from-git", "problem_set", "baseline", "pad", "scheduler")
        if self.agent:
            self.refuse("--agent", "baseline", "profile", "scheduler", "max_total_cost")
            self.agent.require_valid()

    def refuse(self, subject: str, *names: str) -> None:
        """Raise if one of the named options was given."""
        if name := next((name for name in names if getattr(self, name)), None):
            given = "a problem set" if name == "problem_set" else f"--{name.replace('_', '-')}"
            raise StuartError(f"{subject} does not go with {given}. Leave out one of the two.")

    def new_budget(self) -> Budget:
        return Budget(self.max_total_cost or math.inf)


def run_eval(settings: Settings, folder: Path, emit: Emit, options: RunOptions) -> EvalResult:
    """Attempt and score each problem. The run is kept in `out`, or in `folder`/stuart-eval."""
    home, budget, wanted = folder / "stuart-eval", options.new_budget(), options.from_git or 0
    conditions = _conditions(settings, home, options)
    repository = repository_at(options.repo or folder) if wanted else None
    problems = [] if repository else _problems(options)
    if not all(isinstance(problem, Problem) for problem in problems):
        options.refuse("A set of real projects", "baseline", "pad", "scheduler")
    if not any(isinstance(problem, CheckpointProblem) for problem in problems):
        options.refuse("A set that is not SlopCodeBench's", "allow_install")
    identity = identity_of(problems, conditions)
    if repository:
        identity |= {"repo": str(repository.folder), "from_git": wanted}
    with (
        open_pool(conditions, options.workers, options.scheduler, emit) as pool,
        open_run(home, options.out, identity, resume=options.resume) as run_folder,
    ):
        passed_over: PassedOver = {}
        if repository:
            mined, passed_over = problems_from_git(repository, wanted, conditions, run_folder, emit)
            problems = shuffled(mined, options.seed)
        chosen, saved = problems[: options.limit], ResultFolder(run_folder / "results")
        attempted = evaluate(chosen, conditions, saved, pool, emit, budget)
        result = EvalResult(
            **vars(figures_of(attempted)),
            total=len(chosen),
            not_run=len(chosen) - len(attempted),
            passed_over=passed_over,
            by_difficulty=by_difficulty(attempted),
            problems=tuple(attempted),
            baseline=options.baseline,
            pad=options.pad,
            seed=options.seed,
            max_steps=options.max_steps,
            folder=run_folder,
        )
        write_json(run_folder / "summary.json", result.as_json())
    result = replace(result, text=eval_table(result, _too_few(problems, wanted, passed_over)))
    if (cause := shortfall(attempted, len(chosen), budget)) is None:
        return result
    left = counted(result.total - result.scored, "problem")
    error = f"{cause} That leaves {left} unscored; --resume tries again."
    return replace(result, ok=False, error=error, exit_code=cause.exit_code)


def run_evolve(
    settings: Settings,
    folder: Path,
    emit: Emit,
    options: RunOptions,
    generations: int,
    selection: ParentSelection,
) -> EvolveResult:
    """Search for a better profile. The run is kept in `out`, or in `folder`/stuart-evolve."""
    _require_among(selection, get_args(ParentSelection))
    home = folder / "stuart-evolve"
    conditions, loaded = _conditions(settings, home, options), _problems(options)
    problems = [problem for problem in loaded if isinstance(problem, Problem)]
    if len(problems) < len(loaded):
        raise StuartError("Only `stuart eval` takes real projects. Give evolve another set.")
    split = Split.of(chosen := problems[: options.limit], options.held_out)
    search = {"limit": len(chosen), "held_out": len(split.held_out), "selection": selection}
    identity = identity_of(problems, conditions) | search
    # The meta role needs a model here, even when the problems run on a cluster.
    resolve(conditions.settings, "meta")
    with (
        open_pool(conditions, options.workers, options.scheduler, emit) as pool,
        open_run(home, options.out, identity, resume=options.resume) as run_folder,
    ):
        budget = options.new_budget()
        evolution = Evolution(Archive(run_folder), split, conditions, pool, emit, budget)
        result = evolution.run(generations, selection)
    return replace(result, text=report.evolve_text(result))


def _require_among(given: object, choices: tuple[object, ...]) -> None:
    if given not in choices:
        raise StuartError(
            f"{given!r} is not a choice. Give one of {', '.join(map(repr, choices))}."
        )


def _too_few(problems: Sequence[AnyProblem], wanted: int, passed_over: PassedOver) -> str:
    if len(problems) >= wanted:
        return ""
    return f"Found only {len(problems)} of {wanted} suitable commits. {reasons_of(passed_over)}"


def _problems(options: RunOptions) -> list[AnyProblem]:
    """The whole set, in its seeded order."""
    return shuffled(sets.load(options.problem_set or SHIPPED), options.seed)


def _conditions(settings: Settings, home: Path, options: RunOptions) -> Conditions:
    return Conditions(
        settings=for_experiments(settings),
        profile=read_profile(options.profile),
        baseline=options.baseline,
        agent=options.agent,
        allow_install=options.allow_install,
        pad=options.pad,
        seed=options.seed,
        max_steps=options.max_steps,
        hidden_paths=((options.problem_set or SHIPPED).resolve(), (options.out or home).resolve()),
    )
