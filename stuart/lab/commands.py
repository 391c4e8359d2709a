"""`eval` and `evolve`, from their options to their results.

On Ctrl-C, both raise a KeyboardInterrupt whose argument says how to resume, if a run had begun.
"""

from dataclasses import replace
from pathlib import Path

from stuart.errors import StuartError
from stuart.events import Emit
from stuart.lab import report, sets
from stuart.lab.archive import Archive, ParentSelection
from stuart.lab.evaluation import evaluate
from stuart.lab.evolution import Evolution, Split
from stuart.lab.figures import by_difficulty, figures_of
from stuart.lab.isolation import for_experiments
from stuart.lab.job import Baseline, Conditions
from stuart.lab.pools import open_pool
from stuart.lab.problem import SHIPPED, shuffled
from stuart.lab.profiles import read_profile
from stuart.lab.results import EvalResult, EvolveResult
from stuart.lab.runs import ResultFolder, identity_of, open_run, write_json
from stuart.llm.presets import resolve
from stuart.settings import Settings
from stuart.wording import counted


def run_eval(
    settings: Settings,
    folder: Path,
    emit: Emit,
    problem_set: Path | None = None,
    *,
    limit: int | None = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    out: Path | None = None,
    resume: bool = False,
    baseline: Baseline | None = None,
    pad: int = 0,
    profile: Path | None = None,
    max_steps: int = 200,
) -> EvalResult:
    """Attempt and score each problem. The run is kept in `out`, or in `folder`/stuart-eval."""
    if baseline and profile:
        raise StuartError("The baseline uses no profile. Leave out one of the two.")
    _require_positive(limit=limit, workers=workers, max_steps=max_steps)
    home, problem_set = folder / "stuart-eval", problem_set or SHIPPED
    conditions = Conditions(
        settings=for_experiments(settings),
        profile=read_profile(profile),
        baseline=baseline,
        pad=pad,
        seed=seed,
        max_steps=max_steps,
        concealed=(problem_set.resolve(), (out or home).resolve()),
    )
    problems = shuffled(sets.load(problem_set), seed)
    chosen = problems[:limit]
    with (
        open_pool(conditions.settings, workers, scheduler, emit) as pool,
        open_run(home, out, identity_of(problems, conditions), resume=resume) as run_folder,
    ):
        attempted = evaluate(chosen, conditions, ResultFolder(run_folder / "results"), pool, emit)
        result = EvalResult(
            **vars(figures_of(attempted)),
            total=len(chosen),
            not_run=len(chosen) - len(attempted),
            by_difficulty=by_difficulty(attempted),
            problems=tuple(attempted),
            baseline=baseline,
            pad=pad,
            seed=seed,
            max_steps=max_steps,
            folder=run_folder,
        )
        write_json(run_folder / "summary.json", result.as_json())
    table = report.eval_table(result)
    if not (unscored := [problem for problem in attempted if not problem.is_scored]):
        return replace(result, text=table, table=table)
    left = counted(result.total - result.scored, "problem")
    error = f"{unscored[-1].reason} That leaves {left} unscored; --resume tries again."
    return replace(result, ok=False, text=error, table=table)


def run_evolve(
    settings: Settings,
    folder: Path,
    emit: Emit,
    problem_set: Path | None = None,
    *,
    generations: int = 5,
    selection: ParentSelection = "score_prop",
    held_out: int | None = None,
    limit: int | None = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    out: Path | None = None,
    resume: bool = False,
    pad: int = 0,
    profile: Path | None = None,
    max_steps: int = 200,
) -> EvolveResult:
    """Search for a better profile. The run is kept in `out`, or in `folder`/stuart-evolve."""
    _require_positive(held_out=held_out, limit=limit, workers=workers, max_steps=max_steps)
    home, problem_set = folder / "stuart-evolve", problem_set or SHIPPED
    conditions = Conditions(
        settings=for_experiments(settings),
        profile=read_profile(profile),
        pad=pad,
        seed=seed,
        max_steps=max_steps,
        concealed=(problem_set.resolve(), (out or home).resolve()),
    )
    problems = shuffled(sets.load(problem_set), seed)
    split = Split.of(chosen := problems[:limit], held_out)
    search = {"limit": len(chosen), "held_out": len(split.held_out), "selection": selection}
    identity = identity_of(problems, conditions) | search
    # The meta role needs a model here, even when the problems run on a cluster.
    resolve(conditions.settings)
    with (
        open_pool(conditions.settings, workers, scheduler, emit) as pool,
        open_run(home, out, identity, resume=resume) as run_folder,
    ):
        evolution = Evolution(Archive(run_folder), split, conditions, pool, emit)
        result = evolution.run(generations, selection)
    return replace(result, text=report.evolve_text(result))


def _require_positive(**options: int | None) -> None:
    for name, value in options.items():
        if value is not None and value < 1:
            raise StuartError(f"`{name}` is {value}. Give 1 or more.")
